"""What a task gives the training loop."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from fathomer.core.arrays import Array
from fathomer.reports.page import Report
from fathomer.runtime.graphs import GraphSpec
from fathomer.runtime.model_folder import Wiring

Batch = dict[str, Tensor]
NOISE_VALUES = 32
REFITTED = "refitted_"


@dataclass(frozen=True)
class Position:
    """How far a run has come."""

    step: int
    epoch: float
    share: float  # of the whole budget, from 0 to 1


@dataclass(frozen=True)
class Product:
    """What a model folder needs besides the weights."""

    graphs: dict[str, GraphSpec]
    wirings: tuple[Wiring, ...]
    details: dict[str, Any]
    samples: Array  # a few held-out inputs, on which `export` checks its file


@dataclass(frozen=True)
class Verdict:
    """What the validation says of a model, in a user's terms."""

    text: str
    good: bool | None  # None where the validation cannot tell


class Job(nn.Module, ABC):
    """Data, losses and validation for one network. It is pickled for each extra process."""

    network: nn.Module  # the part that is saved; other submodules, such as a discriminator, only train
    examples: int  # in one epoch
    held_out_examples = 0  # that `load` has after those, for a run that ends by training on them too
    started_from: str | None = None  # the name of pretrained weights that the job has loaded
    has_fixed_statistics = False  # whether those bring BatchNorm statistics, which then stay as they are
    validation_examples: int
    summary: dict[str, Any]  # of the training data
    metric_names: ClassVar[dict[str, str]] = {}  # of what `score` gives: a name, and in brackets its good direction

    @abstractmethod
    def load(self, indices: Array) -> Batch:
        """These training examples, on the CPU. Ahead of a GPU, this runs on a thread of its own."""

    def metric_name(self, key: str) -> str:
        """What pages and the terminal call one of the metrics."""
        return self.metric_names.get(key, "Loss (lower is better)" if key == "loss" else key.replace("_", " "))

    def batch(self, indices: Array, noise: Tensor) -> Batch:
        """The examples with their "noise": B x NOISE_VALUES uniform values from 0 to 1, for augmentation."""
        return self.load(indices) | {"noise": noise}

    @abstractmethod
    def losses(self, batch: Batch, position: Position) -> dict[str, Tensor]:
        """The weighted terms of the loss by name, each a mean over the batch."""

    @abstractmethod
    def measure(self, network: nn.Module, indices: Array, device: torch.device) -> dict[str, Array]:
        """Measurements on these validation examples, one row each."""

    @abstractmethod
    def score(self, measured: dict[str, Array]) -> dict[str, float]:
        """Validation metrics from all examples' measurements. The weights with the lowest "loss" are kept."""

    @abstractmethod
    def product(self, network: nn.Module, measured: dict[str, Array]) -> Product:
        """Calibrate the kept network, on the CPU, from its validation measurements.

        If it has gone on to train on those examples, what it measures now is there too, under keys with `REFITTED`.
        """

    @abstractmethod
    def illustrate(self, report: Report, network: nn.Module, measured: dict[str, Array]) -> None:
        """Add pictures and baselines to the training report."""

    def verdict(self, measured: dict[str, Array]) -> Verdict | None:
        """What to tell the user about the network with these measurements, if the metrics do not say it."""
        return None

    def collapse(self, metrics: dict[str, float], position: Position) -> str | None:
        """Why training cannot recover from this validation, if it cannot."""
        return None


def full_precision(like: Tensor) -> torch.autocast:
    """A block in which mixed precision is off, for geometry and losses."""
    return torch.autocast(like.device.type, enabled=False)
