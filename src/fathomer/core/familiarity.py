"""Telling input that is unlike what a model was trained on."""

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.settings import Settings


class Familiarity(Settings):
    """The range of some features over the training data."""

    mean: tuple[float, ...]
    deviation: tuple[float, ...]
    limit: float

    @classmethod
    def fit(cls, trained_on: Array, held_out: Array) -> "Familiarity":
        """From N x D embeddings. The limit leaves room beyond the held-out examples."""
        deviation = trained_on.std(axis=0)
        deviation = np.hypot(deviation, 0.1 * np.abs(trained_on).mean() + 1e-6)
        unit = cls(mean=tuple(trained_on.mean(axis=0)), deviation=tuple(deviation), limit=1.0)
        farthest = np.percentile(unit.novelty(np.concatenate([trained_on, held_out])), 90)
        return unit.model_copy(update={"limit": max(1.6 * float(farthest), 1.5)})

    def novelty(self, embeddings: Array) -> Array:
        """Above 1 for examples unlike the training data."""
        return np.sqrt((((embeddings - self.mean) / self.deviation) ** 2).mean(axis=1)) / self.limit
