"""Bringing images of any bit depth to 8 bits, on one scale for a whole source."""

from collections.abc import Iterable, Sequence

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.io.frames import spread

SCALE_SAMPLES = 12  # frames from all over a source, which decide its scale

_INTEGER_WHITES = (255.0, 1023.0, 4095.0, 65535.0)  # 8, 10, 12 and 16 bits
# Floats from 0 to 1 overshoot after resampling or a gain, and a picture from 0 to 255 that stays below this is black.
_UNIT_FLOAT_PEAK = 2.0
_OUTLIER_SHARE = 0.001  # of a frame's pixels, and at least one, may be hot: they are clipped, and decide nothing
_FEWEST_FOR_OUTLIERS = 16  # pixels
_MOST_UNDERSHOOT, _MOST_NEGATIVE_SHARE = 0.1, 0.02  # of white, and of the pixels
_DIMMEST_GREY = 0.5 / 255  # of floats from 0 to 1; anything below rounds to black
_RESCALE = "Scale its values to run from 0 for black to 1 for white"


def white_level(samples: Iterable[Array]) -> float:
    """The value that stands for white in some frames of a source: the top of the smallest usual range that holds them.

    >>> frame = np.full((10, 10), 500, np.uint16)
    >>> frame[0, 0] = 1024
    >>> white_level([frame])
    1023.0
    """
    whites, peak = [], 0.0
    for pixels in samples:
        whites.append(_own_white(pixels))
        if pixels.dtype.kind in "if":
            _require_brightness(pixels, whites[-1])
        peak = max(peak, float(np.fmax.reduce(pixels, axis=None, initial=0)) if pixels.dtype.kind == "f" else np.inf)
    if 0 < peak < _DIMMEST_GREY:
        raise InputError("the image", f"its values reach only {peak:.2g}, which would be black", _RESCALE)
    return max(whites, default=255.0)


def _require_brightness(pixels: Array, white: float) -> None:
    """Resampling leaves a few values a little below zero. Many that are far below it are no brightness."""
    if np.count_nonzero(pixels < -_MOST_UNDERSHOOT * white) > _MOST_NEGATIVE_SHARE * pixels.size:
        cause = "many of its values are negative, as in decibels or after normalising for a network"
        raise InputError("the image", cause, _RESCALE)


def _own_white(pixels: Array) -> float:
    if pixels.dtype == np.uint8:
        return 255.0
    if pixels.dtype == np.bool_:
        return 1.0
    outliers = int(np.ceil(_OUTLIER_SHARE * pixels.size)) if pixels.size >= _FEWEST_FOR_OUTLIERS else 0
    finite = np.isfinite(pixels)

    def fits_under(top: float) -> bool:
        return bool(np.count_nonzero((pixels > top) & finite) <= outliers)

    if pixels.dtype.kind == "f" and fits_under(_UNIT_FLOAT_PEAK):
        return 1.0
    for white in _INTEGER_WHITES:
        if fits_under(white):
            return white
    return float(np.sort(pixels[finite])[-1 - outliers])


def to_uint8(pixels: Array, white: float | None = None) -> Array:
    """Scale so that `white` becomes 255. By default the pixels are a source by themselves, and give their own."""
    if pixels.dtype == np.uint8:
        return pixels
    values = np.nan_to_num(pixels.astype(np.float32), copy=False, posinf=0, neginf=0)
    values *= 255 / (white or white_level([pixels]))
    return np.rint(values.clip(0, 255, out=values), out=values).astype(np.uint8)


class LiveScale:
    """The scale of frames that arrive one at a time. The first fixes it, unless a later one proves it too small."""

    def __init__(self) -> None:
        self.white: float | None = None

    def look_ahead(self, frames: Sequence[object]) -> None:
        """Fix the scale from a sample of the arrays that are to come."""
        samples = [frames[index] for index in spread(range(len(frames)), SCALE_SAMPLES)]
        arrays = [sample for sample in samples if isinstance(sample, np.ndarray) and sample.dtype.kind in "buif"]
        deep = [array for array in arrays if array.dtype != np.uint8]
        if deep:
            self.white = white_level(deep)

    def to_uint8(self, pixels: Array) -> Array:
        """The next frame in 8 bits."""
        if pixels.dtype == np.uint8:
            return pixels
        needed = white_level([pixels])
        if self.white is not None and needed > self.white:
            log.warning(
                "A frame is brighter than the first ones suggested, so white is now %g and no longer %g. "
                "Pass uint8 frames to set the scale yourself.",
                needed,
                self.white,
            )
        self.white = max(needed, self.white or 0.0)
        return to_uint8(pixels, self.white)
