"""One training run, from its options to its model folder."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from fathomer.core.arrays import PathLike
from fathomer.core.errors import InputError, Interrupted, TrainingError
from fathomer.core.settings import merged
from fathomer.io.documents import read_mapping
from fathomer.runtime.model_folder import ModelFolder, Task, holds_model
from fathomer.training.cluster import current_launch
from fathomer.training.config import LENGTHS, RunConfig
from fathomer.training.folder import RunFolder
from fathomer.training.options import RecipeOptions, TrainOptions

if TYPE_CHECKING:
    from fathomer.training.job import Job

C = TypeVar("C", bound=RunConfig)
DEFAULT_PRESET = "fast"
# PyTorch reads this as it loads. MPS lacks the gradients of some sampling operations.
os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")


@dataclass(frozen=True)
class Pipeline(Generic[C]):
    """A task's configuration type and its presets."""

    task: Task
    config_type: type[C]
    presets: Mapping[str, Mapping[str, Any]]

    def configure(
        self, options: RecipeOptions, base: Mapping[str, Any] | None = None, last: Mapping[str, Any] | None = None
    ) -> C:
        """The preset (or else `base`), then the configuration file, then the options, then `last`."""
        given = options.config or {}
        overrides = merged(given if isinstance(given, Mapping) else read_mapping(given))
        named = options.preset or overrides.get("preset")
        preset = str(named or (base or {}).get("preset", DEFAULT_PRESET)).lower()
        if preset not in self.presets:
            raise InputError(f"preset {preset}", "unknown", f"Choose among {', '.join(self.presets)}")
        values = merged(base if base and base["preset"] == preset else self.presets[preset])
        flags = options.model_dump(include={*LENGTHS, "seed"}, exclude_none=True)
        for layer in (overrides, {"training": flags}, last or {}):
            training = layer.get("training")
            if isinstance(training, Mapping) and any(training.get(name) is not None for name in LENGTHS):
                values = merged(values, {"training": dict.fromkeys(LENGTHS)})
            values = merged(values, layer)
        origin = "the settings" if isinstance(given, Mapping) else given
        return self.config_type.parse(values | {"preset": preset}, origin)

    @contextmanager
    def start(self, out: PathLike, options: TrainOptions, last: Mapping[str, Any] | None = None) -> Iterator["Run[C]"]:
        """Settle the configuration and claim the folder; the block prepares the data and calls `fit`."""
        options = options.updated(started=options.started or time.time())
        folder = RunFolder(Path(out).expanduser())
        start_from = options.start_from
        parent = None if start_from is None else ModelFolder.open(start_from, self.task)
        base = None
        if parent is not None:  # the network is the parent's; how long and how to train is the preset's
            base = parent.manifest.config | {"training": self.presets[parent.manifest.preset]["training"]}
            base.pop("sources", None)
        resume = options.resume
        if resume:
            base = folder.recorded().get("config", base)
            if holds_model(folder.path) and not folder.checkpoint.exists():
                raise InputError(folder.path, "there is no checkpoint to resume", "Go on from the model with --from")
        config = self.configure(options, base, last)
        writes = current_launch().rank == 0
        with folder.claimed(resume or options.overwrite) if writes else nullcontext():
            yield Run(self.task, config, folder, parent, options, writes)


@dataclass(frozen=True)
class Run(Generic[C]):
    """A run whose configuration is settled and whose folder is held."""

    task: Task
    config: C
    folder: RunFolder
    parent: ModelFolder | None  # the model to start from
    options: TrainOptions
    writes: bool  # whether this is the one process that writes

    @property
    def resumes(self) -> bool:
        """Whether there is a checkpoint to go on from."""
        return self.options.resume and self.folder.checkpoint.exists()

    def fit(self, job: "Job") -> ModelFolder:
        """Train, and return the model with the best weights."""
        from fathomer.training.module import TrainingModule
        from fathomer.training.publisher import Publisher
        from fathomer.training.supervisor import Supervisor
        from fathomer.training.trainer import fit

        config = self.config.model_dump(mode="json")
        if self.resumes and self._is_finished(config, job.summary):
            return ModelFolder.open(self.folder.path)
        if self.writes:
            if not self.resumes:
                self.folder.checkpoint.unlink(missing_ok=True)
            self.folder.record(config=config, data=job.summary, outcome="running")
        publisher = Publisher(self.folder, self.task, self.config)
        supervisor = Supervisor(publisher, self.options.started or time.time(), self.options.stop_early)
        checkpoint = self.folder.checkpoint if self.resumes else None
        fit(TrainingModule(job, self.config.training), supervisor, self.options.devices, checkpoint)
        outcome = self.folder.recorded()["outcome"]
        if outcome == "interrupted":
            raise Interrupted(f"Stopped and saved in {self.folder.path}. The same command with --resume goes on.")
        if outcome != "complete":
            kept = "The last good weights are kept" if self.folder.checkpoint.exists() else "No weights were good"
            raise TrainingError(f"Training stopped: {outcome}. {kept}. Try a lower training.learning_rate.")
        return ModelFolder.open(self.folder.path)

    def _is_finished(self, config: dict[str, Any], data: dict[str, Any]) -> bool:
        """Whether nothing is left to resume. Only the run's length may differ from what was recorded."""
        recorded = self.folder.recorded()
        if "config" in recorded:  # with the defaults of any settings that it does not name
            recorded["config"] = self.config.parse(recorded["config"], self.folder.path).model_dump(mode="json")
        any_length = {"training": dict.fromkeys(LENGTHS)}
        same_settings = merged(recorded.get("config", {}), any_length) == merged(config, any_length)
        if not same_settings or recorded.get("data") != data:
            cause = f"it was trained with other {'data' if same_settings else 'settings'}"
            raise InputError(self.folder.path, cause, "Resume with the same command, or start a new run with --from")
        return recorded["outcome"] == "complete" and recorded["config"] == config
