"""One training run, from its options to its model folder."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from fathomer.core.arrays import PathLike
from fathomer.core.errors import InputError, Interrupted, TrainingError
from fathomer.core.guest import environment_defaults
from fathomer.core.settings import merged
from fathomer.io.documents import read_mapping
from fathomer.runtime.bundled import model_name
from fathomer.runtime.model_folder import ModelFolder, Task, holds_model
from fathomer.training.budget import Budget
from fathomer.training.cluster import current_launch
from fathomer.training.config import LENGTHS, RunConfig
from fathomer.training.folder import COMPLETE, INTERRUPTED, RUNNING, RunFolder
from fathomer.training.options import RecipeOptions, TrainOptions

if TYPE_CHECKING:
    from fathomer.training.job import Job

C = TypeVar("C", bound=RunConfig)
Layer = Mapping[str, Any]  # some settings, to be laid over others

DEFAULT_PRESET = "fast"
_NO_LENGTH = {"training": dict.fromkeys(LENGTHS)}


@dataclass(frozen=True)
class Pipeline(Generic[C]):
    """A task's configuration type, its presets, and the names of its models' ONNX files."""

    task: Task
    config_type: type[C]
    presets: Mapping[str, Layer]
    graphs: Sequence[str]

    def configure(self, options: RecipeOptions, base: Layer | None = None, last: Layer | None = None) -> C:
        """The preset (or else `base`), then the configuration file, then the options, then `last`."""
        configured = _configured(options)
        default_preset = base["preset"] if base else DEFAULT_PRESET
        preset = str(options.preset or configured.get("preset") or default_preset).lower()
        if preset not in self.presets:
            raise InputError(f"preset {preset}", "unknown", f"Choose among {', '.join(self.presets)}")
        values = merged(base if base and base["preset"] == preset else self.presets[preset])
        for layer in (configured, _flags(options), last or {}):
            if _has_length(layer):  # it replaces the length below it, whatever the units
                values = merged(values, _NO_LENGTH)
            values = merged(values, layer)
        file = options.config_file
        config = self.config_type.parse(values | {"preset": preset}, file or "the settings")
        return config.with_paths_from(file.parent) if file else config

    @contextmanager
    def start(
        self, out: PathLike, options: TrainOptions, inputs: Sequence[object] = (), last: Layer | None = None
    ) -> Iterator["Run[C]"]:
        """Settle the configuration and claim the folder; the block prepares the data and calls `fit`.

        `inputs` are the data's files and folders, which the run must not replace.
        """
        started = options.started or time.time()
        launch, folder = current_launch(), RunFolder(out)
        if launch.launcher and options.devices != launch.per_node:
            options.refuse(["devices"], f"{launch.launcher} has started {launch.per_node} processes on this node")
        parent = None if options.start_from is None else ModelFolder.open(options.start_from, self.task)
        config = self.configure(options, self._base_settings(folder, parent, options.resume), last)
        writes = launch.rank == 0
        with ExitStack() as held:
            # MPS lacks some operations, which PyTorch then runs on the CPU if it finds this as it loads.
            held.enter_context(environment_defaults(PYTORCH_ENABLE_MPS_FALLBACK="1"))
            if writes:
                read = [*inputs, *config.inputs(), options.config_file, options.start_from]
                held.enter_context(folder.claimed(self.graphs, read, options.resume, options.overwrite))
            yield Run(self.task, config, folder, parent, options, started, writes)

    def _base_settings(self, folder: RunFolder, parent: ModelFolder | None, resume: bool) -> Layer | None:
        """What takes the place of the preset: a resumed run's own settings, or those of the model to fine-tune."""
        if resume and holds_model(folder.path) and not folder.checkpoint.exists():
            raise InputError(folder.path, "there is no checkpoint to resume", "Go on from the model with --from")
        if resume and "config" in folder.recorded():
            return self.config_type.upgraded(folder.recorded()["config"])
        if parent is None:
            return None
        # The network is the parent's; how long and how to train is the preset's.
        inherited = self.config_type.stored(parent.manifest.config, parent.path).to_store()
        return inherited | {"training": self.presets[parent.manifest.preset]["training"]}


def states_length(options: RecipeOptions) -> bool:
    """Whether the user gave a length, as an option or in the configuration."""
    return _has_length(_flags(options)) or _has_length(_configured(options))


def _configured(options: RecipeOptions) -> Layer:
    return merged(read_mapping(options.config) if isinstance(options.config, Path) else options.config or {})


def _flags(options: RecipeOptions) -> Layer:
    return {"training": options.model_dump(include={*LENGTHS, "seed"}, exclude_none=True)}


def _has_length(layer: Layer) -> bool:
    training = layer.get("training")
    return isinstance(training, Mapping) and any(training.get(name) is not None for name in LENGTHS)


@dataclass(frozen=True)
class Run(Generic[C]):
    """A run whose configuration is settled and whose folder is held."""

    task: Task
    config: C
    folder: RunFolder
    parent: ModelFolder | None  # the model to start from
    options: TrainOptions
    started: float  # the `time.time()` from which a time budget counts
    writes: bool  # whether this is the one process that writes

    @property
    def resumes(self) -> bool:
        """Whether there is a checkpoint to go on from."""
        return self.options.resume and self.folder.checkpoint.exists()

    @contextmanager
    def seeded(self) -> Iterator[None]:
        """A block in which PyTorch's random numbers come from the run's seed. The host's state returns after it."""
        import torch

        accelerator = "mps" if torch.backends.mps.is_available() else "cuda"
        devices = range(torch.get_device_module(accelerator).device_count())
        with torch.random.fork_rng(devices, device_type=accelerator):
            torch.manual_seed(self.config.training.seed)
            yield

    def fit(self, job: "Job") -> ModelFolder:
        """Train, and return the model with the best weights."""
        from fathomer.training.module import TrainingModule
        from fathomer.training.publisher import Publisher
        from fathomer.training.supervisor import Supervisor
        from fathomer.training.trainer import fit

        if self.resumes:
            self._require_same_run(job)
            if self._is_finished():
                return ModelFolder.open(self.folder.path)
        if self.writes:
            self._record_start(job)
        settings = self.config.training
        publisher = Publisher(self.folder, self.task, self.config)
        supervisor = Supervisor(publisher, Budget(settings, self.started), self.options.stop_early)
        checkpoint = self.folder.checkpoint if self.resumes else None
        with self.seeded():
            fit(TrainingModule(job, settings), supervisor, self.options.devices, checkpoint)
        self._require_complete()
        return ModelFolder.open(self.folder.path)

    def _recorded_config(self) -> dict[str, Any]:
        """With the defaults of any settings that the record does not name."""
        recorded = self.folder.recorded()
        if "config" not in recorded:
            raise InputError(self.folder.path, "the run's record is missing", "Go on from the model with --from")
        return self.config.stored(recorded["config"], self.folder.path).to_store()

    def _require_same_run(self, job: "Job") -> None:
        """Only the length may differ from that of the run that is resumed."""
        remedy = "Resume with the same command, or start a new run with --from"
        if merged(self._recorded_config(), _NO_LENGTH) != merged(self.config.to_store(), _NO_LENGTH):
            raise InputError(self.folder.path, "it was trained with other settings", remedy)
        if self.folder.recorded().get("data") != job.summary:
            raise InputError(self.folder.path, "it was trained with other data", remedy)

    def _is_finished(self) -> bool:
        return self.folder.recorded().get("outcome") == COMPLETE and self._recorded_config() == self.config.to_store()

    def _record_start(self, job: "Job") -> None:
        started_from = None if self.parent is None else model_name(self.parent.path)
        started_from = started_from or job.started_from
        if self.resumes:
            started_from = self.folder.recorded().get("started_from", started_from)
        else:
            self.folder.checkpoint.unlink(missing_ok=True)
        config = self.config.to_store()
        self.folder.begin_record(config=config, data=job.summary, started_from=started_from, outcome=RUNNING)

    def _require_complete(self) -> None:
        """The outcome is read from the folder, since another process may have reached it."""
        outcome = self.folder.recorded()["outcome"]
        if outcome == INTERRUPTED:
            raise Interrupted(f"Stopped and saved in {self.folder.path}. The same command with --resume goes on.")
        if outcome != COMPLETE:
            kept = "The last good weights are kept" if self.folder.checkpoint.exists() else "No weights were good"
            raise TrainingError(f"Training stopped: {outcome}. {kept}. Try a lower training.learning_rate.")
