"""What a matcher says about pairs. The rules here take arrays or tensors, so that an export follows them too."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.errors import InputError

PASSES = 20  # of Monte Carlo dropout, as in the paper
_MOST_PASSES = 1000


@dataclass(frozen=True)
class Sampling:
    """How Monte Carlo dropout is sampled, by the models that have it. Zero passes skips it."""

    passes: int = PASSES
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 <= self.passes <= _MOST_PASSES or self.seed < 0:
            cause = f"passes must be from 0 to {_MOST_PASSES}, and the seed at least 0"
            raise InputError("--passes and --seed", cause, "Correct them")


@dataclass(frozen=True)
class Scores:
    """One value for each pair."""

    probability: Array  # of a match, calibrated on balanced validation pairs
    std: Array  # of that probability
    raw: Array | None = None  # a single model's own value: a logit, a similarity or a distance

    @classmethod
    def empty(cls, shape: tuple[int, ...], with_raw: bool = True) -> "Scores":
        """Room for scores, to `fill`."""
        raw = np.empty(shape, np.float32) if with_raw else None
        return cls(np.empty(shape, np.float32), np.empty(shape, np.float32), raw)

    def fill(self, where: Any, part: "Scores") -> None:
        """Write some scores into these, at a NumPy index."""
        self.probability[where] = part.probability
        self.std[where] = part.std
        if self.raw is not None:
            self.raw[where] = part.raw

    def times(self, factor: Array) -> "Scores":
        """With the probability and its spread scaled. `raw` stays the model's own."""
        return Scores(self.probability * factor, self.std * factor, self.raw)


def mean_of(values: Sequence[Any]) -> Any:
    """The mean of some arrays, or of some tensors, element by element."""
    return sum(values[1:], start=values[0]) / len(values)


def variance_of(values: Sequence[Any]) -> Any:
    """Their variance, likewise."""
    mean = mean_of(values)
    return mean_of([(value - mean) ** 2 for value in values])


def ensemble(scores: Sequence[Scores]) -> Scores:
    """The members' mean probability. Their disagreement adds to their own variance.

    >>> sure, doubtful = Scores(np.array(0.9), std=np.array(0.0)), Scores(np.array(0.5), std=np.array(0.0))
    >>> both = ensemble([sure, doubtful])
    >>> print(f"{both.probability:.2f} +- {both.std:.2f}")
    0.70 +- 0.20
    """
    if len(scores) == 1:
        return scores[0]
    probabilities = [one.probability for one in scores]
    variance = mean_of([one.std**2 for one in scores]) + variance_of(probabilities)
    return Scores(mean_of(probabilities), variance**0.5)
