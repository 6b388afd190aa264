"""Depth and disparity in colour, with a scale bar."""

from functools import lru_cache

import cv2
import numpy as np

from fathomer.core.arrays import Array
from fathomer.reports.pictures import BACKGROUND, draw_text

# Levels 1 to 255 run from cold to warm, and level 0, which is black, is for unknown values.
_COLDEST, _WARMEST = 1, 255
_COLOURS = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[:, None], cv2.COLORMAP_TURBO)[..., ::-1].copy()
_COLOURS[0] = 0
_WIDTH_AT_FULL_TEXT_PX = 900
_TEXT_SCALES = 0.35, 1.2  # the smallest and the largest
_NARROW_PX = 300  # a picture up to this wide has room for three labels, and a wider one for five


def colourise(values: Array, low: float, high: float, unit: str, near_is_low: bool = False) -> Array:
    """An RGB picture of a map on a fixed scale, above its scale bar. Near is warm, and unknown values are black."""
    cold, warm = (high, low) if near_is_low else (low, high)
    gain = (_WARMEST - _COLDEST) / (warm - cold)
    # This is gain x values + offset in one pass, which matters at video rate.
    levels = cv2.addWeighted(values, gain, values, 0, _COLDEST - cold * gain, dtype=cv2.CV_32F)
    np.clip(levels, _COLDEST, _WARMEST, out=levels)
    cv2.patchNaNs(levels, 0)
    height, width = values.shape
    bar = _scale_bar(width, low, high, unit, near_is_low)
    picture = np.empty((height + len(bar), width, 3), np.uint8)
    cv2.applyColorMap(cv2.convertScaleAbs(levels), _COLOURS, picture[:height])
    picture[height:] = bar
    return picture


@lru_cache(maxsize=4)
def _scale_bar(width: int, low: float, high: float, unit: str, near_is_low: bool) -> Array:
    """A ramp of the colours from `low` to `high` in its upper half, and labels in its lower."""
    scale = float(np.clip(width / _WIDTH_AT_FULL_TEXT_PX, *_TEXT_SCALES))
    margin, half_height = round(10 * scale) + 2, round(26 * scale + 4)
    bar = np.full((2 * half_height, width, 3), BACKGROUND, np.uint8)
    length = max(width - 2 * margin, 0)
    ramp = np.linspace(_COLDEST, _WARMEST, length).astype(np.uint8)
    bar[4 : half_height - 2, margin : margin + length] = _COLOURS[ramp[::-1] if near_is_low else ramp, 0]
    baseline = len(bar) - round(8 * scale) - 1
    decimals = 0 if high - low >= 20 else 1
    for share in np.linspace(0, 1, 5 if width > _NARROW_PX else 3):
        label = f"{low + share * (high - low):.{decimals}f} {unit}"
        draw_text(bar, label, round(margin + share * length), baseline, scale, align=share)
    return bar
