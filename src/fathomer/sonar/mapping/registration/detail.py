"""The detail that registration compares: what is left of a frame without its smooth shading and its straight lines."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from fathomer.core.arrays import Array
from fathomer.io.images import gradients
from fathomer.sonar.mapping.registration.raster import Raster
from fathomer.sonar.patches import blur

_FINE_PX, _COARSE_PX = 0.6, 3.5  # the band that is kept
_DIRECTION_PX = 9.0  # over which a line's direction is measured
_ALONG_LINE_PX = (-20, -15, -10, -5, 5, 10, 15, 20)
_POWER_PX = 6.0
_POWER_FLOOR = 5.0  # times the mean power; only echoes stronger than that are turned down
_LEAST_POWER = 1e-5  # about that of rounding to grey levels, so that a blank frame stays blank
_SMALL_OVERLAP = 0.03  # added to every overlap, so that a sliver cannot score by chance


@dataclass(frozen=True)
class Detail(Raster):
    """A frame's detail at one resolution."""

    values: Array  # of mean power 1 inside the fan, and zero outside

    @classmethod
    def of(cls, scene: Array, raster: Raster) -> "Detail":
        """From a float image that is zero outside the fan."""
        inside, local_mean = raster.inside, raster.local_mean
        smooth = local_mean(scene, _FINE_PX)
        band = smooth - local_mean(smooth, _COARSE_PX)
        values = (band - _mean_along_lines(band, inside)) * inside
        area = float(inside.sum()) + 1
        power = local_mean(values * values, _POWER_PX)
        mean_power = float(power.sum()) / area
        if mean_power < _LEAST_POWER:
            return cls(inside, raster.from_axes, np.zeros_like(values))
        values /= np.sqrt(power + _POWER_FLOOR * mean_power)
        values /= np.sqrt(float(np.square(values).sum()) / area)
        return cls(inside, raster.from_axes, values)

    @cached_property
    def area_px(self) -> float:
        """Of the fan."""
        return float(self.inside.sum())

    @cached_property
    def power(self) -> Array:
        """The local mean of the squared values."""
        return blur(self.values * self.values, _POWER_PX)

    @cached_property
    def slopes(self) -> tuple[Array, Array]:
        """The gradients of the values."""
        return gradients(self.values)

    @cached_property
    def roughness(self) -> float:
        """The mean squared difference between neighbouring values, summed over both axes."""
        right = cv2.norm(self.values[:, 1:], self.values[:, :-1], cv2.NORM_L2SQR)
        down = cv2.norm(self.values[1:], self.values[:-1], cv2.NORM_L2SQR)
        return (right + down) / (self.area_px + 1)


def grain_area_px(a: Detail, b: Detail) -> float:
    """The area over which the product of two frames' values is one random draw, if their grains are Gaussian."""
    return 4 * np.pi / (a.roughness + b.roughness + 1e-6)


def chance_deviation(a: Detail, b: Detail, shared_power: Array | float) -> Array:
    """The standard deviation of the sum of A times B if they are unrelated, from the sum of their powers' product."""
    small_overlap_px = _SMALL_OVERLAP * (a.area_px * b.area_px) ** 0.5 + 1
    return np.sqrt(grain_area_px(a, b) * (shared_power + small_overlap_px))


def _mean_along_lines(band: Array, inside: Array) -> Array:
    """The mean of each pixel's neighbours in the direction in which the image changes least.

    A wall, a stripe, a ring or the edge of a shadow still fits itself when slid along, so it is no evidence of a
    place. Its ends, gaps and bumps are, and they stay when this mean is taken away.
    """
    right, down = (slope * inside for slope in gradients(cv2.GaussianBlur(band, (0, 0), 1.0)))
    twice_across = cv2.phase(blur(right * right - down * down, _DIRECTION_PX), blur(2 * right * down, _DIRECTION_PX))
    along_x, along_y = -np.sin(twice_across / 2), np.cos(twice_across / 2)
    rows, columns = np.indices(band.shape, np.float32)
    total = np.zeros_like(band)
    count = np.full_like(band, 0.1)
    for step in _ALONG_LINE_PX:
        x, y = columns + step * along_x, rows + step * along_y
        total += cv2.remap(band, x, y, cv2.INTER_LINEAR)
        count += cv2.remap(inside, x, y, cv2.INTER_LINEAR)
    return total / count
