"""Matching at the working size, over the range that the survey found and with the rows levelled."""

import numpy as np

from fathomer.core.arrays import Array
from fathomer.depth.two_eyes.maps import (
    without_islands,
)
from fathomer.depth.two_eyes.semi_global import SgbmSettings, semi_global, similarity, usable_in_both
from fathomer.depth.two_eyes.survey import Survey
from fathomer.depth.two_eyes.views import WorkingView, seen_from_left

_LEAST_SURVEYED = 0.05  # of the picture; dark organs give 0.3
_AGREEMENT = 1.5  # pixels of disparity, between a match and the survey's
_CLEAR_CORRELATION = 0.6
_LEAST_FAINT_AREA = 120  # pixels; noise in dark tissue makes smaller patches, but no clear ones
_FINE = SgbmSettings(
    gain=127, block=3, slope_penalty=170, jump_penalty=500, gradient_cap=31, least_correlation=0.3, least_area=40
)


def search_closely(left: WorkingView, right: WorkingView, found: Survey) -> tuple[Array, Array]:
    """The disparity at the working size, and which pixels have one that can be believed."""
    levelled = seen_from_left(right.unshaded, 0.0, found.row_error)
    disparity, unique = semi_global(left.unshaded, levelled, found.lowest, found.highest, _FINE)
    # Texture that is too faint to confirm a match at this size may have confirmed it at half the size.
    as_surveyed = found.matched & (np.abs(disparity - found.disparity) < _AGREEMENT)
    likeness = similarity(left, right, disparity, found.row_error)
    alike = likeness > _FINE.least_correlation
    matched = unique & (alike | as_surveyed) & found.shared & usable_in_both(left, right, disparity)
    if found.matched.sum() < _LEAST_SURVEYED * left.usable.sum():
        matched &= as_surveyed  # the range is then a guess, and within a narrow range any texture finds a likeness
    clear = without_islands(disparity, matched & (likeness > _CLEAR_CORRELATION), _FINE.least_area)
    return disparity, clear | without_islands(disparity, matched, _LEAST_FAINT_AREA)
