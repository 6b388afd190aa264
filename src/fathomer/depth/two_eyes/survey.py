"""A wide search at a reduced size, which tells the close search where to look."""

from dataclasses import dataclass

import cv2
import numpy as np

from fathomer.core.arrays import Array
from fathomer.depth.two_eyes.alignment import Alignment
from fathomer.depth.two_eyes.maps import (
    interpolated,
    resized_mask,
    weighted_blur,
    without_islands,
)
from fathomer.depth.two_eyes.semi_global import SgbmSettings, semi_global, similarity, usable_in_both
from fathomer.depth.two_eyes.views import View, seen_from_left

# Disparities as shares of the width. Converging cameras give negative ones.
_WIDEST_RANGE = (-0.4, 0.6)
_USUAL_RANGE = (0.0, 0.25)  # for a pair in which the widest search finds nothing
_INSTRUMENT_ROOM = 0.15  # an instrument that is too thin for the widest search may be this far in front of the rest
_RANGE_PERCENTILES = (0.1, 99.95)  # the near end is the more generous, for the tip of an instrument
_FAR_SHARE = 0.3  # a patch with this much less disparity than the far end of the scene is suspect,
_LEAST_FAR_AREA = 0.02  # unless it covers this share of the frame
_RANGE_MARGIN = 6  # pixels
_ROW_ERROR_STEPS = 2
_COARSE = SgbmSettings(
    gain=40, block=5, slope_penalty=700, jump_penalty=3000, gradient_cap=63, least_correlation=0.5, least_area=80
)


@dataclass(frozen=True)
class Survey:
    """What the wide search found, at the working size and in its pixels."""

    disparity: Array  # with its gaps filled
    matched: Array
    shared: Array  # bool: within the right eye's picture too
    row_error: Array  # how much lower the right eye shows each point
    lowest: float
    highest: float


def survey(left: View, right: View) -> Survey:
    """Find the range of disparities, the row error, and the strip that only the left eye sees."""
    size = left.size
    left, right = left.halved(), right.halved()
    scale = size[0] / left.size[0]
    disparity, matched = _search(left, right, *_plausible_range(left, right))
    matched = _without_far_islands(disparity, matched)
    shared = _shared_pixels(right, disparity, matched)
    matched &= shared
    lowest, highest = np.percentile(disparity[matched], _RANGE_PERCENTILES) if matched.any() else (0, 0)

    trust = matched.astype(np.float32)
    disparity = interpolated(disparity, trust)
    row_error = np.zeros_like(disparity)
    for _ in range(_ROW_ERROR_STEPS):
        row_error += Alignment.of(left, right, disparity, row_error, trust).row_error_step()
    return Survey(
        disparity=cv2.resize(disparity * scale, size),
        matched=resized_mask(matched, size),
        shared=resized_mask(shared, size),
        row_error=cv2.resize(row_error * scale, size),
        lowest=float(lowest * scale - _RANGE_MARGIN),
        highest=float(highest * scale + _RANGE_MARGIN),
    )


def _search(left: View, right: View, lowest: float, highest: float) -> tuple[Array, Array]:
    disparity, unique = semi_global(left.contrast, right.contrast, lowest, highest, _COARSE)
    alike = similarity(left, right, disparity, 0.0) > _COARSE.least_correlation
    matched = unique & alike & usable_in_both(left, right, disparity)
    return disparity, without_islands(disparity, matched, _COARSE.least_area)


def _plausible_range(left: View, right: View) -> tuple[float, float]:
    """The disparities that are worth searching, from a search of them all at half the size."""
    width = left.size[0]
    left, right = left.halved(), right.halved()
    lowest, highest = np.multiply(_WIDEST_RANGE, left.size[0])
    disparity, matched = _search(left, right, lowest, highest)
    if not matched.any():
        return _USUAL_RANGE[0] * width, _USUAL_RANGE[1] * width
    far, middle, near = np.percentile(disparity[matched], (10, 50, 95)) * width / left.size[0]
    # Zero is infinitely far, unless the bulk of the scene shows that the cameras converge.
    return min(0.0, far - 2 * (middle - far)) - 2, near + _INSTRUMENT_ROOM * width


def _without_far_islands(disparity: Array, matched: Array) -> Array:
    """Drop small patches far behind the scene. Marks on the lenses and vignetting match there, near infinity."""
    if not matched.any():
        return matched
    far_end = np.percentile(disparity[matched], 10)
    plausible = disparity > far_end - _FAR_SHARE * abs(far_end) - 1
    return (matched & plausible) | without_islands(disparity, matched, round(_LEAST_FAR_AREA * matched.size))


def _shared_pixels(right: View, disparity: Array, matched: Array) -> Array:
    """Which pixels the right eye's picture holds too.

    A pixel that it lacks finds a false match at too low a disparity. So each is tried at the highest disparity of
    the matches to its right.
    """
    if not matched.any():
        return np.ones_like(matched)
    smooth = weighted_blur(disparity, matched.astype(np.float32), sigma=2)
    none = -float(matched.shape[1])
    reach = int(np.median(np.abs(disparity[matched]))) + 4
    highest = cv2.dilate(np.where(matched, smooth, none), np.ones((1, reach), np.uint8), anchor=(0, 0))
    return seen_from_left(right.usable, highest) | (highest == none)
