"""Removing beam stripes and range rings from one frame, by the median of each beam and of each range."""

import math
from functools import lru_cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fathomer.core.arrays import Array, Size, size_of
from fathomer.sonar.recordings.fan import Point, Sector, polar_grid

_LOGARITHMS = np.log(np.r_[np.nan, 1:256]).astype(np.float32)  # of each grey level; zero is outside the fan
_BEAMS_PER_PX = 0.6  # along the farthest arc; a sonar's beams are wider than its range cells
_RING_SAMPLES = 128  # along each ring
_RANGE_CELLS, _CELL_SAMPLES = 48, 3  # along each beam
_STRIPE_CELLS = 36  # a stripe keeps its strength over this many cells, and hardly anything in a scene does
_STRIPE_STEP_CELLS = 12


class _PolarMaps:
    """Maps for `cv2.remap` between an image and ranges x beams about its apex."""

    def __init__(self, size: Size, apex_px: Point, sector: Sector) -> None:
        near, far, port, starboard = sector
        rows = round(far - near)
        beams = max(2, round(_BEAMS_PER_PX * far * (starboard - port)))
        self.size = (beams, rows)

        def sampling(columns: int, rows: int) -> tuple[Array, Array]:
            ranges = near + (np.arange(rows)[:, None] + 0.5) / rows * (far - near)
            bearings = port + (np.arange(columns) + 0.5) / columns * (starboard - port)
            x, y = apex_px[0] + ranges * np.sin(bearings), apex_px[1] - ranges * np.cos(bearings)
            return x.astype(np.float32), y.astype(np.float32)

        # Rings are narrow in range and stripes in bearing, so each is sampled finely along one axis only.
        self.for_rings = sampling(_RING_SAMPLES, rows)
        self.for_stripes = sampling(beams, _RANGE_CELLS * _CELL_SAMPLES)
        ranges, bearings = polar_grid(size, apex_px)
        self.back = (
            ((bearings - port) / (starboard - port) * beams - 0.5).astype(np.float32),
            (ranges - near - 0.5).astype(np.float32),
        )


_polar_maps = lru_cache(maxsize=4)(_PolarMaps)


def _covering_sector(inside: Array, apex_px: Point) -> Sector:
    """In whole pixels and degrees, so that a recording's frames share their maps."""
    ranges, bearings = polar_grid(size_of(inside), apex_px)
    near, far, _, _ = cv2.minMaxLoc(ranges, inside)
    port, starboard, _, _ = cv2.minMaxLoc(bearings, inside)
    port_deg, starboard_deg = math.floor(math.degrees(port)), math.floor(math.degrees(starboard)) + 1
    return Sector(math.floor(near), math.floor(far) + 2, math.radians(port_deg), math.radians(starboard_deg))


def _median_of_known(values: Array) -> Array:
    """Along the last axis, of the values that are not NaN; NaN if there are none. Far faster than `np.nanmedian`."""
    ordered = np.sort(values, axis=-1)  # NaN sorts last
    middle = np.count_nonzero(np.isfinite(ordered), axis=-1, keepdims=True) // 2
    return np.take_along_axis(ordered, middle, axis=-1)[..., 0]


def _rings(polar: Array) -> Array:
    """Each range's median, as a column. A range at the rim, which has no samples, gets that of its neighbours."""
    medians = _median_of_known(polar)
    known = np.flatnonzero(np.isfinite(medians))
    if len(known):
        medians[:] = np.interp(np.arange(len(medians)), known, medians[known])
    return medians[:, None]


def _stripes(polar: Array) -> Array:
    """Each beam's median along each of several overlapping stretches of range."""
    cells = polar.reshape(_RANGE_CELLS, _CELL_SAMPLES, -1).mean(axis=1)
    margin = (_STRIPE_CELLS - _STRIPE_STEP_CELLS) // 2
    cells = np.pad(cells, ((margin, margin), (0, 0)), constant_values=np.nan)
    return np.nan_to_num(_median_of_known(sliding_window_view(cells, _STRIPE_CELLS, axis=0)[::_STRIPE_STEP_CELLS]))


def _gain(image: Array, apex_px: Point) -> Array:
    """The grey level that plain bed has at each pixel: the gain of its range times that of its beam."""
    maps = _polar_maps(size_of(image), apex_px, _covering_sector(image, apex_px))
    logarithm = cv2.LUT(image, _LOGARITHMS)

    def polar(places: tuple[Array, Array]) -> Array:
        return cv2.remap(logarithm, *places, cv2.INTER_LINEAR, borderValue=np.nan)

    rings = _rings(polar(maps.for_rings))
    beams = polar(maps.for_stripes)
    stripes = _stripes(beams - cv2.resize(rings, (1, len(beams))))
    gain = cv2.resize(np.exp(stripes), maps.size)
    gain *= np.exp(rings)
    return cv2.remap(gain, *maps.back, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def without_beam_pattern(image: Array, apex_px: Point) -> Array:
    """The logarithm of a fan over the gain of each range and of each beam. It is zero outside the fan.

    The fan's mean level is added to both first, so that noise in dark water is not magnified.
    """
    mean_level = cv2.mean(image, image)[0]
    ratio = image + np.float32(mean_level + 1)
    ratio /= _gain(image, apex_px) + (mean_level + 1)
    return cv2.copyTo(cv2.patchNaNs(np.log(ratio, out=ratio), 0), image)
