"""Judging a model on its held-out pairs, beside guesses that never look at the picture."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fathomer.core.arrays import Array
from fathomer.depth.training.dataset import Dataset
from fathomer.depth.training.examples import sparse
from fathomer.reports.table import Table
from fathomer.training.job import Verdict

_CLEARLY_BETTER = 0.9  # of a guess's error
_FEWEST_TELLING_PAIRS = 8  # a frame's pixels err together, so a model beats a guess on a few frames by chance


def relative_errors(parallax: Array, hint: Array) -> Array:
    """Of every pixel that has a hint.

    >>> relative_errors(np.array([0.3, 0.3]), hint=np.array([0.2, 0])).round(2)
    array([0.5])
    """
    has_hint = hint > 0
    return np.abs(parallax[has_hint] / hint[has_hint] - 1)


@dataclass(frozen=True)
class Error:
    """A median difference from SGBM."""

    relative: float  # of parallax
    mm: float | None  # of depth, with a calibration

    @classmethod
    def of(cls, parallax: Array, hint: Array, depth_times_parallax_mm: Array | None) -> Self:
        """From N x H x W maps, and each of the N frames' product."""
        relative = float(np.median(relative_errors(parallax, hint)))
        if depth_times_parallax_mm is None:
            return cls(relative, None)
        has_hint = hint > 0
        products = np.broadcast_to(depth_times_parallax_mm[:, None, None], hint.shape)[has_hint]
        return cls(relative, float(np.median(np.abs(products / parallax[has_hint] - products / hint[has_hint]))))

    @property
    def size(self) -> float:
        """The figure that is shown, and so the one that is compared."""
        return self.relative if self.mm is None else self.mm

    def __str__(self) -> str:
        return f"{self.relative:.1%}" if self.mm is None else f"{self.mm:.1f} mm"


@dataclass(frozen=True)
class HeldOutErrors:
    """The errors of a model and of the guesses."""

    model: Error
    constant: Error
    fixed_map: Error | None  # the training pairs' median at each pixel, where they have hints
    pairs: int  # that have any hint
    were_trained_on: bool

    @classmethod
    def of(cls, parallax: Array, hint: Array, dataset: Dataset) -> Self:
        """From the sparse N x H x W maps of validation."""
        products = dataset.validation.depth_times_parallax_mm()

        def error_of(guess: Array | float) -> Error:
            return Error.of(np.broadcast_to(guess, hint.shape), hint, products)

        fixed_map = None
        if "hints" in dataset.training.fields:
            medians = np.ma.median(sparse(dataset.training.sampled_hints()), axis=0)
            fixed_map = error_of(medians.filled(dataset.typical_parallax))
        return cls(
            model=error_of(parallax),
            constant=error_of(dataset.typical_parallax),
            fixed_map=fixed_map,
            pairs=int(np.count_nonzero(hint.any(axis=(1, 2)))),
            were_trained_on=dataset.validates_on_training_pair,
        )

    def table(self) -> Table:
        """For the page."""
        errors = {"this model": self.model, "one constant depth": self.constant, "one fixed map": self.fixed_map}
        return Table(
            "Median error against both eyes' matching on held-out pairs (a proxy, not the truth; lower is better)",
            ["", "depth, mm", "disparity, %"],
            [(name, error.mm, 100 * error.relative) for name, error in errors.items() if error is not None],
        )

    def verdict(self) -> Verdict:
        """The figures in a sentence, and what follows from them."""
        if self.were_trained_on:
            return Verdict("With one pair, nothing was held out, so the model's accuracy is unknown.", good=None)
        figures = (
            f"On {self.pairs} held-out {'pair' if self.pairs == 1 else 'pairs'}, the model is a median of {self.model} "
            f"off what both eyes give, and one constant depth is {self.constant} off."
        )
        good, conclusion = self._conclusion()
        return Verdict(f"{figures} {conclusion}", good)

    def _conclusion(self) -> tuple[bool | None, str]:
        if not self._beats(self.constant):
            return False, (
                "It is not clearly better than that constant, so do not rely on it. Train for longer on more varied "
                "footage, or use both eyes with `fathomer depth stereo`."
            )
        if self.fixed_map is not None and not self._beats(self.fixed_map):
            return None, (
                f"One fixed map, whatever the picture, is {self.fixed_map} off, so this does not show that the model "
                "reads the scene. Train for longer, on footage in which the scene changes more."
            )
        if self.pairs < _FEWEST_TELLING_PAIRS:
            return None, "So few pairs cannot show which is better. Test it on other footage with `depth evaluate`."
        return True, "These pairs are from the footage that it learned from, so expect more error on a new scene."

    def _beats(self, guess: Error) -> bool:
        return self.model.size < _CLEARLY_BETTER * guess.size
