"""Removing from one frame what is fixed to the sensor: a viewer's lines and text, beam stripes and range rings."""

from functools import lru_cache

import cv2
import numpy as np

from fathomer.core.arrays import Array, Size, size_of

_STROKE_WINDOW_PX = 5  # a median of this side erases strokes up to two pixels wide
_GRAIN_WINDOW_PX = 31
_STROKE_CONTRAST = 3.5  # times the mean grain nearby
_LEAST_STROKE_LEVELS = 8
_FILL_WINDOW_PX = 9
_STROKE_LENGTH_PX = 9  # speckle has single pixels that stand out as much, but no rows of them

_DARK_LEVELS = 4  # added before the logarithm, so that rounding in dark water is not magnified
_BEAMS_PER_PX = 0.6  # along the farthest arc; a sonar's beams are wider than its range cells
_RANGE_CELLS = 48
_STRIPE_CELLS = 18  # a stripe keeps its strength over this many of them, and hardly anything in a scene does
_STRIPE_STEP_CELLS = 6


def without_drawing(image: Array) -> Array:
    """A fan without the thin lines and letters that a viewer drew on it."""
    median = cv2.medianBlur(image, _STROKE_WINDOW_PX)
    contrast = cv2.absdiff(image, median)
    grain = cv2.blur(contrast, (_GRAIN_WINDOW_PX, _GRAIN_WINDOW_PX))
    limit = cv2.convertScaleAbs(grain, alpha=_STROKE_CONTRAST, beta=_LEAST_STROKE_LEVELS)
    thin = (contrast > limit).view(np.uint8)
    neighbours = cv2.boxFilter(thin, -1, (_STROKE_LENGTH_PX, _STROKE_LENGTH_PX), normalize=False)
    strokes = thin * (neighbours >= _STROKE_LENGTH_PX - 1)
    # Smoothed lines have a faint fringe, and the median is raised where lines cross, so neither is kept.
    drawn = cv2.dilate(strokes, np.ones((3, 3), np.uint8)) * (image > 0)
    clear = (image > 0).view(np.uint8) - drawn
    window = (_FILL_WINDOW_PX, _FILL_WINDOW_PX)
    sums = cv2.boxFilter(image * clear, cv2.CV_16U, window, normalize=False)
    counts = cv2.boxFilter(clear, cv2.CV_16U, window, normalize=False)
    return cv2.copyTo(cv2.divide(sums, counts, dtype=cv2.CV_8U), drawn, image.copy())


@lru_cache(maxsize=8)
def _polar_maps(size: Size, apex_px: tuple[float, float]) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    """Maps for `cv2.remap` from an image to ranges x beams about the apex, and back."""
    rows, columns = np.indices(size[::-1], np.float32)
    right, ahead = columns - np.float32(apex_px[0]), np.float32(apex_px[1]) - rows
    ranges, bearings = np.hypot(right, ahead), np.arctan2(right, ahead).clip(-np.pi / 2, np.pi / 2)
    # Whatever the field of view, the middle of the far edge is the farthest that a fan reaches.
    near, far = float(ranges.min()), float(ranges.max())
    port, starboard = float(bearings.min()), float(bearings.max())
    beam_rad = 1 / (_BEAMS_PER_PX * max(far, 1))
    polar_ranges = np.arange(near, far + 1, dtype=np.float32)[:, None]
    polar_bearings = np.arange(port, starboard + beam_rad, beam_rad, dtype=np.float32)
    to_polar = (
        np.float32(apex_px[0]) + polar_ranges * np.sin(polar_bearings),
        np.float32(apex_px[1]) - polar_ranges * np.cos(polar_bearings),
    )
    return to_polar, (((bearings - port) / beam_rad).astype(np.float32), (ranges - near).astype(np.float32))


def _median(values: Array) -> Array:
    """Along the last axis, of the values that are not NaN; zero if there are none. Far faster than `np.nanmedian`."""
    ordered = np.sort(values, axis=-1)  # NaN sorts last
    middle = np.isfinite(values).sum(axis=-1, keepdims=True) // 2
    return np.nan_to_num(np.take_along_axis(ordered, middle, axis=-1)[..., 0])


def _stripes(polar: Array) -> Array:
    """Each beam's median along a sliding stretch of range."""
    seen = np.isfinite(polar)
    size = (polar.shape[1], _RANGE_CELLS)
    sums = cv2.resize(np.where(seen, polar, 0), size, interpolation=cv2.INTER_AREA)
    shares = cv2.resize(seen.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    cells = sums / np.where(shares > 0.5, shares, np.nan)
    margin = (_STRIPE_CELLS - _STRIPE_STEP_CELLS) // 2
    cells = np.pad(cells, ((margin, margin), (0, 0)), constant_values=np.nan)
    stretches = np.lib.stride_tricks.sliding_window_view(cells, _STRIPE_CELLS, axis=0)[::_STRIPE_STEP_CELLS]
    return cv2.resize(_median(stretches), size_of(polar))


def without_beam_pattern(image: Array, inside: Array, apex_px: tuple[float, float]) -> Array:
    """The logarithm of a fan, less the gain of each range and of each beam; zero where it is not `inside`."""
    to_polar, from_polar = _polar_maps(size_of(image), apex_px)
    logarithm = np.log(image.astype(np.float32) + _DARK_LEVELS)
    polar = cv2.remap(np.where(inside, logarithm, np.nan), *to_polar, cv2.INTER_LINEAR, borderValue=np.nan)
    rings = _median(polar)[:, None]
    gain = rings + _stripes(polar - rings)
    return (logarithm - cv2.remap(gain, *from_polar, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)) * inside
