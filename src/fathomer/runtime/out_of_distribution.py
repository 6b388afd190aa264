"""Telling input that is unlike what a model was trained on."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.settings import Settings

_MOST_AXES = 16
_UNEXPLAINED = 0.05  # the variance allowed in a direction along which the training data never moved
_DEVIATION_FLOOR = 0.1  # of the features' mean size, so that one that hardly varied does not decide alone
_HELD_OUT_PERCENTILE = 75
# A few held-out examples can all be near copies of training ones, so what they suggest has a floor.
_LEAST_LIMIT = 0.8
_LEAST_USUAL = 0.2


class FeatureDistribution(Settings):
    """How some features vary over the training data. Novelty is a Mahalanobis distance from them, over a limit.

    Scenes differ from each other as much as from new anatomy, feature by feature. What gives new anatomy away is
    a combination of features that no training frame had.
    """

    mean: tuple[float, ...]
    deviation: tuple[float, ...]
    axes: tuple[tuple[float, ...], ...] = ()  # principal axes, each scaled to take away the usual variation along it
    limit: float
    usual: float = 1.0  # the median novelty of the held-out examples

    @classmethod
    def fit(cls, trained_on: Array, held_out: Array, room: float) -> Self:
        """From N x D embeddings. The limit is `room` times as far as most held-out examples are."""
        mean = trained_on.mean(axis=0)
        deviation = np.hypot(trained_on.std(axis=0), _DEVIATION_FLOOR * np.abs(trained_on).mean() + 1e-6)
        without_limit = cls(
            mean=mean.tolist(),
            deviation=(deviation * np.sqrt(_UNEXPLAINED)).tolist(),
            axes=_whitening_axes((trained_on - mean) / deviation).tolist(),
            limit=1,
        )
        distances = without_limit.novelty(held_out)
        limit = max(room * float(np.percentile(distances, _HELD_OUT_PERCENTILE)), _LEAST_LIMIT)
        usual = max(float(np.median(distances)) / limit, _LEAST_USUAL)
        return without_limit.model_copy(update={"limit": limit, "usual": usual})

    @cached_property
    def _arrays(self) -> list[Array]:
        axes = np.reshape(self.axes, (-1, len(self.mean)))
        return [np.array(values, np.float32) for values in (self.mean, self.deviation, axes)]

    def novelty(self, embeddings: Any, convert: Callable[[Array], Any] = np.asarray) -> Any:
        """Above 1 for examples unlike the training data. For tensors, `convert` makes one from an array."""
        mean, deviation, axes = map(convert, self._arrays)
        scores = (embeddings - mean) / deviation
        whitened = scores - scores @ axes.T @ axes
        return (whitened**2).mean(1) ** 0.5 / self.limit


def _whitening_axes(scores: Array) -> Array:
    """Axes A of N x D standard scores, such that x - x A'A varies along each no more than along any other direction."""
    _, singular_values, axes = np.linalg.svd(scores, full_matrices=False)
    variances = singular_values**2 / len(scores)
    kept_share = np.sqrt(_UNEXPLAINED / (_UNEXPLAINED + variances))
    scaled = axes * np.sqrt(1 - kept_share)[:, None]
    return scaled[:_MOST_AXES].astype(float).round(6)  # rounded to keep model.json short
