"""Images that are fans already: telling the fan from its surround, and turning it to look up."""

from dataclasses import replace

import cv2
import numpy as np

from fathomer.core.arrays import Array, size_of
from fathomer.sonar.recordings.fan import Fan, Point, Sector, polar_grid, turn_within, warp_fan
from fathomer.sonar.recordings.outline import LOSSY_NOISE, Outline, echoes, surround_level

_WHITE = 250
_RIM_PX = 2  # an outline is known this well, and compression or smoothing blurs the rim this far
_SQUARE_RAD = np.radians(3)  # a fan this close to an axis of its image is drawn along that axis
_CHECK_STRIDE = 3  # every third row and column shows whether an outline still fits
_BAND_PX = 8  # inside the rim, where a smaller fan would leave the surround
_MOST_SPILL = 0.002  # of the fan's area: more new echoes than this outside it mean a larger fan
_LEAST_BAND_SHARE = 0.8  # of the echoes that the band had at first


def without_surround(image: Array, lossy: bool = False) -> Array:
    """An image with no known outline, such as a patch, with zero for the outside and only for that.

    Black that touches the edge is outside, or white where much of the border is white. Lossy files blur the
    surround, so their rim is trimmed.

    >>> without_surround(np.array([[0, 9, 9], [9, 0, 9], [9, 9, 9]], np.uint8)).tolist()
    [[0, 9, 9], [9, 1, 9], [9, 9, 9]]
    """
    level = surround_level(image)
    surround = level if level is not None and level >= _WHITE else 0
    mask = echoes(image, surround, LOSSY_NOISE if lossy else 0)
    padded = cv2.copyMakeBorder(mask, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=0)
    cv2.floodFill(padded, None, seedPoint=(0, 0), newVal=1)
    inside = (padded[1:-1, 1:-1] != 1).view(np.uint8)
    if lossy:
        inside = _shrunk(inside, _RIM_PX)
    return np.maximum(image, 1) * inside


def _shrunk(mask: Array, margin_px: int) -> Array:
    return cv2.erode(mask, np.ones((2 * margin_px + 1,) * 2, np.uint8))


def _grown(mask: Array, margin_px: int) -> Array:
    return 1 - _shrunk(1 - mask, margin_px)


class Stencil:
    """An outline as masks, which cut the fan out of every frame that has that outline."""

    def __init__(self, outline: Outline, image: Array) -> None:
        """`image` is a frame that has the outline."""
        self.outline, self.size = outline, size_of(image)
        ranges, bearings = polar_grid(self.size, outline.apex_px)
        # The cosine of a pixel's angle from the middle beam needs no wrapping at 180 degrees.
        between_sides = np.cos(bearings - np.float32(outline.direction_rad)) >= np.cos(outline.opening_rad / 2)
        sector = (between_sides & (ranges <= outline.far_px)).view(np.uint8)
        from_near_edge = sector & (ranges >= outline.near_px)
        self._surely_inside = _shrunk(from_near_edge, _RIM_PX)
        if outline.surround == 0 and outline.noise == 0:  # then the image itself says which other pixels are outside
            self._maybe_inside = _grown(sector, _RIM_PX)
        else:
            self._maybe_inside = self._surely_inside
        self._beyond = _thinned(1 - _grown(self._maybe_inside, 2 * _RIM_PX))
        self._band = _thinned(self._surely_inside - _shrunk(self._surely_inside, _BAND_PX))
        first_spill, self._first_band = self._echoes_beyond_and_in_band(image)
        self._most_spill = first_spill + _MOST_SPILL * cv2.countNonZero(sector) / _CHECK_STRIDE**2

    def _echoes_beyond_and_in_band(self, image: Array) -> tuple[int, int]:
        found = echoes(_thinned(image), self.outline.surround, self.outline.noise)
        return cv2.countNonZero(found & self._beyond), cv2.countNonZero(found & self._band)

    def holds(self, image: Array) -> bool:
        """Whether a frame's echoes lie within this outline."""
        return size_of(image) == self.size and self._echoes_beyond_and_in_band(image)[0] <= self._most_spill

    def fits(self, image: Array) -> bool:
        """Whether a frame's echoes lie within this outline and also reach it."""
        if size_of(image) != self.size:
            return False
        spill, in_band = self._echoes_beyond_and_in_band(image)
        return spill <= self._most_spill and in_band >= _LEAST_BAND_SHARE * self._first_band

    def cut(self, image: Array) -> Array:
        """The frame with zero outside the fan, and only there."""
        return cv2.copyTo(cv2.max(image, self._surely_inside), self._maybe_inside)


def _thinned(image: Array) -> Array:
    return np.ascontiguousarray(image[::_CHECK_STRIDE, ::_CHECK_STRIDE])


def outlined_fan(image: Array, stencil: Stencil, apex_px: Point | None = None) -> Fan:
    """The fan in an image with a known outline, in pixels. A stated apex is believed over the outline's."""
    outline = stencil.outline
    direction_rad = _nearest_axis(outline.direction_rad)
    is_slanted = abs(outline.direction_rad - direction_rad) > _SQUARE_RAD
    if is_slanted and apex_px is None:
        direction_rad = outline.direction_rad
    fan = _upright_fan(stencil.cut(image), apex_px or outline.apex_px, direction_rad)
    further_px = fan.apex_px[1] - fan.from_given_px(*outline.apex_px)[1]
    middle_rad, half_rad = outline.direction_rad - direction_rad, outline.opening_rad / 2
    near_px, far_px = max(outline.near_px + further_px, 0.0), outline.far_px + further_px
    return replace(fan, sector=Sector(near_px, far_px, middle_rad - half_rad, middle_rad + half_rad))


def cropped_fan(image: Array, apex_px: Point | None = None, lossy: bool = False) -> Fan:
    """An image without an outline as a fan, in pixels. By default the sonar is in the middle of the bottom edge."""
    width, height = size_of(image)
    x, y = apex_px or ((width - 1) / 2, height - 1.0)
    # A crop of an upright fan may lie far to one side of the sonar, so a sonar that is low in the image looks up.
    is_low = y >= 0.75 * height
    towards_middle_rad = float(np.arctan2(width / 2 - x, y - height / 2))
    direction_rad = 0.0 if is_low else _nearest_axis(towards_middle_rad)
    return _upright_fan(without_surround(image, lossy), (x, y), direction_rad)


def _nearest_axis(direction_rad: float) -> float:
    return round(direction_rad / (np.pi / 2)) * np.pi / 2


def _upright_fan(image: Array, apex_px: Point, direction_rad: float) -> Fan:
    """A fan that is drawn in some direction, clockwise from up, turned to look up."""
    fan = Fan(image, apex_px, unit_per_px=1.0, unit="px")
    if direction_rad == 0:
        return fan
    cosine, sine = np.round([np.cos(direction_rad), np.sin(direction_rad)], 12)  # a quarter turn is then exact
    matrix, size = turn_within(np.array([[cosine, sine], [-sine, cosine]]), size_of(image))
    fan = replace(fan, from_given=matrix)
    return replace(fan, image=warp_fan(image, matrix[:2], size), apex_px=fan.from_given_px(*apex_px))
