"""Measures of a matcher. `labels` are True for a match."""

import numpy as np

from fathomer.core.arrays import Array


class RocCurve:
    """Pairs that are sorted by score once, for many curves under different weights. Ties count half.

    It equals scikit-learn's curve. Importing that would take almost as long as all of `sonar evaluate`, and it would
    sort again for each of the hundreds of weightings in `auc_interval`.
    """

    def __init__(self, labels: Array, scores: Array) -> None:
        self.labels = labels
        self.ranks = np.unique(scores, return_inverse=True)[1]

    def _share_above(self, weights: Array) -> Array:
        """The share of the weight at or above each score, from the highest down. NaN if there is none."""
        at_each_score = np.bincount(self.ranks, weights, minlength=1)[::-1]
        return np.cumsum(np.r_[0, at_each_score]) / (at_each_score.sum() or np.nan)

    def rates(self, weights: Array | float = 1.0) -> tuple[Array, Array]:
        """The false and the true positive rates."""
        false_positives = self._share_above(np.where(self.labels, 0.0, weights))
        true_positives = self._share_above(np.where(self.labels, weights, 0.0))
        return false_positives, true_positives

    def area(self, weights: Array | float = 1.0) -> float:
        """NaN if either label has no weight."""
        false_positives, true_positives = self.rates(weights)
        return float(np.trapezoid(true_positives, false_positives))


def auc(labels: Array, scores: Array) -> float:
    """The area under the ROC curve.

    >>> auc(np.array([True, True, False, False]), np.array([0.9, 0.4, 0.6, 0.1]))
    0.75
    """
    return RocCurve(labels, scores).area()


def auc_interval(labels: Array, scores: Array, pairs: Array, draws: int = 300) -> tuple[float, float]:
    """A 95% bootstrap interval. It resamples patches, since pairs that share a patch are not independent."""
    curve, rng, patches = RocCurve(labels, scores), np.random.default_rng(0), pairs.max() + 1
    areas = []
    for _ in range(draws):
        times_drawn = np.bincount(rng.integers(patches, size=patches), minlength=patches)
        area = curve.area(weights=times_drawn[pairs[:, 0]] * times_drawn[pairs[:, 1]])
        if np.isfinite(area):
            areas.append(area)
    low, high = np.percentile(areas, [2.5, 97.5]).tolist()
    return low, high


def calibration_error(labels: Array, probabilities: Array, bins: int = 10) -> float:
    """The mean gap between stated probability and observed share of matches, over equal bins.

    >>> round(calibration_error(np.array([True, False]), np.array([0.75, 0.75])), 2)
    0.25
    """
    bin_of_pair = np.minimum((probabilities * bins).astype(int), bins - 1)
    gaps = np.bincount(bin_of_pair, weights=probabilities - labels)
    return float(np.abs(gaps).sum() / len(labels))
