"""The kinds of model that a matcher can hold, behind one interface."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fathomer.core.arrays import Array, PathLike
from fathomer.runtime.engine import EngineName, Graph, open_graph
from fathomer.runtime.model_folder import ModelFolder
from fathomer.sonar.bundle import BUNDLED, model_path
from fathomer.sonar.details import DESCRIPTOR_GRAPH, PAIR_GRAPH, Logistic, SonarDetails, dropout_masks
from fathomer.sonar.matching.baselines import BASELINES

if TYPE_CHECKING:
    from torch import nn

_PATCHES_AT_ONCE = 64


@dataclass(frozen=True)
class Scores:
    """One value for each pair."""

    probability: Array  # of a match, calibrated on balanced validation pairs
    std: Array  # of that probability
    raw: Array | None = None  # a single model's own value: a logit, a similarity or a distance


class Member(ABC):
    """One model."""

    def __init__(self, name: str, details: SonarDetails) -> None:
        self.name, self.details = name, details

    @abstractmethod
    def score(self, patches: Array, pairs: Array, passes: int, seed: int) -> Scores:
        """Score M x 2 pairs of indices."""

    def score_all(self, a: Array, b: Array, passes: int, seed: int) -> Scores:
        """Score every patch of `a` against every patch of `b`."""
        pairs = np.indices((len(a), len(b))).reshape(2, -1).T + np.array([0, len(a)])
        flat = self.score(np.concatenate([a, b]), pairs, passes, seed)
        return Scores(*(values.reshape(len(a), len(b)) for values in vars(flat).values()))


class BaselineMember(Member):
    """A method without learning. It has no uncertainty."""

    def score(self, patches: Array, pairs: Array, passes: int, seed: int) -> Scores:
        raw = BASELINES[self.name](patches, pairs)
        return Scores(self.details.calibration(raw), np.zeros_like(raw), raw)


class NetworkMember(Member):
    """A learned model, whose graphs are opened when they are first used."""

    def __init__(self, name: str, details: SonarDetails, graph: Callable[[str], Graph]) -> None:
        super().__init__(name, details)
        self.graph = cache(graph)


class PairMember(NetworkMember):
    """One of the paper's networks. The probability has dropout off, and the spread is Monte Carlo dropout's."""

    def score(self, patches: Array, pairs: Array, passes: int, seed: int) -> Scores:
        masks, graph = dropout_masks(self.details.dropout, passes, seed), self.graph(PAIR_GRAPH)
        step = max(1, 2 * _PATCHES_AT_ONCE // (1 + passes))
        raw = np.concatenate([graph(*patches[pairs[n : n + step].T], *masks)[0] for n in range(0, len(pairs), step)])
        samples = self.details.calibration(raw)
        return Scores(samples[:, 0], samples[:, min(1, raw.shape[1] - 1) :].std(axis=1), raw[:, 0])


def part_products(descriptors: Array, pairs: Array, widths: Sequence[int]) -> Array:
    """M x parts: the dot product of each part of M pairs of descriptors."""
    (a, b), ends = descriptors[pairs.T], np.cumsum(widths)
    return np.stack(
        [np.vecdot(a[:, end - width : end], b[:, end - width : end]) for width, end in zip(widths, ends, strict=True)],
        1,
    )


class DescriptorMember(NetworkMember):
    """Our matcher. Its spread is the disagreement among the parts of its descriptor."""

    def describe(self, patches: Array) -> Array:
        """N x D."""
        graph = self.graph(DESCRIPTOR_GRAPH)
        return np.concatenate(
            [graph(patches[n : n + _PATCHES_AT_ONCE])[0] for n in range(0, len(patches), _PATCHES_AT_ONCE)]
        )

    def _scores(self, parts: Sequence[Array] | Array) -> Scores:
        raw = np.mean(parts, axis=0)
        probability = self.details.calibration(raw)
        return Scores(probability, self.details.part_spread(list(parts), probability), raw)

    def score(self, patches: Array, pairs: Array, passes: int, seed: int) -> Scores:
        descriptors, widths = self.describe(patches), self.details.part_widths
        products = [part_products(descriptors, pairs[n : n + 256], widths) for n in range(0, len(pairs), 256)]
        return self._scores(np.concatenate(products).T)

    def score_all(self, a: Array, b: Array, passes: int, seed: int) -> Scores:
        ends = np.cumsum(self.details.part_widths)[:-1]
        first = np.split(self.describe(a), ends, axis=1)
        second = first if b is a else np.split(self.describe(b), ends, axis=1)
        return self._scores([one @ other.T for one, other in zip(first, second, strict=True)])


def torch_module(folder: ModelFolder, graph: str) -> "nn.Module":
    """One of a model's graphs, in PyTorch."""
    from fathomer.sonar.networks.build import load_network
    from fathomer.sonar.networks.descriptors import ImageGraph
    from fathomer.sonar.networks.pair import PairGraph, PairNetwork

    network = load_network(folder)
    return (PairGraph(network) if isinstance(network, PairNetwork) else ImageGraph(network, Path(graph).stem)).eval()


def load_member(model: PathLike, engine: EngineName = "auto") -> Member:
    """A model folder, "bundled", or a baseline by name."""
    if str(model).lower() in BASELINES and not Path(model).exists():
        name = str(model).lower()
        calibration = Logistic(**json.loads((BUNDLED / "baselines.json").read_text(encoding="utf-8"))[name])
        return BaselineMember(name, SonarDetails(calibration=calibration))
    folder = ModelFolder.open(model_path(model), "sonar")
    details = SonarDetails.parse(folder.manifest.details, folder.path)
    member_type = DescriptorMember if details.part_widths else PairMember
    return member_type(
        str(model), details, lambda graph: open_graph(folder, graph, engine, lambda: torch_module(folder, graph))
    )
