"""The pixels of a mosaic, and drawing frames on them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from fathomer.core.arrays import Array, Size, size_of
from fathomer.sonar.mapping.rigid import moved, rigid

_LONGEST_SIDE_PX = 30_000  # OpenCV warps images of up to 32,767 pixels a side


def corners(size: Size) -> Array:
    """The corners of an image, as 4 x 2."""
    return np.array([(0, 0), (size[0], 0), size, (0, size[1])], float) - 0.5


@dataclass(frozen=True)
class Window:
    """The part of a grid that one frame covers."""

    rows: slice
    columns: slice
    from_frame: Array  # 3 x 3, from the frame's pixels to the window's

    @property
    def frame_px_per_px(self) -> float:
        """How many of the frame's pixels span one of the window's."""
        return float(1 / np.hypot(*self.from_frame[:2, 0]))

    def for_copy(self, copy_from_frame: Array) -> "Window":
        """The same window for a resized or turned copy of the frame."""
        return Window(self.rows, self.columns, self.from_frame @ np.linalg.inv(copy_from_frame))

    def of(self, image: Array) -> Array:
        """A view of this part of an image on the grid."""
        return image[self.rows, self.columns]

    def drawn(self, values: Array) -> Array:
        """Values that lie on the frame's pixels, on the window's."""
        size = self.columns.stop - self.columns.start, self.rows.stop - self.rows.start
        return cv2.warpAffine(values, self.from_frame[:2], size)

    def drawn_fan(self, image: Array) -> Array:
        """A fan with its rim kept clean. For a coarser grid it is smoothed, so that no small thing is missed."""
        inside = cv2.compare(image, 0, cv2.CMP_GT)
        side = int(self.frame_px_per_px + 0.25) | 1
        if side > 1:
            image, inside = cv2.blur(image, (side, side)), cv2.blur(inside, (side, side))
        return self.drawn(image) * (self.drawn(inside) == 255)


@dataclass(frozen=True)
class Grid:
    """Square pixels with north, or +y, up."""

    size: Size
    unit_per_px: float
    corner: tuple[float, float]  # the x and y of the middle of the top left pixel

    @classmethod
    def around(cls, points: Array, unit_per_px: float, most_pixels: float) -> Self:
        """The grid that holds N x 2 points, with coarser pixels than wanted if it would be too large."""
        extent = np.ptp(points, axis=0)
        unit_per_px = max(unit_per_px, np.sqrt(extent.prod() / most_pixels), extent.max() / _LONGEST_SIDE_PX)
        width, height = np.ceil(extent / unit_per_px).astype(int).tolist()
        left, top = points[:, 0].min() + unit_per_px / 2, points[:, 1].max() - unit_per_px / 2
        return cls((max(width, 1), max(height, 1)), float(unit_per_px), (float(left), float(top)))

    @classmethod
    def around_frames(cls, placements: Sequence[tuple[Array, Size]], most_pixels: float) -> Self:
        """The grid for frames, each given by its matrix from pixels to the map and its size."""
        points = np.concatenate([moved(to_map, corners(size)) for to_map, size in placements])
        finest = min(np.hypot(*to_map[:2, 0]) for to_map, _ in placements)
        return cls.around(points, finest, most_pixels)

    @property
    def to_map(self) -> Array:
        """The 3 x 3 matrix from pixels to the map."""
        return np.array([[self.unit_per_px, 0, self.corner[0]], [0, -self.unit_per_px, self.corner[1]], [0, 0, 1]])

    def coarser(self, factor: int) -> "Grid":
        """The same area in larger pixels."""
        width, height = (math.ceil(side / factor) for side in self.size)
        inset = (factor - 1) / 2 * self.unit_per_px
        return Grid((width, height), factor * self.unit_per_px, (self.corner[0] + inset, self.corner[1] - inset))

    def zeros(self, dtype: type) -> Array:
        """An empty image on this grid."""
        return np.zeros(self.size[::-1], dtype)

    def window(self, image: Array, to_map: Array) -> Window:
        """Where a frame lies, given its matrix from pixels to the map."""
        to_grid = np.linalg.inv(self.to_map) @ to_map
        outline = moved(to_grid, corners(size_of(image)))
        left, top = np.clip(np.floor(outline.min(axis=0)), 0, np.subtract(self.size, 1)).astype(int)
        right, bottom = np.clip(np.ceil(outline.max(axis=0)) + 1, 1, self.size).astype(int)
        return Window(slice(top, bottom), slice(left, right), rigid(0, -left, -top) @ to_grid)


class WeightedMean:
    """The mean of values that are drawn on a grid."""

    def __init__(self, grid: Grid) -> None:
        self._total, self._weight = grid.zeros(np.float32), grid.zeros(np.float32)

    def add(self, window: Window, values: Array, weights: Array) -> None:
        """Add values that lie on a window's pixels."""
        window.of(self._total)[:] += weights * values
        window.of(self._weight)[:] += weights

    def within(self, window: Window) -> Array:
        """The mean on a window's pixels; zero where there is none."""
        return window.of(self._total) / np.maximum(window.of(self._weight), np.finfo(np.float32).tiny)

    def as_image(self) -> Array:
        """The whole mean in 8 bits; zero where there is none."""
        return cv2.divide(self._total, self._weight, dtype=cv2.CV_8U) * (self._weight > 0)
