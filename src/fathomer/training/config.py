"""The settings that every training run has."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from fathomer.core.settings import Settings

LENGTHS = ("minutes", "epochs", "steps")


class TrainSettings(Settings):
    """How a network is optimised, and for how long."""

    minutes: float | None = Field(default=None, gt=0)
    epochs: float | None = Field(default=None, gt=0)
    steps: int | None = Field(default=None, gt=0)
    batch_size: int = Field(default=8, gt=0, le=65536)  # for each process
    optimizer: Literal["adam", "adamw", "adadelta", "nadam", "muon"] = "adamw"
    learning_rate: float = Field(default=1e-3, gt=0)
    weight_decay: float = Field(default=0.0, ge=0)
    schedule: Literal["constant", "cosine"] = "cosine"
    clip_norm: float | None = Field(default=None, gt=0)  # of all gradients together
    average: float = Field(default=0.0, ge=0, lt=1)  # decay of the weights' moving average; 0 keeps none
    # The share of the run after which BatchNorm's statistics are fixed. Those of bundled weights are fixed throughout.
    freeze_statistics: float = Field(default=1.0, ge=0, le=1)
    # BatchNorm's statistics are measured afresh on this many batches for each validation, and before they are fixed.
    # 0 keeps its running averages, which suit a low learning rate or averaged weights.
    statistics_batches: int = Field(default=0, ge=0, le=1000)
    validations: int = Field(default=8, gt=0)  # spread evenly over the run
    # After the first validation past this share of the run, the held-out examples are trained on too. That validation
    # is the one that is reported, and the last weights are kept.
    hold_out_until: float = Field(default=1.0, gt=0, le=1)
    tolerance: float = Field(default=0.0, ge=0)  # later weights are kept while this close to the lowest loss
    precision: Literal["auto", "float32"] = "auto"  # auto is mixed precision, where the hardware gains from it
    compile: bool = False  # torch.compile, which takes a minute or more before the first step
    seed: int = Field(default=0, ge=0, lt=2**32)

    @model_validator(mode="after")
    def _one_length(self) -> Self:
        lengths = [name for name in LENGTHS if getattr(self, name) is not None]
        if len(lengths) != 1:
            raise ValueError("give one of minutes, epochs and steps")
        return self


class RunConfig(Settings):
    """What the configurations of both jobs share."""

    preset: str
    training: TrainSettings

    @classmethod
    def upgraded(cls, stored: Mapping[str, Any]) -> Mapping[str, Any]:
        """The settings in a model or in a run's record, which an earlier release may have written, in today's keys."""
        return stored

    @classmethod
    def stored(cls, values: Mapping[str, Any], origin: object) -> Self:
        """Such settings, validated."""
        return cls.parse(cls.upgraded(values), origin)

    def to_store(self) -> dict[str, Any]:
        """The settings as files hold them. A field that can hold a path must leave it out of this, its JSON form."""
        return self.model_dump(mode="json")

    def inputs(self) -> list[Path]:
        """The files and folders that the settings name."""
        return []

    def with_paths_from(self, folder: Path) -> Self:
        """The same settings, with the data's relative paths taken from the configuration file's folder."""
        return self
