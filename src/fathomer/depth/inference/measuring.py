"""Lengths and areas on a depth map, each with its uncertainty. `ruler.js` does the same on the page.

A figure is cut into pieces, segments or quadrilaterals, whose corners lie on the surface. Their sizes are summed.

The depths of nearby pixels err together, so a long figure does not average its errors away. The uncertainty comes
from moving every corner by its own standard deviation, all in one direction, and by part of it as a tilt. A figure
that follows the surface is also doubted by what the finest relief adds to it, and by every piece that bridges an edge.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fathomer.core.arrays import Array, size_of
from fathomer.core.errors import InputError
from fathomer.depth.geometry.cameras import Pinhole

Pixel = tuple[float, float]
"""x and y."""

EDGE_SLOPE = 6.0  # depth over sideways distance; anything steeper is the gap behind an edge, not a surface
TILT_SHARE = 0.5  # of each end's deviation; the rest is common to both, as comparison with CT surfaces shows
COARSE_FACTOR = 4  # the finest relief is what pieces this many times as long leave out
_PIECES_ACROSS = 100  # of the picture's width; shorter pieces would follow noise
_SHORTEST_PIECE_PX = 3.0


class Measurement(NamedTuple):
    """In millimetres or square millimetres. Both are NaN if the figure touches a place without depth."""

    value: float
    uncertainty: float  # one standard deviation


@dataclass(frozen=True)
class Surface:
    """What a camera sees, in millimetres."""

    depth: Array
    uncertainty: Array
    camera: Pinhole

    @property
    def piece_px(self) -> float:
        """The longest side of a piece."""
        return max(self.depth.shape[1] / _PIECES_ACROSS, _SHORTEST_PIECE_PX)

    def point(self, pixel: Pixel) -> Array:
        """X, Y and Z in the camera's frame."""
        rays, depths, _ = self._sample(self._checked([pixel], fewest=1))
        return rays[0] * depths[0]

    def distance(self, a: Pixel, b: Pixel) -> Measurement:
        """In a straight line."""
        return self._measure(self._checked([a, b], fewest=2)[None])

    def length(self, path: Sequence[Pixel]) -> Measurement:
        """Along the surface, under a line that is drawn through these pixels."""
        corners = self._checked(path, fewest=2)
        return self._follow(_segments(corners, self.piece_px), _segments(corners, COARSE_FACTOR * self.piece_px))

    def area(self, polygon: Sequence[Pixel]) -> Measurement:
        """Of the surface inside a polygon."""
        corners = self._checked(polygon, fewest=3)
        return self._follow(
            _quadrilaterals(corners, self.piece_px), _quadrilaterals(corners, COARSE_FACTOR * self.piece_px)
        )

    def _checked(self, pixels: Sequence[Pixel], fewest: int) -> Array:
        corners = np.asarray(pixels, float)
        if corners.ndim != 2 or corners.shape[1] != 2 or len(corners) < fewest:
            raise InputError(f"the pixels {pixels}", f"this needs {fewest} or more", "Give each as (x, y)")
        width, height = size_of(self.depth)
        for x, y in corners:
            if not (-0.5 <= x < width - 0.5 and -0.5 <= y < height - 0.5):
                raise InputError(f"pixel ({x:g}, {y:g})", f"it is outside the {width}x{height} picture", "Give (x, y)")
        return corners

    def _sample(self, pixels: Array) -> tuple[Array, Array, Array]:
        """The rays through pixels, and the depth and uncertainty of the nearest ones, shaped to multiply the rays."""
        rays = self.camera.rays(pixels.reshape(-1, 2)).reshape(*pixels.shape[:-1], 3)
        nearest = np.floor(pixels + 0.5).astype(int)
        columns, rows = nearest[..., :1], nearest[..., 1:]
        return rays, self.depth[rows, columns].astype(float), self.uncertainty[rows, columns].astype(float)

    def _measure(self, pieces: Array) -> Measurement:
        """From N x corners x 2 pixels."""
        rays, depths, deviations = self._sample(pieces)
        value = _sizes(rays * depths).sum()

        def change(pattern: Array | float) -> float:
            """By how much the figure changes when each depth errs by `pattern` times its deviation, either way."""
            moved = [_sizes(rays * (depths + sign * pattern * deviations)).sum() for sign in (1, -1)]
            return float(np.sqrt(np.mean(np.square(moved - value))))

        shift = change(1.0)
        tilt = max(change(TILT_SHARE * _ramp(positions)) for positions in (pieces[..., :1], pieces[..., 1:]))
        either = np.sqrt((shift**2 + tilt**2) / 2)
        return Measurement(float(value), float(np.maximum(shift, either)))

    def _follow(self, pieces: Array, coarse_pieces: Array) -> Measurement:
        if len(pieces) == 0:
            return Measurement(0.0, 0.0)
        value, from_depth = self._measure(pieces)
        from_relief = np.nan_to_num(value - self._measure(coarse_pieces).value)
        rays, depths, _ = self._sample(pieces)
        sizes, face_on = _sizes(rays * depths), _sizes(rays * depths.mean(axis=1, keepdims=True))
        from_edges = sizes[sizes > EDGE_SLOPE * face_on].sum()
        return Measurement(value, float(np.linalg.norm([from_depth, from_relief, from_edges])))


def _sizes(corners: Array) -> Array:
    """The lengths of N x 2 x 3 segments, or the areas of N x 4 x 3 quadrilaterals."""
    if corners.shape[1] == 2:
        return np.linalg.norm(corners[:, 1] - corners[:, 0], axis=1)
    return np.linalg.norm(np.cross(corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1]), axis=1) / 2


def _ramp(positions: Array) -> Array:
    """From -1 at the lowest position to 1 at the highest."""
    return 2 * (positions - positions.min()) / max(np.ptp(positions), 1e-9) - 1


def _divided(start: Array | float, end: Array | float, length_px: float, piece_px: float) -> Array:
    """Evenly spaced values from `start` to `end`, which cut that length into pieces."""
    return np.linspace(start, end, int(np.ceil(length_px / piece_px)) + 1)


def _segments(path: Array, piece_px: float) -> Array:
    """N x 2 x 2 pixels along a path."""
    segments: list[tuple[Array, Array]] = []
    for start, end in pairwise(path):
        segments += pairwise(_divided(start, end, float(np.linalg.norm(end - start)), piece_px))
    return np.array(segments)


def _quadrilaterals(polygon: Array, piece_px: float) -> Array:
    """N x 4 x 2 pixels that tile a polygon exactly, whether it is convex or not."""
    quadrilaterals = []
    for left, right in _trapezoids(polygon, piece_px):
        width_px = float((right - left)[:, 0].max())
        for before, after in pairwise(_divided(left, right, width_px, piece_px)):
            quadrilaterals.append([before[0], after[0], after[1], before[1]])
    return np.array(quadrilaterals)


def _trapezoids(polygon: Array, piece_px: float) -> Iterator[tuple[Array, Array]]:
    """A polygon cut into level strips: each part's left and right side, as the pixels of its top and bottom end."""
    edges = list(zip(polygon, np.roll(polygon, -1, axis=0), strict=True))
    for upper, lower in pairwise(np.unique(polygon[:, 1])):
        crossing = [(a, b) for a, b in edges if min(a[1], b[1]) <= upper and max(a[1], b[1]) >= lower]
        for top, bottom in pairwise(_divided(upper, lower, lower - upper, piece_px)):
            sides = [np.array([_at_row(a, b, top), _at_row(a, b, bottom)]) for a, b in crossing]
            sides.sort(key=lambda side: side[:, 0].sum())
            yield from zip(sides[::2], sides[1::2], strict=True)


def _at_row(a: Array, b: Array, y: float) -> Array:
    """Where the line through two pixels crosses a row."""
    return a + (b - a) * (y - a[1]) / (b[1] - a[1])
