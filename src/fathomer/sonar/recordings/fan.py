"""The Cartesian frame on which all sonar work is done. Bearings are positive to starboard, which is right in it."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple

import cv2
import numpy as np

from fathomer.core.arrays import Array, Size, size_of

Point = tuple[float, float]
Unit = Literal["m", "bin", "px"]
Plane = Literal["slant", "ground"]


class Sector(NamedTuple):
    """The ranges and bearings that a fan covers, about its apex."""

    near_px: float
    far_px: float
    port_rad: float  # negative
    starboard_rad: float


class FanShape(NamedTuple):
    """Where a fan's pixels are, without them."""

    size: Size
    apex_px: Point
    unit_per_px: float


class Fix(NamedTuple):
    """Where the vehicle's navigation put the sonar for one frame. What it did not measure is None."""

    time_s: float | None = None
    frame: int | None = None
    east_m: float | None = None
    north_m: float | None = None
    latitude_deg: float | None = None
    longitude_deg: float | None = None
    heading_deg: float | None = None  # clockwise from north


@dataclass(frozen=True)
class Fan:
    """A Cartesian frame with the sonar looking up. It is zero outside the fan, and only there.

    All fans of a recording have one `unit`. Unless `scale_known`, `unit_per_px` assumes that the sonar's range
    setting has not changed since the first frame, so it gives no metres that can be trusted.

    >>> fan = Fan(np.ones((100, 201), np.uint8), apex_px=(100, 99), unit_per_px=0.5, unit="m")
    >>> fan.position(120, 39)
    (10.0, 30.0)
    """

    image: Array
    apex_px: Point  # where the sonar is, which may be beyond the image
    unit_per_px: float
    unit: Unit
    plane: Plane = "slant"
    time_s: float | None = None
    scale_known: bool = True  # metres were stated for this very frame; never so in other units
    sector: Sector | None = None  # None for an image that shows no fan's outline
    fix: Fix | None = None
    # From the pixels of a Cartesian image that was drawn in another direction to those of `image`.
    from_given: Array = field(default_factory=lambda: np.eye(3))

    def __post_init__(self) -> None:
        if self.unit != "m":
            object.__setattr__(self, "scale_known", False)

    @property
    def shape(self) -> FanShape:
        """Its size, apex and scale."""
        return FanShape(size_of(self.image), self.apex_px, self.unit_per_px)

    def position(self, x: float, y: float) -> Point:
        """A pixel's offset from the sonar, to starboard and ahead, in `unit`."""
        return (x - self.apex_px[0]) * self.unit_per_px, (self.apex_px[1] - y) * self.unit_per_px

    def from_given_px(self, x: float, y: float) -> Point:
        """Where a pixel of the user's own Cartesian image lies in `image`."""
        moved = self.from_given @ (x, y, 1)
        return float(moved[0]), float(moved[1])

    def to_given_px(self, x: float, y: float) -> Point:
        """Where a pixel of `image` lies in the user's own Cartesian image."""
        moved = np.linalg.solve(self.from_given, (x, y, 1))
        return float(moved[0]), float(moved[1])

    def upright(self, patch: Array) -> Array:
        """A patch that was cut from the user's own image, turned as that image was."""
        if np.array_equal(self.from_given, np.eye(3)):
            return patch
        matrix, size = turn_within(self.from_given[:2, :2], size_of(patch))
        return warp_fan(patch, matrix[:2], size)

    def polar_grid(self) -> tuple[Array, Array]:
        """Every pixel's range in pixels and bearing in radians, as read-only H x W arrays."""
        return polar_grid(size_of(self.image), self.apex_px)


@lru_cache(maxsize=4)
def polar_grid(size: Size, apex_px: Point) -> tuple[Array, Array]:
    """The range in pixels and the bearing in radians of each pixel in an image of this size, from this apex."""
    starboard = np.arange(size[0], dtype=np.float32) - np.float32(apex_px[0])
    ahead = np.float32(apex_px[1]) - np.arange(size[1], dtype=np.float32)[:, None]
    ranges, bearings = np.sqrt(starboard**2 + ahead**2), np.arctan2(starboard, ahead)
    ranges.flags.writeable = bearings.flags.writeable = False
    return ranges, bearings


def turn_within(rotation: Array, size: Size) -> tuple[Array, Size]:
    """The 3 x 3 matrix that turns an image of this size by a 2 x 2 rotation, and the size that then holds it all."""
    corners = np.array([(0, 0), (1, 0), (0, 1), (1, 1)]) * np.subtract(size, 1) @ rotation.T
    matrix = np.eye(3)
    matrix[:2] = np.column_stack([rotation, -corners.min(axis=0)])
    width, height = np.ceil(np.ptp(corners, axis=0)).astype(int) + 1
    return matrix, (int(width), int(height))


def warp_fan(image: Array, matrix: Array, size: Size) -> Array:
    """A fan's image under a 2 x 3 matrix, without blending the outside into the rim."""
    coverage = cv2.warpAffine(np.sign(image) * np.uint8(255), matrix, size)
    return cv2.copyTo(np.maximum(cv2.warpAffine(image, matrix, size), 1), (coverage == 255).view(np.uint8))
