"""Evening out what the sonar itself adds to its frames: beam stripes, the glow near it, a viewer's grid.

A place in the fan counts as too bright when it is brighter, frame after frame, than the same ground is on the map. A
wall that the sonar follows, or the scene under a sonar that hovers, agrees with the map, and so is left alone.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from fathomer.core.arrays import Array, size_of
from fathomer.sonar.mapping.blending.blender import View
from fathomer.sonar.mapping.blending.grid import Grid, WeightedMean
from fathomer.sonar.mapping.rigid import pulled_back

_MAP_PIXELS = 1_000_000
_ROUNDS = 2  # the first map still holds some of the pattern, which hides that much of it
_DARK = np.float32(8)  # grey levels added to both sides of a ratio, so that noise in the dark makes no gain
_CLUTTER = 2.0  # an echo of up to this many times the usual level is dimmed in full, and one of twice that not at all


@dataclass(frozen=True)
class FlatField:
    """The pattern of one shape of fan."""

    excess: Array  # the share of each pixel's brightness that is the sonar's own
    ceiling: Array  # the brightness up to which that share is removed

    @classmethod
    def learn(cls, views: Sequence[View]) -> Self:
        """From overlapping frames of like shape, taken from different places."""
        grid = Grid.around_frames([(view.to_map, size_of(view.image)) for view in views], _MAP_PIXELS)
        size = size_of(views[0].image)
        ceiling = _CLUTTER * _median_image([cv2.resize(view.image, size) for view in views])
        field = cls(np.zeros_like(ceiling), ceiling)
        for _ in range(_ROUNDS):
            ground = _mean_on(grid, map(field.removed_from, views))
            shares = [cv2.resize(_share_of_ground(view, grid, ground), size) for view in views]
            field = cls(1 - _median_image(shares) / 255, ceiling)
        return field

    def removed_from(self, view: View) -> View:
        """A frame without the pattern."""
        size = size_of(view.image)
        excess, ceiling = cv2.resize(self.excess, size), cv2.resize(self.ceiling, size)
        clutter = np.minimum(view.image, 2 * ceiling - view.image).clip(min=0)
        cleaned = cv2.convertScaleAbs(view.image - excess * clutter)
        return replace(view, image=np.maximum(cleaned, np.sign(view.image)), clutter=self.excess)


def _mean_on(grid: Grid, views: Iterable[View]) -> Array:
    mean = WeightedMean(grid)
    for view in views:
        window = grid.window(view.image, view.to_map)
        pixels = window.drawn_fan(view.image)
        mean.add(window, pixels, np.sign(pixels))
    return mean.as_image()


def _share_of_ground(view: View, grid: Grid, ground: Array) -> Array:
    """How much of each pixel's brightness the map explains, from 0 to 255."""
    expected = pulled_back(ground, np.linalg.inv(grid.to_map) @ view.to_map, view.image)
    return cv2.convertScaleAbs((expected + _DARK) / (view.image + _DARK), alpha=255)


def _median_image(images: list[Array]) -> Array:
    """Of uint8 images, found one bit at a time, which is ten times as fast as sorting each pixel's values.

    >>> _median_image([np.uint8([[level, 7]]) for level in (200, 3, 90)]).tolist()
    [[90.0, 7.0]]
    """
    stack, median = np.stack(images), np.zeros_like(images[0])
    for bit in reversed(range(8)):
        below = (stack < median + (1 << bit)).sum(axis=0, dtype=np.uint8)
        median += (below <= len(images) // 2) * np.uint8(1 << bit)
    return median.astype(np.float32)
