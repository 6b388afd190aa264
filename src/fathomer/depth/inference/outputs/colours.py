"""The colour scale of previews."""

from collections.abc import Iterable

import cv2
import numpy as np

from fathomer.core.arrays import Array, size_of
from fathomer.depth.image_ops import OPENCV
from fathomer.depth.inference.result import UNCERTAIN_FACTOR, Prediction
from fathomer.reports.colour_maps import colourise

Range = tuple[float, float]

SCALE_SAMPLES = 4  # frames from all over the input, which decide its colour scale

_PERCENTILES = (2, 98)
_MARGIN = 0.1  # of the range, on either side
_NARROWEST = 0.05  # of the highest value, so that the noise on a flat wall does not fill the scale
_SAMPLING_STEP = 8
_GUESS_SHARE = 0.2  # a value that is uncertain by more than this share of itself
_GUESS_STEP = 3
_DIMMED = 0.3


def known_values(values: Array) -> Array:
    """An even sample of a map, without its NaNs."""
    sample = values[::_SAMPLING_STEP, ::_SAMPLING_STEP]
    return sample[np.isfinite(sample)]


def trusted_values(result: Prediction) -> Array:
    """A sample of a frame's values, without the uncertain ones, which can be metres off."""
    values, uncertainty = known_values(result.values), known_values(result.uncertainty)
    if values.size == 0:
        return values
    return values[uncertainty <= UNCERTAIN_FACTOR * np.median(uncertainty)]


def range_of(samples: Iterable[Array]) -> Range:
    """A scale that holds nearly all of each sample's values.

    >>> range_of([np.array([50.0] * 9), np.array([70.0] * 9)])
    (48.0, 72.0)
    """
    ends = [np.percentile(values, _PERCENTILES) for values in samples if values.size]
    if not ends:
        return 0.0, 1.0
    low, high = float(np.min(ends)), float(np.max(ends))
    margin = max(_MARGIN * (high - low), _NARROWEST * abs(high) / 2, 1e-3)
    return (max(low - margin, 0.0) if low >= 0 else low - margin), high + margin


def preview(result: Prediction, colour_range: Range | None = None) -> Array:
    """A prediction in colour above its scale bar, and dimmed where it is only a guess.

    By default the scale suits this frame alone.
    """
    values = result.values
    low, high = colour_range or range_of([trusted_values(result)])
    picture = colourise(values, low, high, result.unit, near_is_low=result.depth is not None)
    guesses = _guesses(values, result.uncertainty)
    if guesses.any():
        coloured, mask = picture[: len(values)], OPENCV.repeat(guesses, size_of(values))
        cv2.copyTo(cv2.convertScaleAbs(coloured, alpha=_DIMMED), mask.view(np.uint8), dst=coloured)
    return picture


def _guesses(values: Array, uncertainty: Array) -> Array:
    """At reduced size, the pixels that are very uncertain, both for their value and beside the rest of the frame."""
    known = known_values(uncertainty)
    least = UNCERTAIN_FACTOR * np.median(known) if known.size else 0
    reduced = np.s_[::_GUESS_STEP, ::_GUESS_STEP]
    return uncertainty[reduced] > np.maximum(_GUESS_SHARE * np.abs(values[reduced]), least)
