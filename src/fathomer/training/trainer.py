"""Running Lightning's trainer, and leaving the process as it was."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer

from fathomer.core.concurrency import cores
from fathomer.core.guest import ignoring_warnings, only_errors_logged
from fathomer.core.hardware import keep_freed_memory
from fathomer.core.interrupts import on_stop_signals
from fathomer.core.progress import command_line, log
from fathomer.training.checkpoints import SafeCheckpoints
from fathomer.training.cluster import current_launch
from fathomer.training.devices import placement
from fathomer.training.module import TrainingModule
from fathomer.training.supervisor import Supervisor


def fit(module: TrainingModule, supervisor: Supervisor, devices: int, checkpoint: Path | None) -> None:
    """Train until the supervisor stops the run."""
    launch = current_launch()
    spawns = launch.launcher is None and devices > 1
    with _quiet_lightning(), ExitStack() as restore:
        restore.callback(setattr, torch.backends.cudnn, "benchmark", torch.backends.cudnn.benchmark)
        if launch.launcher:
            restore.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(launch.own_cores or _share_of_cores(launch.per_node))
        arguments = placement(launch, devices, mixed_precision=module.settings.precision == "auto")
        arguments["plugins"].append(SafeCheckpoints())
        trainer = Trainer(
            **arguments,
            callbacks=[supervisor, _SpawnedProcess(devices)] if spawns else [supervisor],
            default_root_dir=supervisor.publisher.folder.path,
            max_epochs=-1,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        if spawns:  # the spawned processes save on a signal, and need their parent while they do
            assert trainer.strategy.launcher is not None
            restore.enter_context(on_stop_signals(trainer.strategy.launcher.kill))
        trainer.fit(module, ckpt_path=checkpoint)


def _share_of_cores(processes: int) -> int:
    return max(1, cores() // processes)


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    """Lightning's notices and warnings are for those who write a training loop, not for those who run ours."""
    with (
        only_errors_logged("lightning.pytorch"),
        only_errors_logged("lightning.fabric"),
        ignoring_warnings(module="lightning|torch"),
    ):
        yield


class _SpawnedProcess(Callback):
    """Sets up a process that is ours alone: its share of the cores, and its parent's way of reporting."""

    def __init__(self, processes: int) -> None:
        self.threads = _share_of_cores(processes)
        self.log_level, self.command = log.getEffectiveLevel(), command_line.get()

    def setup(self, trainer: Trainer, module: Any, stage: str) -> None:
        torch.set_num_threads(self.threads)
        keep_freed_memory()
        command_line.set(self.command)
        self.quiet = ExitStack()  # never closed, since the process ends with the run
        self.quiet.enter_context(_quiet_lightning())
        if not log.hasHandlers():
            log.addHandler(logging.StreamHandler())
            log.setLevel(self.log_level)
