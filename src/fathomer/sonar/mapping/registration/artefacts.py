"""Removing from one frame what is fixed to the sensor: a viewer's lines and text, beam stripes and range rings."""

import math
from functools import lru_cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fathomer.core.arrays import Array, Size, size_of
from fathomer.sonar.patches import band_pass, blur
from fathomer.sonar.recordings.fan import polar_grid

_STROKE_WINDOW_PX = 5  # a median of this side erases strokes up to two pixels wide
_GRAIN_WINDOW_PX = 31
_STROKE_CONTRAST = 4.0  # times the mean grain nearby
_LEAST_STROKE_LEVELS = 16
_LINE_SHARE = 0.08  # of the image's height; the echoes of piles can be as thin as a drawn line, but are shorter
_LETTER_STROKE_PX = 7  # thicker than any
_LETTER_SHARE = 0.5  # of the lines' contrast; smoothed letters are fainter
_FILL_WINDOW_PX = 11
_STROKE_LENGTH_PX = 9  # speckle has single pixels that stand out as much, but no rows of them

_MARK_BAND_PX = (0.6, 2.0)
_MARK_POWER = 3.0  # times the median
_MARK_ROUNDS = 2  # a heavy grid raises the median itself, so that its text stands out only once it is left out
_MARK_MARGIN_PX = 5
_CLIPPED_LEVEL = 235  # a pixel of a shrunk image that is this bright holds clipped ones

_LOGARITHMS = np.log(np.r_[np.nan, 1:256]).astype(np.float32)  # of each grey level; zero is outside the fan
_BEAMS_PER_PX = 0.6  # along the farthest arc; a sonar's beams are wider than its range cells
_RING_SAMPLES = 128
_RANGE_CELLS, _CELL_SAMPLES = 48, 3
_STRIPE_CELLS = 36  # a stripe keeps its strength over this many of them, and hardly anything in a scene does
_STRIPE_STEP_CELLS = 12


def without_drawing(image: Array) -> Array:
    """A fan without the thin lines and letters that a viewer drew on it. One that has none is returned as it is."""
    third = image.shape[1] // 3
    middle = image[:, third : image.shape[1] - third]  # which every grid crosses
    if not _has_lines(_strokes(middle)):
        return image
    # Smoothed lines have a faint fringe, so the pixels beside a stroke are filled in too.
    strokes = _strokes(image)
    drawn = cv2.dilate(strokes | _letters(image, strokes), np.ones((3, 3), np.uint8)) * (image > 0)
    clear = (image > 0).view(np.uint8) - drawn
    window = (_FILL_WINDOW_PX, _FILL_WINDOW_PX)
    sums = cv2.boxFilter(image * clear, cv2.CV_16U, window, normalize=False)
    counts = cv2.boxFilter(clear, cv2.CV_16U, window, normalize=False)
    # Deep inside a word nothing is clear, and zero would say that the fan has a hole.
    fill = cv2.divide(sums, counts, dtype=cv2.CV_8U)
    fill[counts == 0] = round(cv2.mean(image, clear)[0]) or 1
    return cv2.copyTo(fill, drawn, image.copy())


def _strokes(image: Array) -> Array:
    """1 on thin rows of pixels that are much lighter or darker than their surroundings, and else 0."""
    contrast = cv2.absdiff(image, cv2.medianBlur(image, _STROKE_WINDOW_PX))
    grain = cv2.blur(contrast, (_GRAIN_WINDOW_PX, _GRAIN_WINDOW_PX))
    limit = cv2.convertScaleAbs(grain, alpha=_STROKE_CONTRAST, beta=_LEAST_STROKE_LEVELS)
    thin = (contrast > limit).view(np.uint8)
    neighbours = cv2.boxFilter(thin, -1, (_STROKE_LENGTH_PX, _STROKE_LENGTH_PX), normalize=False)
    return thin * (neighbours >= _STROKE_LENGTH_PX - 1)


def _letters(image: Array, strokes: Array) -> Array:
    """1 on what is as light as the drawn lines and not much thicker. Letters are too dense to stand out as strokes."""
    rise = cv2.morphologyEx(image, cv2.MORPH_TOPHAT, np.ones((_LETTER_STROKE_PX, _LETTER_STROKE_PX), np.uint8))
    line_rise = np.median(rise[strokes > 0])
    usual_rise = cv2.mean(rise, image)[0]
    return (rise > max(_LETTER_SHARE * line_rise, _STROKE_CONTRAST * usual_rise)).view(np.uint8)


def _has_lines(strokes: Array) -> bool:
    """Whether long strokes add up to half the image's height."""
    least_px = len(strokes) / 2
    if cv2.countNonZero(strokes) < least_px:
        return False
    boxes = cv2.connectedComponentsWithStats(strokes)[2][1:]
    lengths = np.hypot(boxes[:, cv2.CC_STAT_WIDTH], boxes[:, cv2.CC_STAT_HEIGHT])
    return bool(lengths[lengths > _LINE_SHARE * len(strokes)].sum() >= least_px)


def conspicuous(image: Array) -> Array:
    """1 on and around whatever stands out sharply from a fan's usual grain, be it an echo or a mark, and else 0."""
    power = blur(np.square(band_pass(image, *_MARK_BAND_PX)), _MARK_BAND_PX[1])
    marks = np.zeros_like(image)
    for _ in range(_MARK_ROUNDS):
        plain = power[(image > 0) & (marks == 0)]
        if len(plain):
            # Where the echo is clipped the gain had no effect, so taking it out has drawn stripes there.
            stands_out = (power > _MARK_POWER * np.median(plain)) | (image >= _CLIPPED_LEVEL)
            marks = cv2.dilate(stands_out.view(np.uint8), np.ones((_MARK_MARGIN_PX, _MARK_MARGIN_PX)))
    return marks


class _PolarMaps:
    """Maps for `cv2.remap` between an image and ranges x beams about its apex."""

    def __init__(self, size: Size, apex_px: tuple[float, float], bounds: tuple[int, int, int, int]) -> None:
        """The bounds are the nearest and farthest range in pixels, and the outermost bearings in degrees."""
        near, far, port, starboard = bounds[0], bounds[1], np.radians(bounds[2]), np.radians(bounds[3])
        beams = max(2, round(_BEAMS_PER_PX * far * (starboard - port)))
        self.size = (beams, far - near)

        def sampling(columns: int, rows: int) -> tuple[Array, Array]:
            ranges = near + (np.arange(rows)[:, None] + 0.5) / rows * (far - near)
            bearings = port + (np.arange(columns) + 0.5) / columns * (starboard - port)
            x, y = apex_px[0] + ranges * np.sin(bearings), apex_px[1] - ranges * np.cos(bearings)
            return x.astype(np.float32), y.astype(np.float32)

        # Rings are narrow in range and stripes in bearing, so each is sampled finely along one axis only.
        self.for_rings = sampling(_RING_SAMPLES, far - near)
        self.for_stripes = sampling(beams, _RANGE_CELLS * _CELL_SAMPLES)
        ranges, bearings = polar_grid(size, apex_px)
        self.back = (
            ((bearings - port) / (starboard - port) * beams - 0.5).astype(np.float32),
            (ranges - near - 0.5).astype(np.float32),
        )


_polar_maps = lru_cache(maxsize=4)(_PolarMaps)


def _polar_bounds(inside: Array, apex_px: tuple[float, float]) -> tuple[int, int, int, int]:
    ranges, bearings = polar_grid(size_of(inside), apex_px)
    near, far, _, _ = cv2.minMaxLoc(ranges, inside)
    port, starboard, _, _ = cv2.minMaxLoc(bearings, inside)
    return math.floor(near), math.floor(far) + 2, math.floor(np.degrees(port)), math.floor(np.degrees(starboard)) + 1


def _median(values: Array) -> Array:
    """Along the last axis, of the values that are not NaN; NaN if there are none. Far faster than `np.nanmedian`."""
    ordered = np.sort(values, axis=-1)  # NaN sorts last
    middle = np.count_nonzero(np.isfinite(ordered), axis=-1, keepdims=True) // 2
    return np.take_along_axis(ordered, middle, axis=-1)[..., 0]


def _rings(polar: Array) -> Array:
    """Each range's median, as a column. A range at the rim, which has no samples, gets that of its neighbours."""
    medians = _median(polar)
    known = np.flatnonzero(np.isfinite(medians))
    if len(known):
        medians[:] = np.interp(np.arange(len(medians)), known, medians[known])
    return medians[:, None]


def _stripes(polar: Array) -> Array:
    """Each beam's median along each of several overlapping stretches of range."""
    cells = polar.reshape(_RANGE_CELLS, _CELL_SAMPLES, -1).mean(axis=1)
    margin = (_STRIPE_CELLS - _STRIPE_STEP_CELLS) // 2
    cells = np.pad(cells, ((margin, margin), (0, 0)), constant_values=np.nan)
    return np.nan_to_num(_median(sliding_window_view(cells, _STRIPE_CELLS, axis=0)[::_STRIPE_STEP_CELLS]))


def _gain(image: Array, apex_px: tuple[float, float]) -> Array:
    """The grey level that plain bed has at each pixel: the gain of its range times that of its beam."""
    maps = _polar_maps(size_of(image), apex_px, _polar_bounds(image, apex_px))
    logarithm = cv2.LUT(image, _LOGARITHMS)

    def polar(places: tuple[Array, Array]) -> Array:
        return cv2.remap(logarithm, *places, cv2.INTER_LINEAR, borderValue=np.nan)

    rings = _rings(polar(maps.for_rings))
    beams = polar(maps.for_stripes)
    stripes = _stripes(beams - cv2.resize(rings, (1, len(beams))))
    gain = cv2.resize(np.exp(stripes), maps.size)
    gain *= np.exp(rings)
    return cv2.remap(gain, *maps.back, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def without_beam_pattern(image: Array, apex_px: tuple[float, float]) -> Array:
    """The logarithm of a fan over the gain of each range and of each beam. It is zero outside the fan.

    The fan's mean level is added to both first, so that noise in dark water is not magnified.
    """
    mean_level = cv2.mean(image, image)[0]
    ratio = image + np.float32(mean_level + 1)
    ratio /= _gain(image, apex_px) + (mean_level + 1)
    return cv2.copyTo(cv2.patchNaNs(np.log(ratio, out=ratio), 0), image)
