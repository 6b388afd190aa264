"""Semi-global matching in two passes: a wide search at half size, then a narrow one with the rows corrected."""

from dataclasses import dataclass

import cv2
import numpy as np

from fathomer.core.arrays import Array
from fathomer.depth.two_eyes.alignment import Alignment
from fathomer.depth.two_eyes.maps import (
    SUBPIXELS,
    correlation,
    interpolated,
    resized_mask,
    weighted_blur,
    without_islands,
)
from fathomer.depth.two_eyes.views import View, seen_from_left

# Disparities as shares of the width. Converging cameras give negative ones.
_WIDEST_RANGE = (-0.4, 0.6)
_USUAL_RANGE = (0.0, 0.25)  # for a pair in which the widest search finds nothing
_INSTRUMENT_ROOM = 0.15  # an instrument that is too thin for the widest search may be this far in front of the rest
_RANGE_PERCENTILES = (0.1, 99.95)  # the near end is the more generous, for the tip of an instrument
_FAR_SHARE = 0.3  # a patch with this much less disparity than the far end of the scene is suspect,
_LEAST_FAR_AREA = 0.02  # unless it covers this share of the frame
_RANGE_MARGIN = 6  # pixels
_LEAST_SURVEYED = 0.05  # of the picture; dark organs give 0.3
_ROW_ERROR_STEPS = 2
_CORRELATION_SIGMA = 2.0  # pixels
_CLEAR_CORRELATION = 0.6
_LEAST_FAINT_AREA = 120  # pixels; noise in dark tissue makes smaller patches, but no clear ones
_SEARCH_STEP = 16  # OpenCV searches this many disparities at a time


@dataclass(frozen=True)
class _Pass:
    """The settings of one pass."""

    gain: float  # from the map to grey levels
    block: int
    slope_penalty: int  # SGBM's P1
    jump_penalty: int  # SGBM's P2
    gradient_cap: int
    least_correlation: float  # two patches of noise reach about 0.3 at their best disparity
    least_area: int  # pixels; a smaller island of disparity is taken for a false match


_COARSE = _Pass(
    gain=40, block=5, slope_penalty=700, jump_penalty=3000, gradient_cap=63, least_correlation=0.5, least_area=80
)
_FINE = _Pass(
    gain=127, block=3, slope_penalty=170, jump_penalty=500, gradient_cap=31, least_correlation=0.3, least_area=40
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
    disparity, matched = _search(left, right, *_plausible_range(left, right), _COARSE)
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


def search_closely(left: View, right: View, found: Survey) -> tuple[Array, Array]:
    """The disparity at the working size, and which pixels have one that can be believed."""
    levelled = seen_from_left(right.without_shading(), 0.0, found.row_error)
    disparity, unique = _semi_global(left.without_shading(), levelled, found.lowest, found.highest, _FINE)
    # Texture that is too faint to confirm a match at this size may have confirmed it at half the size.
    as_surveyed = found.matched & (np.abs(disparity - found.disparity) < 1.5)
    similarity = _similarity(left, right, disparity, found.row_error)
    alike = similarity > _FINE.least_correlation
    matched = unique & (alike | as_surveyed) & found.shared & _usable_in_both(left, right, disparity)
    if found.matched.sum() < _LEAST_SURVEYED * left.usable.sum():
        matched &= as_surveyed  # the range is then a guess, and within a narrow range any texture finds a likeness
    clear = without_islands(disparity, matched & (similarity > _CLEAR_CORRELATION), _FINE.least_area)
    return disparity, clear | without_islands(disparity, matched, _LEAST_FAINT_AREA)


def _search(left: View, right: View, lowest: float, highest: float, settings: _Pass) -> tuple[Array, Array]:
    disparity, unique = _semi_global(left.contrast, right.contrast, lowest, highest, settings)
    alike = _similarity(left, right, disparity, 0.0) > settings.least_correlation
    matched = unique & alike & _usable_in_both(left, right, disparity)
    return disparity, without_islands(disparity, matched, settings.least_area)


def _plausible_range(left: View, right: View) -> tuple[float, float]:
    """The disparities that are worth searching, from a search of them all at half the size."""
    width = left.size[0]
    left, right = left.halved(), right.halved()
    lowest, highest = np.multiply(_WIDEST_RANGE, left.size[0])
    disparity, matched = _search(left, right, lowest, highest, _COARSE)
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


def _semi_global(left: Array, right: Array, lowest: float, highest: float, settings: _Pass) -> tuple[Array, Array]:
    """OpenCV's SGBM on two maps that are centred on zero: the disparity, and where it is unique in both eyes."""
    count = max(1, int(np.ceil((highest - lowest + 1) / _SEARCH_STEP))) * _SEARCH_STEP
    first = int(np.floor(lowest))
    before, after = max(first + count, 0), max(-first, 0)  # OpenCV leaves this many columns unmatched

    def padded(values: Array) -> Array:
        levels = cv2.addWeighted(values, settings.gain, values, 0, 128, dtype=cv2.CV_8U)
        return cv2.copyMakeBorder(levels, 0, 0, before, after, cv2.BORDER_CONSTANT, value=128)

    matcher = cv2.StereoSGBM_create(
        minDisparity=first,
        numDisparities=count,
        blockSize=settings.block,
        P1=settings.slope_penalty,
        P2=settings.jump_penalty,
        disp12MaxDiff=1,
        preFilterCap=settings.gradient_cap,
        uniquenessRatio=10,
        mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY,
    )
    sixteenths = matcher.compute(padded(left), padded(right))[:, before : before + left.shape[1]]
    disparity = sixteenths.astype(np.float32) / SUBPIXELS
    return disparity, disparity >= first


def _similarity(left: View, right: View, disparity: Array, row_error: Array | float) -> Array:
    return correlation(left.contrast, seen_from_left(right.contrast, disparity, row_error), _CORRELATION_SIGMA)


def _usable_in_both(left: View, right: View, disparity: Array) -> Array:
    return left.usable & seen_from_left(right.usable, disparity)
