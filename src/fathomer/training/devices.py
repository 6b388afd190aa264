"""Choosing the devices, the precision and the processes that Lightning trains with."""

import signal
from typing import Any

import torch
from lightning.pytorch.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)
from lightning.pytorch.strategies import DDPStrategy

from fathomer.core.errors import InputError
from fathomer.core.hardware import cpu_has_bf16
from fathomer.training.cluster import Launch


class SlurmTask(SLURMEnvironment):
    """One of srun's tasks, shown to Lightning as a node with one device.

    Lightning's own class needs `--ntasks-per-node`, equal nodes, and every GPU of a node in sight of every task.
    This suits any layout, and keeps Lightning's way of finding the first node's address.
    """

    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.auto_requeue, self.requeue_signal = False, signal.SIGUSR1

    def world_size(self) -> int:
        return self.launch.processes

    def node_rank(self) -> int:
        return self.launch.rank

    def local_rank(self) -> int:
        return 0

    def validate_settings(self, num_devices: int, num_nodes: int) -> None:
        """They are worked out from SLURM's own variables, so they cannot disagree."""


def placement(launch: Launch, devices: int, mixed_precision: bool) -> dict[str, Any]:
    """The `Trainer`'s arguments for this machine and launch. `devices` counts only without a launcher."""
    on_this_node = launch.per_node if launch.launcher else devices
    accelerator = _accelerator(alone=launch.launcher is None and devices == 1)
    if accelerator == "cuda" and not launch.has_own_gpus:
        _require_gpus(on_this_node, launch)
    arguments: dict[str, Any] = {
        "accelerator": accelerator,
        "precision": _mixed_precision(accelerator) if mixed_precision else "32-true",
        "benchmark": True if accelerator == "cuda" else None,
        "plugins": [_environment(launch)],
        "devices": on_this_node,
        "num_nodes": 1,
    }
    if launch.launcher == "torchrun":
        arguments["num_nodes"] = launch.processes // launch.per_node
    elif launch.launcher == "slurm":
        arguments["num_nodes"] = launch.processes
        arguments["devices"] = [launch.local_rank % torch.cuda.device_count()] if accelerator == "cuda" else 1
    if launch.launcher or devices > 1:
        start_method: Any = "popen" if launch.launcher else "spawn"
        arguments["strategy"] = DDPStrategy(start_method=start_method, broadcast_buffers=False)
    return arguments


def _accelerator(alone: bool) -> str:
    if torch.cuda.is_available():
        return "cuda"
    if alone and torch.backends.mps.is_available():  # MPS cannot train in several processes
        return "mps"
    return "cpu"


def _require_gpus(processes: int, launch: Launch) -> None:
    gpus = torch.cuda.device_count()
    if processes <= gpus:
        return
    if launch.launcher is None:
        raise InputError(f"--devices {processes}", f"this machine has {gpus} GPUs", "Ask for no more than that")
    cause = f"{processes} processes on this node would share {gpus} GPUs"
    if launch.launcher == "slurm":
        raise InputError("srun", cause, "Give each task its own with --gpus-per-task 1")
    raise InputError("torchrun", cause, "Lower --nproc-per-node")


def _mixed_precision(accelerator: str) -> str:
    """The faster precision, where the hardware has one."""
    if accelerator == "cuda":
        return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
    if accelerator == "cpu" and cpu_has_bf16():
        return "bf16-mixed"
    return "32-true"


def _environment(launch: Launch) -> ClusterEnvironment:
    if launch.launcher == "slurm":
        return SlurmTask(launch)
    if launch.launcher == "torchrun":
        return TorchElasticEnvironment()
    return LightningEnvironment()
