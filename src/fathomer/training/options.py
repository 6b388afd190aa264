"""The options of everything that trains, in both jobs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from fathomer.core.options import Options, option


class RecipeOptions(Options):
    """What to train, and for how long."""

    preset: str | None = option(help="The recipe; fast by default.")
    config: Path | dict[str, Any] | None = option(
        help="A YAML, JSON or TOML file of settings, laid over the preset.",
        parsed_as=Path,
    )
    minutes: float | None = option(help="A wall-clock budget.")
    epochs: float | None = option(help="A length in passes over the data.")
    steps: int | None = option(help="A length in updates.")
    seed: int | None = option(help="Of the weights, the order and the augmentation, and of a search's candidates.")

    @property
    def config_file(self) -> Path | None:
        """The file of settings, unless there is none or they were given as a dictionary."""
        return self.config.expanduser() if isinstance(self.config, Path) else None


class TrainOptions(RecipeOptions):
    """One training run."""

    devices: int = option(1, help="GPUs, or else CPU processes, on this machine.", ge=1)
    start_from: str | None = option(help="A model to fine-tune.", flag="--from")
    resume: bool = option(False, help="Go on from the checkpoint in --out.")
    overwrite: bool = option(False, help="Replace the model in --out. Never an input.")
    started: float | None = None  # the `time.time()` from which `minutes` counts; by default, the call
    stop_early: Callable[[int, float], bool] | None = None  # told each validation's number and loss


class SearchOptions(RecipeOptions):
    """A search over settings. The length is each trial's."""

    trials: int = option(20, help="How many the study should have in all; 20 by default.", ge=1)
    sampler: Literal["random", "population"] = option("random", help="random (the default) or population.")
    early_stopping: bool = option(
        True,
        help="Stop trials that fall behind; on by default.",
        flag="--early-stopping/--no-early-stopping",
    )
    latency_weight: float = option(0.0, help="Rank by loss x latency to this power; 0 by default.", ge=0)
    storage: str | None = option(help="A database URL, for several workers.")
    overwrite: bool = option(False, help="Replace files at --out that no search wrote. Never an input.")
