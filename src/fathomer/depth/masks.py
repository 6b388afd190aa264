"""Where a frame shows no scene: outside the scope's picture, and under marks that a recorder burned in.

These rules are also traced into exports (see `image_ops`), so they choose by multiplying with masks, never with `if`.
"""

from functools import cache

import numpy as np

from fathomer.core.arrays import Array, size_of
from fathomer.depth.image_ops import OPENCV, Image, ImageOps, Map

_THUMBNAIL = (160, 128)  # the picture's outline is found at this size, and its pixels are called cells here
_BORDER_LIMIT = 11  # a sensor's unlit border is about grey level 9
_VIDEO_BLACK_LIMIT = 20  # video of limited range stores black as 16
_FLAT_DEVIATION = 2.0  # the cells of a border differ by less than this, and those of a shadow by more
_THINNEST_RADIUS = 4  # cells; text, reflections and noise in the border are thinner than a square of this radius
_SHADOW_RADIUS = 8  # cells; a dark gap narrower than a square of this radius is a shadow or an instrument
_OUTLINE_RADIUS = 3  # cells; this close to the outline, each pixel is judged by itself
_HIGHLIGHT_RADIUS = 3  # cells; a smaller bright spot says nothing about the level of the tissue around it
_CLEAR_CONTRAST = 15  # grey levels by which a border is darker than the picture beside it
_NOISY_BORDER_LIMIT = 28  # single pixels of a noisy border reach this
_THIN_BORDER_LIMIT = 16  # for the frame's outermost cells, where a border may be too thin for the thumbnail
_ANY_LEVEL = 255  # the limit of cells that are outside however bright they are
_SHARP_CONTRAST = 70  # grey levels between neighbours; tissue seldom has as many


def outside_picture(image: Image, ops: ImageOps = OPENCV) -> Map:
    """Which pixels of an RGB frame lie outside the scope's picture. Dark places within the picture do not.

    >>> frame = np.full((128, 160, 3), 120, np.uint8)
    >>> frame[:, :20] = frame[60:70, 80:90] = 9
    >>> np.flatnonzero(outside_picture(frame).any(axis=0)).tolist() == list(range(20))
    True
    """
    width, height = _THUMBNAIL
    thumbnail = ops.shrink(ops.interpolate(image, (2 * width, 2 * height)), _THUMBNAIL)  # enough to average noise
    inside = _picture_cells(thumbnail, ops)
    far_outside = ~ops.dilate(inside, _OUTLINE_RADIUS)
    on_outline = ops.dilate(~inside, _OUTLINE_RADIUS) & ~far_outside
    outermost = ops.constant(_outermost_cells()) & ~on_outline & ~far_outside
    # A pixel is outside if it is darker than its cell's limit.
    limit = _outline_limit(thumbnail, ops)
    limits = far_outside * _ANY_LEVEL + on_outline * limit + outermost * limit.clip(0, _THIN_BORDER_LIMIT)
    limits = ops.repeat(limits, ops.size(image))
    return (ops.grey(image) < limits) | (limits == _ANY_LEVEL)


def _picture_cells(thumbnail: Image, ops: ImageOps) -> Map:
    """The broad lit areas, with the shadows between and within them."""
    brightness = ops.as_float(ops.brightest_channel(ops.blur(thumbnail)))
    lit = ops.pad(brightness > _border_level(brightness, ops), _SHADOW_RADIUS)
    broad = ops.dilate(_erode(lit, _THINNEST_RADIUS, ops), _THINNEST_RADIUS)
    closed = _erode(ops.dilate(broad, _SHADOW_RADIUS), _SHADOW_RADIUS, ops)
    closed = closed[..., _SHADOW_RADIUS:-_SHADOW_RADIUS, _SHADOW_RADIUS:-_SHADOW_RADIUS]
    ones = ops.as_float(closed)
    enclosed = _lies_between(ones, axis=-1) & _lies_between(ones, axis=-2)
    return closed | enclosed


def _outline_limit(thumbnail: Image, ops: ImageOps) -> Map:
    """The grey level that parts picture from border near each cell. It is low beside dim tissue, which is kept."""
    without_highlights = 255 - ops.dilate(255 - ops.grey(thumbnail), _HIGHLIGHT_RADIUS)
    picture_level = ops.as_float(ops.dilate(without_highlights, 2 * _OUTLINE_RADIUS + _HIGHLIGHT_RADIUS))
    return (picture_level - _CLEAR_CONTRAST).clip(0, _NOISY_BORDER_LIMIT)


def _erode(mask: Map, radius: int, ops: ImageOps) -> Map:
    return ~ops.dilate(~mask, radius)


def _border_level(brightness: Map, ops: ImageOps) -> Map:
    """The brightness above which a cell is not border. It is raised where the dark cells are all of one level."""
    dark = ops.as_float(brightness < _VIDEO_BLACK_LIMIT)
    count = _total(dark).clip(1, None)
    mean = _total(brightness * dark) / count
    variance = _total((brightness - mean) ** 2 * dark) / count
    is_flat = variance < _FLAT_DEVIATION**2
    return (is_flat * (mean + 1)).clip(_BORDER_LIMIT, _VIDEO_BLACK_LIMIT)


def _total(values: Map) -> Map:
    """Each frame's sum, shaped to be combined with its map."""
    return values.sum((-2, -1))[..., None, None]


def _lies_between(mask: Map, axis: int) -> Map:
    """Which cells have part of a mask of ones on both sides, along each row (axis -1) or each column (axis -2)."""
    counted = mask.cumsum(axis)
    total = counted[..., -1:] if axis == -1 else counted[..., -1:, :]
    return (counted > 0) & (counted < total)


@cache
def _outermost_cells() -> Array:
    width, height = _THUMBNAIL
    cells = np.ones((height, width), bool)
    cells[1:-1, 1:-1] = False
    return cells


def sharp_edges(image: Image, ops: ImageOps = OPENCV) -> Map:
    """Which pixels of an RGB image lie on an edge as sharp as lettering has."""
    grey = ops.grey(image)
    brightest, darkest = ops.dilate(grey, 1), 255 - ops.dilate(255 - grey, 1)
    return brightest - darkest > _SHARP_CONTRAST


def under_overlay(image: Image, place: Array, least_sharp_share: float, ops: ImageOps = OPENCV) -> Map:
    """The pixels of an overlay's `place`, a mask of any size, if the frame carries marks there; otherwise none.

    It does if more than `least_sharp_share` of the place is sharp edges. The marks need not be the same ones.
    """
    region = ops.constant(place > 0)
    sharp = sharp_edges(ops.shrink(image, size_of(place)), ops)
    sharp_share = _total(ops.as_float(sharp & region)) / float(np.count_nonzero(place))
    return ops.repeat(region & (sharp_share > least_sharp_share), ops.size(image))
