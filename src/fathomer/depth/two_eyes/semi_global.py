"""OpenCV's semi-global matching, and the checks on its matches that every pass makes."""

from dataclasses import dataclass

import cv2
import numpy as np

from fathomer.core.arrays import Array
from fathomer.depth.two_eyes.maps import (
    SUBPIXELS,
    correlation,
)
from fathomer.depth.two_eyes.views import View, seen_from_left

_CORRELATION_SIGMA = 2.0  # pixels
_SEARCH_STEP = 16  # OpenCV searches this many disparities at a time


@dataclass(frozen=True)
class SgbmSettings:
    """The settings of one pass."""

    gain: float  # from the map to grey levels
    block: int
    slope_penalty: int  # SGBM's P1
    jump_penalty: int  # SGBM's P2
    gradient_cap: int
    least_correlation: float  # two patches of noise reach about 0.3 at their best disparity
    least_area: int  # pixels; a smaller island of disparity is taken for a false match


def semi_global(
    left: Array, right: Array, lowest: float, highest: float, settings: SgbmSettings
) -> tuple[Array, Array]:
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


def similarity(left: View, right: View, disparity: Array, row_error: Array | float) -> Array:
    """The correlation of the two eyes around each match."""
    return correlation(left.contrast, seen_from_left(right.contrast, disparity, row_error), _CORRELATION_SIGMA)


def usable_in_both(left: View, right: View, disparity: Array) -> Array:
    """Which matches have both ends inside the scope's picture."""
    return left.usable & seen_from_left(right.usable, disparity)
