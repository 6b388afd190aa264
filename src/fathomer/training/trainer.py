"""Setting up Lightning for this machine or cluster."""

import logging
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.plugins import CheckpointIO
from lightning.pytorch.plugins.environments import LightningEnvironment, SLURMEnvironment, TorchElasticEnvironment
from lightning.pytorch.strategies import DDPStrategy

from fathomer.core.concurrency import cores
from fathomer.core.errors import InputError
from fathomer.core.hardware import cpu_has_bf16
from fathomer.core.progress import command_line, log
from fathomer.io.files import replacing
from fathomer.training.cluster import current_launch
from fathomer.training.module import TrainingModule
from fathomer.training.supervisor import Supervisor


class SafeCheckpoints(CheckpointIO):
    """Checkpoints that are replaced atomically and read without unpickling."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        # Through a Python file, a full disk is an OSError that names the cause.
        with replacing(Path(path)) as scratch, scratch.open("wb") as file:
            try:
                torch.save(checkpoint, file)
            except RuntimeError as error:
                raise (error.__context__ or error) from None

    def load_checkpoint(self, path: Any, map_location: Any = None, weights_only: Any = None) -> dict[str, Any]:
        try:
            return torch.load(path, map_location="cpu", weights_only=True)
        except (RuntimeError, UnpicklingError, EOFError, OSError):
            raise InputError(path, "the checkpoint is damaged", "Go on from the model with --from") from None

    def remove_checkpoint(self, path: Any) -> None:
        Path(path).unlink(missing_ok=True)


class _ProcessSetup(Callback):
    """Gives a spawned process its share of the cores and its parent's way of reporting."""

    def __init__(self, processes: int) -> None:
        self.threads = max(1, cores() // processes)
        self.log_level, self.command = log.getEffectiveLevel(), command_line.get()

    def setup(self, trainer: Trainer, module: Any, stage: str) -> None:
        torch.set_num_threads(self.threads)
        command_line.set(self.command)
        warnings.filterwarnings("ignore", module="lightning|torch")
        logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
        if not log.hasHandlers():
            log.addHandler(logging.StreamHandler())
            log.setLevel(self.log_level)


def _hardware(devices: int, reduced: bool) -> tuple[str, Any]:
    """The accelerator and the precision that suit this machine."""
    if torch.cuda.is_available():
        if devices > torch.cuda.device_count():
            cause = f"this machine has {torch.cuda.device_count()} GPUs"
            raise InputError(f"--devices {devices}", cause, "Ask for no more than that")
        mixed = "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
        return "cuda", mixed if reduced else "32-true"
    if torch.backends.mps.is_available() and devices == 1:
        return "mps", "32-true"
    return "cpu", "bf16-mixed" if reduced and cpu_has_bf16() else "32-true"


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    loggers = [logging.getLogger(name) for name in ("lightning.pytorch", "lightning.fabric")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning|torch")
        yield
    for logger, level in zip(loggers, levels, strict=True):
        logger.setLevel(level)


def fit(module: TrainingModule, supervisor: Supervisor, devices: int, checkpoint: Path | None) -> None:
    """Train until the supervisor stops the run."""
    launch = current_launch()
    devices = launch.per_node if launch.launcher else devices
    spawned = launch.launcher is None and devices > 1
    environment = {
        None: LightningEnvironment,
        "torchrun": TorchElasticEnvironment,
        "slurm": lambda: SLURMEnvironment(auto_requeue=False),
    }[launch.launcher]()
    strategy: Any = "auto"
    if launch.launcher or spawned:
        strategy = DDPStrategy(start_method="spawn" if spawned else "popen", broadcast_buffers=False)
    accelerator, precision = _hardware(devices, module.settings.precision == "auto")
    with _quiet_lightning():
        trainer = Trainer(
            accelerator=accelerator,
            devices=devices,
            num_nodes=launch.nodes,
            strategy=strategy,
            precision=precision,
            plugins=[SafeCheckpoints(), environment],
            callbacks=[supervisor, *([_ProcessSetup(devices)] if devices > 1 else [])],
            default_root_dir=supervisor.publisher.folder.path,
            max_epochs=-1,
            benchmark=accelerator == "cuda",
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        # Ctrl-C reaches the spawned processes too, and they need their parent while they save.
        handler = signal.signal(signal.SIGINT, lambda *_: None) if spawned else None
        try:
            trainer.fit(module, ckpt_path=checkpoint)
        finally:
            if handler is not None:
                signal.signal(signal.SIGINT, handler)
