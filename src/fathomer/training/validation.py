"""Measuring a network on the validation set, and keeping its weights with what was measured."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor, nn

from fathomer.core.arrays import Array
from fathomer.training.job import REFITTED
from fathomer.training.module import TrainingModule


@dataclass(frozen=True)
class Snapshot:
    """Weights at one validation, with what was measured on them."""

    weights: dict[str, Tensor]
    step: int
    metrics: dict[str, float]
    measured: dict[str, Array]

    @classmethod
    def of(cls, network: nn.Module, step: int, metrics: dict[str, float], measured: dict[str, Array]) -> Self:
        """Copy a network's weights to the CPU."""
        weights = {name: values.to("cpu", copy=True) for name, values in network.state_dict().items()}
        return cls(weights, step, metrics, measured)

    def refitted(self, later: "Snapshot") -> "Snapshot":
        """Later weights that have trained on the validation set, beside what was measured while it was unseen."""
        metrics = self.metrics | {REFITTED + name: value for name, value in later.metrics.items()}
        measured = self.measured | {REFITTED + name: values for name, values in later.measured.items()}
        return Snapshot(later.weights, later.step, metrics, measured)

    def to_state(self) -> dict[str, Any]:
        """Tensors and plain values only, which load without unpickling."""
        measured = {name: torch.from_numpy(values) for name, values in self.measured.items()}
        return {"weights": self.weights, "step": self.step, "metrics": self.metrics, "measured": measured}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The inverse of `to_state`."""
        measured = {name: values.numpy() for name, values in state["measured"].items()}
        return cls(state["weights"], state["step"], state["metrics"], measured)


def share_statistics(module: TrainingModule) -> None:
    """Give every process the first one's BatchNorm statistics, which each has gathered from its own batches."""
    if module.trainer.world_size > 1:
        for buffer in module.kept_network.buffers():
            dist.broadcast(buffer, src=0)


@torch.no_grad()
def measure_validation_set(module: TrainingModule) -> dict[str, Array]:
    """The whole validation set's measurements, in order, with each example measured by one process."""
    network, processes = module.kept_network, module.trainer.world_size
    share_statistics(module)
    own_indices = np.array_split(np.arange(module.job.validation_examples), processes)[module.global_rank]
    own_part: dict[str, Array] = {}
    if len(own_indices):  # there may be more processes than examples
        with module.trainer.precision_plugin.forward_context():
            own_part = module.job.measure(network.eval(), own_indices, module.device)
        network.train()
    parts = [own_part] * processes
    if processes > 1:
        dist.all_gather_object(parts, own_part)
    return {name: np.concatenate([part[name] for part in parts if part]) for name in parts[0]}
