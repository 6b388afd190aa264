"""Measures of a matcher. `labels` are True for a match."""

import numpy as np

from fathomer.core.arrays import Array


class Ranking:
    """Pairs sorted by score once, for many AUCs under different weights; ties count half."""

    def __init__(self, labels: Array, scores: Array) -> None:
        self.labels, self.levels = labels, np.unique(scores, return_inverse=True)[1]

    def rates(self, weights: Array | float = 1.0) -> tuple[Array, Array]:
        """The ROC curve: false and true positive rates, from the highest score down."""
        counts = (np.bincount(self.levels, weights * chosen, 1)[::-1] for chosen in (~self.labels, self.labels))
        false, true = (np.r_[0, np.cumsum(count)] / (count.sum() or np.nan) for count in counts)
        return false, true

    def auc(self, weights: Array | float = 1.0) -> float:
        """NaN if either label has no weight."""
        false, true = self.rates(weights)
        return float(np.trapezoid(true, false))


def auc(labels: Array, scores: Array) -> float:
    """The area under the ROC curve."""
    return Ranking(labels, scores).auc()


def auc_interval(labels: Array, scores: Array, pairs: Array, draws: int = 300) -> tuple[float, float]:
    """A 95% interval from resampling patches. Pairs that share an object are not independent."""
    ranking, rng, patches = Ranking(labels, scores), np.random.default_rng(0), pairs.max() + 1
    counts = (np.bincount(rng.integers(patches, size=patches), minlength=patches) for _ in range(draws))
    areas = [area for count in counts if np.isfinite(area := ranking.auc(count[pairs].prod(axis=1)))]
    low, high = np.percentile(areas, [2.5, 97.5]).tolist()
    return low, high


def calibration_error(labels: Array, probabilities: Array, bins: int = 10) -> float:
    """The mean gap between stated probability and observed share of matches, over equal bins."""
    which = np.minimum((probabilities * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(which, probabilities - labels)).sum() / len(labels))
