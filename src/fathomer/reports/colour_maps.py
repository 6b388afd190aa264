"""Depth and disparity in colour, with a scale bar."""

import cv2
import numpy as np

from fathomer.core.arrays import Array
from fathomer.reports.pictures import BACKGROUND, draw_text

# Near is warm. Entry 0 is for unknown values.
_COLOURS = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[:, None], cv2.COLORMAP_TURBO)[..., ::-1].copy()
_COLOURS[0] = 0


def colourise(values: Array, low: float, high: float, unit: str, near_is_low: bool = False) -> Array:
    """An RGB picture of a map on a fixed scale, above its scale bar. Unknown values are black."""
    start, end = (high, low) if near_is_low else (low, high)
    gain = 254 / (end - start)
    levels = cv2.addWeighted(values, gain, values, 0, 1 - start * gain, dtype=cv2.CV_32F)
    np.clip(levels, 1, 255, out=levels)
    cv2.patchNaNs(levels, 0)
    width = values.shape[1]
    scale = min(max(width / 900, 0.35), 1.2)
    margin, height = round(10 * scale) + 2, 2 * round(26 * scale + 4)
    ramp = np.linspace(*((255, 1) if near_is_low else (1, 255)), max(width - 2 * margin, 1)).astype(np.uint8)
    picture = np.empty((len(values) + height, width, 3), np.uint8)
    cv2.applyColorMap(cv2.convertScaleAbs(levels), _COLOURS, picture[: len(values)])
    bar = picture[len(values) :]
    bar[:] = BACKGROUND
    bar[4 : height // 2 - 2, margin : margin + len(ramp)] = _COLOURS[ramp, 0][: max(width - margin, 0)]
    for share in np.linspace(0, 1, 5 if width > 300 else 3):
        value = low + share * (high - low)
        label = f"{value:.0f}" if high - low >= 20 else f"{value:.1f}"
        draw_text(
            bar, f"{label} {unit}", round(margin + share * len(ramp)), height - round(8 * scale) - 1, scale, share
        )
    return picture
