"""The interface of the models that a matcher holds, and the learned ones."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from fathomer.core.arrays import Array
from fathomer.runtime.engine import Graph
from fathomer.sonar.details import DESCRIPTOR_GRAPH, PAIR_GRAPH, SonarDetails, dropout_masks, library_of
from fathomer.sonar.matching.scores import Sampling, Scores, mean_of, variance_of

_PATCHES_AT_ONCE = 64
_FORWARD_PASSES_AT_ONCE = 128
_SHARED_LOGIT_VARIANCE = 0.25  # three parts can agree by chance
_MOST_LOGIT_VARIANCE = 4.0  # with more, the spread could exceed what a probability allows


def in_batches(describe: Callable[[Array], Array], patches: Array) -> Array:
    """A function's row for each of one or more patches, computed a few at a time."""
    first = describe(patches[:_PATCHES_AT_ONCE])
    rows = np.empty((len(patches), *first.shape[1:]), first.dtype)
    rows[:_PATCHES_AT_ONCE] = first
    for start in range(_PATCHES_AT_ONCE, len(patches), _PATCHES_AT_ONCE):
        batch = slice(start, start + _PATCHES_AT_ONCE)
        rows[batch] = describe(patches[batch])
    return rows


class Member(ABC):
    """One model. It computes features of each patch once, and then compares features.

    A kind of model needs `features` and `compare`. The other methods apply those to any number of patches.
    """

    def __init__(self, name: str, details: SonarDetails) -> None:
        self.name, self.details = name, details

    @abstractmethod
    def features(self, patches: Array) -> Array:
        """A row for each of a batch of 96 x 96 patches."""

    @abstractmethod
    def compare(self, first: Array, second: Array, sampling: Sampling) -> Scores:
        """Score a batch of features against as many others, row by row."""

    def pairs_at_once(self, sampling: Sampling) -> int:
        """How large a batch `compare` should get."""
        return 256

    def describe(self, patches: Array) -> Array:
        """The features of any number of patches."""
        return in_batches(self.features, patches)

    def score(self, patches: Array, pairs: Array, sampling: Sampling | None = None) -> Scores:
        """This model's own scores for M x 2 indices into patches, whether or not those hold any evidence."""
        features = self.describe(patches)
        return self._compare_rows(features, features, pairs, sampling or Sampling())

    def compare_all(self, first: Array, second: Array, sampling: Sampling) -> Scores:
        """Score every row of `first` against every row of `second`."""
        shape = len(first), len(second)
        flat = self._compare_rows(first, second, np.indices(shape).reshape(2, -1).T, sampling)
        assert flat.raw is not None
        return Scores(flat.probability.reshape(shape), flat.std.reshape(shape), flat.raw.reshape(shape))

    def _compare_rows(self, first: Array, second: Array, pairs: Array, sampling: Sampling) -> Scores:
        scores, size = Scores.empty((len(pairs),)), self.pairs_at_once(sampling)
        for start in range(0, len(pairs), size):
            batch = slice(start, start + size)
            scores.fill(batch, self.compare(first[pairs[batch, 0]], second[pairs[batch, 1]], sampling))
        return scores


class NetworkMember(Member):
    """A learned model. An export traces its `features` and `compare`, so those must work on tensors too."""

    graph_file: str  # the one that those two methods run

    def __init__(self, name: str, details: SonarDetails, graph: Callable[[str], Graph]) -> None:
        """`graph` opens one of the model's ONNX files by name, when that is first used."""
        super().__init__(name, details)
        self.graph = cache(graph)


_remembered_masks = lru_cache(maxsize=4)(dropout_masks)


class PairMember(NetworkMember):
    """One of the paper's networks. The probability has dropout off, and the spread is Monte Carlo dropout's."""

    graph_file = PAIR_GRAPH

    def features(self, patches: Array) -> Array:
        return patches  # the network sees both patches at once

    def pairs_at_once(self, sampling: Sampling) -> int:
        return max(1, _FORWARD_PASSES_AT_ONCE // (1 + sampling.passes))

    def compare(self, first: Array, second: Array, sampling: Sampling) -> Scores:
        masks = _remembered_masks(self.details.dropout, sampling.passes, sampling.seed)
        raw = self.graph(PAIR_GRAPH)(first, second, *masks)[0]
        probabilities = self.details.calibration(raw)
        # The first pass drops nothing.
        sampled = probabilities[:, 1:] if masks and sampling.passes else probabilities
        variance = ((sampled - sampled.mean(1)[:, None]) ** 2).mean(1)
        return Scores(probabilities[:, 0], variance**0.5, raw[:, 0])


def part_columns(widths: Sequence[int]) -> list[slice]:
    """Where each part lies in a descriptor."""
    return [slice(start, end) for start, end in pairwise([0, *accumulate(widths)])]


def part_products(first: Any, second: Any, widths: Sequence[int]) -> list[Any]:
    """For each part of two batches of descriptors, the dot products row by row."""
    einsum = library_of(first).einsum
    return [einsum("nd,nd->n", first[:, part], second[:, part]) for part in part_columns(widths)]


class DescriptorMember(NetworkMember):
    """Our matcher. Its raw value is the mean similarity of a descriptor's parts, and its spread their disagreement."""

    graph_file = DESCRIPTOR_GRAPH

    def features(self, patches: Array) -> Array:
        return self.graph(DESCRIPTOR_GRAPH)(patches)[0]

    def compare(self, first: Array, second: Array, sampling: Sampling) -> Scores:
        parts = part_products(first, second, self.details.part_widths)
        return self.scores_of(mean_of(parts), parts)

    def compare_all(self, first: Array, second: Array, sampling: Sampling) -> Scores:
        parts = self.all_part_products(first, second)
        return self.scores_of(mean_of(parts), parts)

    def all_part_products(self, first: Array, second: Array) -> list[Array]:
        """For each part, the dot product of every row of `first` with every row of `second`."""
        return [first[:, part] @ second[:, part].T for part in part_columns(self.details.part_widths)]

    def scores_of(self, raw: Array, parts: Sequence[Array]) -> Scores:
        """From a similarity, and from the parts' own, whose logits' spread is carried over to the probability."""
        probability = self.details.calibration(raw)
        logits = [one.logit(part) for one, part in zip(self.details.part_calibrations, parts, strict=True)]
        logit_variance = (variance_of(logits) + _SHARED_LOGIT_VARIANCE).clip(max=_MOST_LOGIT_VARIANCE)
        return Scores(probability, probability * (1 - probability) * logit_variance**0.5, raw)
