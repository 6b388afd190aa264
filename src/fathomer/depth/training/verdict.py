"""Judging a model on its held-out scenes, beside guesses that never look at the picture."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fathomer.core.arrays import Array
from fathomer.depth.known_views import SAME_VIEW
from fathomer.depth.training.dataset import Dataset
from fathomer.depth.training.examples import sparse
from fathomer.reports.table import Table
from fathomer.training.job import Verdict

_MEDIAN_DEVIATIONS = 0.674  # the median size of a normal error
_CLEARLY_BETTER = 0.9  # of a guess's error
_FEWEST_TELLING_VIEWS = 8  # a frame's pixels err together, so a model beats a guess on a few views by chance


def relative_errors(parallax: Array, hint: Array) -> Array:
    """Of every pixel that has a hint.

    >>> relative_errors(np.array([0.3, 0.3]), hint=np.array([0.2, 0])).round(2)
    array([0.5])
    """
    has_hint = hint > 0
    return np.abs(parallax[has_hint] / hint[has_hint] - 1)


@dataclass(frozen=True)
class Error:
    """A median difference from both eyes."""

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
    both_eyes: Error  # what their own error bars say
    pairs: int  # that have any hint
    views: int  # how many of those are unlike each other
    are_new: bool  # whether they are unlike what the network had been trained on

    @classmethod
    def of(cls, measured: dict[str, Array], dataset: Dataset, views: int, distances: Array) -> Self:
        """From the sparse N x H x W maps of validation, and their frames' distances from the training frames."""
        parallax, hint = measured["parallax"], measured["hint"]
        deviations = sparse(dataset.validation.read(range(len(hint)))["deviations"][:, 0])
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
            both_eyes=error_of(hint * (1 + _MEDIAN_DEVIATIONS * deviations)),
            pairs=int(np.count_nonzero(hint.any(axis=(1, 2)))),
            views=views,
            are_new=bool(np.median(distances) > SAME_VIEW),
        )

    def table(self) -> Table:
        """For the page."""
        errors = {"this model": self.model, "one constant depth": self.constant, "one fixed map": self.fixed_map}
        errors["both eyes, by their own error bars"] = self.both_eyes
        return Table(
            "Median error against both eyes' matching on held-out scenes (a proxy, not the truth; lower is better)",
            ["", "depth, mm", "disparity, %"],
            [(name, error.mm, 100 * error.relative) for name, error in errors.items() if error is not None],
        )

    def verdict(self) -> Verdict:
        """The figures in a sentence, and what follows from them."""
        pairs = "1 held-out pair" if self.pairs == 1 else f"{self.pairs} held-out pairs"
        figures = (
            f"On {pairs}, the model was a median of {self.model} off what both eyes give, and one constant depth was "
            f"{self.constant} off (both eyes themselves are good to about {self.both_eyes})."
        )
        good, conclusion = self._conclusion()
        return Verdict(f"{figures} {conclusion}", good)

    def _conclusion(self) -> tuple[bool | None, str]:
        if not self._beats(self.constant):
            return False, (
                "The model is not clearly better than that constant, so do not rely on it. Train for longer on more "
                "varied footage, or use both eyes (fathomer depth stereo)."
            )
        if not self.are_new:
            return None, (
                "The model had trained on these pairs or on near copies, so its accuracy on other scenes is unknown. "
                "Test it on other footage."
            )
        if self.fixed_map is not None and not self._beats(self.fixed_map):
            return None, (
                f"One fixed map, whatever the picture, was {self.fixed_map} off, so this does not show that the model "
                "reads the scene. Train for longer, on footage in which the scene changes more."
            )
        if self.views < _FEWEST_TELLING_VIEWS:
            return None, "So few scenes cannot show that it beats the constant. Test it on other footage."
        return True, "These are whole scenes that the model had not seen, so expect about this on others like them."

    def _beats(self, guess: Error) -> bool:
        return self.model.size < _CLEARLY_BETTER * guess.size
