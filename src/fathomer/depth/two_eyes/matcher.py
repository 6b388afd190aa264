"""Disparity, with error bars, from a rectified pair. docs/two-eyes.md explains the stages."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from fathomer.core.arrays import Array, Size, size_of
from fathomer.depth.two_eyes.edges import Outlines, filled, without_halos
from fathomer.depth.two_eyes.error_bars import deviation, error_causes
from fathomer.depth.two_eyes.highlights import glare_of, reflections
from fathomer.depth.two_eyes.refinement import refine
from fathomer.depth.two_eyes.search import search_closely
from fathomer.depth.two_eyes.settings import StereoSettings
from fathomer.depth.two_eyes.survey import survey
from fathomer.depth.two_eyes.views import WorkingView

_LEAST_SIDE = 32  # pixels; a smaller pair is enlarged, so that every stage has room
# Halving is faster and cleaner than other reductions, so it is used where it gives this share of the wanted width.
_NEAR_ENOUGH = (0.82, 1.1)


@dataclass(frozen=True)
class StereoMatch:
    """Maps of the left eye at the working size. Disparities and errors are in the pixels of the given pair."""

    disparity: Array  # float32: x in the left eye less x in the right; finite everywhere
    deviation: Array  # float32: one standard deviation of that
    picture: Array  # bool: inside the scope's picture and the caller's mask
    matched: Array  # bool: found in both eyes; the rest is filled from its surroundings
    row_error_px: float  # the median size of the row error that was corrected
    error_causes: dict[str, Array]  # what `deviation` is made of, at half the working size

    @property
    def matched_share(self) -> float:
        """How much of the picture was found in both eyes."""
        return int(self.matched.sum()) / max(int(self.picture.sum()), 1)


def match_eyes(left: Array, right: Array, settings: StereoSettings, mask: Array | None = None) -> StereoMatch:
    """Match two rectified uint8 RGB images of one size. `mask` is true where the left one may be used."""
    size = working_size(size_of(left), settings)
    scale = left.shape[1] / size[0]
    left_view, right_view = WorkingView(left, size, mask), WorkingView(right, size)

    found = survey(left_view, right_view)
    disparity, matched = search_closely(left_view, right_view, found)
    glare = glare_of(left_view.colour)
    reflected = reflections(glare, disparity, matched)
    matched &= ~reflected
    disparity = filled(disparity, matched, found, ignored=reflected)
    outlines = Outlines.find(left_view.colour, disparity)
    disparity = without_halos(disparity, outlines)
    refined = refine(left_view, right_view, disparity, matched, found.row_error, outlines, settings.smoothness)

    causes = {name: cause * scale for name, cause in error_causes(refined, matched, glare).items()}
    row_errors = np.abs(refined.row_error[::4, ::4][matched[::4, ::4]])
    return StereoMatch(
        disparity=refined.disparity * scale,
        deviation=cv2.resize(deviation(causes, settings.error_weights), size),
        picture=left_view.picture,
        matched=matched,
        row_error_px=float(np.median(row_errors)) * left.shape[0] / size[1] if len(row_errors) else 0.0,
        error_causes=causes,
    )


def working_size(size: Size, settings: StereoSettings) -> Size:
    """The size at which a pair is matched. A caller may reduce the pair to it beforehand.

    >>> from fathomer.depth.two_eyes.settings import bundled_settings
    >>> working_size((720, 576), bundled_settings()), working_size((1024, 768), bundled_settings())
    ((360, 288), (382, 287))
    """
    width, height = size
    reduction = max(1.0, math.sqrt(width * height / settings.working_pixels))
    by_halving = 2 ** round(math.log2(reduction))
    if _NEAR_ENOUGH[0] < reduction / by_halving < _NEAR_ENOUGH[1]:
        reduction = by_halving
    return max(int(width / reduction), _LEAST_SIDE), max(int(height / reduction), _LEAST_SIDE)
