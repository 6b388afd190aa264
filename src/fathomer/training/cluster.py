"""Where this process stands among those of a run."""

import math
import os
from dataclasses import dataclass
from typing import Literal

# With any of these, srun shows each task only its own GPUs.
_GPU_BINDING_VARIABLES = ("SLURM_GPUS_PER_TASK", "SLURM_GPU_BIND", "SLURM_TRES_BIND")


@dataclass(frozen=True)
class Launch:
    """How the processes were started, read from the launcher's environment."""

    launcher: Literal["torchrun", "slurm"] | None = None
    rank: int = 0
    processes: int = 1  # on all nodes
    local_rank: int = 0
    per_node: int = 1  # processes, rounded up where the nodes differ
    has_own_gpus: bool = False  # whether this process sees only the GPUs that are meant for it
    own_cores: int | None = None  # where the launcher has reserved some for this process


def current_launch() -> Launch:
    """This process's launch; the default when it was started alone."""
    if "TORCHELASTIC_RUN_ID" in os.environ:
        return _torchrun_launch()
    # Only srun sets the step's task count; a command typed inside an allocation is one process.
    if int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1:
        return _slurm_launch()
    return Launch()


def _torchrun_launch() -> Launch:
    return Launch(
        launcher="torchrun",
        rank=int(os.environ["RANK"]),
        processes=int(os.environ["WORLD_SIZE"]),
        local_rank=int(os.environ["LOCAL_RANK"]),
        per_node=int(os.environ["LOCAL_WORLD_SIZE"]),
    )


def _slurm_launch() -> Launch:
    """From the step's own figures, since a step may use less than its job's allocation."""
    processes = int(os.environ["SLURM_STEP_NUM_TASKS"])
    nodes = int(os.environ.get("SLURM_STEP_NUM_NODES") or os.environ["SLURM_NNODES"])
    local_rank = int(os.environ["SLURM_LOCALID"])
    cores = os.environ.get("SLURM_CPUS_PER_TASK")
    return Launch(
        launcher="slurm",
        rank=int(os.environ["SLURM_PROCID"]),
        processes=processes,
        local_rank=local_rank,
        per_node=max(math.ceil(processes / nodes), local_rank + 1),
        has_own_gpus=any(name in os.environ for name in _GPU_BINDING_VARIABLES),
        own_cores=int(cores) if cores else None,
    )
