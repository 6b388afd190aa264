"""Telling input that is unlike what a model was trained on."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.settings import Settings

_MOST_AXES = 16
_UNEXPLAINED = 0.05  # the variance allowed in a direction along which the training data never moved
_LEAST_LIMIT = 0.8


class Familiarity(Settings):
    """How some features vary over the training data. Novelty is a Mahalanobis distance, over a limit.

    Scenes differ from each other as much as from new anatomy, feature by feature. What gives new anatomy away is
    a combination of features that no training frame had.
    """

    mean: tuple[float, ...]
    deviation: tuple[float, ...]
    axes: tuple[tuple[float, ...], ...] = ()  # each takes away the usual variation along itself
    limit: float
    usual: float = 1.0  # the median novelty of the held-out examples

    @classmethod
    def fit(cls, trained_on: Array, held_out: Array, room: float) -> "Familiarity":
        """From N x D embeddings. The limit is `room` times as far as most held-out examples are."""
        mean = trained_on.mean(axis=0)
        deviation = np.hypot(trained_on.std(axis=0), 0.1 * np.abs(trained_on).mean() + 1e-6)
        _, lengths, axes = np.linalg.svd((trained_on - mean) / deviation, full_matrices=False)
        kept = (1 + lengths**2 / len(trained_on) / _UNEXPLAINED) ** -0.5
        axes = (axes * np.sqrt(1 - kept)[:, None])[:_MOST_AXES].astype(float).round(6)
        unit = cls(mean=mean.tolist(), deviation=(deviation * _UNEXPLAINED**0.5).tolist(), axes=axes.tolist(), limit=1)
        distances = unit.novelty(held_out)
        limit = max(room * float(np.percentile(distances, 75)), _LEAST_LIMIT)
        return unit.model_copy(update={"limit": limit, "usual": max(float(np.median(distances)) / limit, 0.2)})

    @cached_property
    def _arrays(self) -> list[Array]:
        axes = np.reshape(self.axes, (-1, len(self.mean)))
        return [np.array(values, np.float32) for values in (self.mean, self.deviation, axes)]

    def novelty(self, embeddings: Any, convert: Callable[[Array], Any] = np.asarray) -> Any:
        """Above 1 for examples unlike the training data. For tensors, `convert` makes one from an array."""
        mean, deviation, axes = map(convert, self._arrays)
        scores = (embeddings - mean) / deviation
        return ((scores - scores @ axes.T @ axes) ** 2).mean(1) ** 0.5 / self.limit
