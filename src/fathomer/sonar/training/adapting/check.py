"""Whether an adapted model re-finds held-out landmarks more often than the one that it started from."""

from dataclasses import dataclass

import numpy as np

from fathomer.core.arrays import Array

FALSE_SHARE = 0.05  # of the pairs of different landmarks, which may score above the threshold
_RESAMPLES = 400
_DOUBT = 0.025  # the share of resamples whose gain may be less than the least
_CLEAR_GAIN = 0.03  # above zero, since the weights that are compared did best of several on these same pairs


def refound(similarity: Array, is_match: Array) -> float:
    """The share of matches that score above all but `FALSE_SHARE` of the other pairs.

    >>> refound(np.array([0.9, 0.4, 0.5, 0.3]), is_match=np.array([True, True, False, False]))
    0.5
    """
    return float(np.mean(similarity[is_match] > np.quantile(similarity[~is_match], 1 - FALSE_SHARE)))


@dataclass(frozen=True)
class Comparison:
    """Two models' shares of re-found landmarks."""

    start: float
    adapted: float
    least_gain: float  # the lower end of a 95% interval

    @property
    def is_clear_gain(self) -> bool:
        """Whether the adapted model is better by more than chance and the choice of its weights explain."""
        return self.least_gain >= _CLEAR_GAIN


def compare(start: Array, adapted: Array, is_match: Array, landmarks: Array) -> Comparison:
    """From each pair's two similarities and its first landmark. One landmark's pairs are resampled together."""
    rng = np.random.default_rng(0)
    groups = [np.flatnonzero(landmarks == landmark) for landmark in np.unique(landmarks)]
    gains = []
    for _ in range(_RESAMPLES):
        rows = np.concatenate([groups[drawn] for drawn in rng.integers(len(groups), size=len(groups))])
        has_both = 0 < is_match[rows].sum() < len(rows)
        gains.append(refound(adapted[rows], is_match[rows]) - refound(start[rows], is_match[rows]) if has_both else 0)
    return Comparison(refound(start, is_match), refound(adapted, is_match), float(np.quantile(gains, _DOUBT)))
