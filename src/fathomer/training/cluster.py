"""Where this process stands among those of a run."""

import os
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Launch:
    """How the processes were started, read from the launcher's environment."""

    launcher: Literal["torchrun", "slurm"] | None = None
    rank: int = 0
    nodes: int = 1
    per_node: int = 1


def current_launch() -> Launch:
    """This process's launch; the default when it was started alone."""
    environment = os.environ
    if "TORCHELASTIC_RUN_ID" in environment:
        per_node = int(environment["LOCAL_WORLD_SIZE"])
        return Launch("torchrun", int(environment["RANK"]), int(environment["WORLD_SIZE"]) // per_node, per_node)
    # Only srun sets the step's task count; a command typed inside an allocation is one process.
    if int(environment.get("SLURM_STEP_NUM_TASKS", 1)) > 1:
        nodes = int(environment["SLURM_NNODES"])
        return Launch("slurm", int(environment["SLURM_PROCID"]), nodes, int(environment["SLURM_NTASKS"]) // nodes)
    return Launch()
