"""Images that know where they lie in their sonar's axes, and sums over their blocks."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from fathomer.core.arrays import Array, size_of
from fathomer.sonar.mapping.motion import Motion
from fathomer.sonar.mapping.rigid import pulled_back, scaling
from fathomer.sonar.patches import mean_inside
from fathomer.sonar.recordings.fan import Fan, polar_grid

_RINGING_SHARE = 0.4  # of the range


@dataclass(frozen=True)
class Raster:
    """A grid of pixels over a fan."""

    inside: Array  # float32: 1 in the fan, clear of its rim, and 0 elsewhere
    from_axes: Array  # 3 x 3, from (forward, starboard) in the frame's unit to pixels

    @property
    def unit_per_px(self) -> float:
        """The side of a pixel."""
        return float(1 / self.from_axes[0, 1])

    @property
    def sonar_px(self) -> Array:
        """Where the sonar is."""
        return self.from_axes[:2, 2]

    @property
    def farthest_px(self) -> float:
        """The range of the image's far edge."""
        return max(abs(float(self.sonar_px[1])), 1.0)

    @property
    def far_field(self) -> Array:
        """True beyond the range within which the sonar and its vehicle may ring."""
        ranges_px, _ = polar_grid(size_of(self.inside), (self.sonar_px[0], self.sonar_px[1]))
        return ranges_px > _RINGING_SHARE * self.farthest_px

    def local_mean(self, values: Array, sigma_px: float) -> Array:
        """A Gaussian mean over the fan alone. The values must be zero outside it, and so is the result."""
        return mean_inside(values, self.inside, sigma_px) * self.inside

    def pixels_to(self, other: "Raster", motion: Motion) -> Array:
        """3 x 3, from these pixels to those of a frame that has this pose in these axes."""
        return other.from_axes @ np.linalg.inv(self.from_axes @ motion.matrix)

    def pose_of(self, other: "Raster", matrix: Array) -> Motion:
        """The reverse of `pixels_to`."""
        return Motion.from_matrix(np.linalg.inv(matrix @ self.from_axes) @ other.from_axes)

    def sampled(self, image: Array, matrix: Array) -> Array:
        """Another frame's image, at the places to which `matrix` takes these pixels."""
        return pulled_back(image, matrix, like=self.inside)


def fan_from_axes(fan: Fan) -> Array:
    """3 x 3, from (forward, starboard) in a fan's unit to its pixels."""
    (x, y), px_per_unit = fan.apex_px, 1 / fan.unit_per_px
    return np.array([[0, px_per_unit, x], [-px_per_unit, 0, y], [0, 0, 1]])


def shrunk(image: Array, factor: float) -> tuple[Array, Array]:
    """An image made smaller by averaging, and the 3 x 3 matrix from its old pixels to its new ones."""
    if factor >= 1 or min(image.shape) * factor < 1:
        return image, np.eye(3)
    # Given a factor in place of a size, OpenCV scales both axes exactly alike. A difference would show as drift.
    return cv2.resize(image, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA), scaling(factor)


def block_sums(values: Array, side_px: int) -> Array:
    """The sum over each whole square block, as rows x columns."""
    rows, columns = (max(1, length // side_px) for length in values.shape)
    whole = values[: rows * side_px, : columns * side_px]
    return cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA).astype(float) * side_px**2


def outer_sums(a: tuple[Array, Array], b: tuple[Array, Array], side_px: int) -> Array:
    """Blocks x 2 x 2: the symmetric part of each block's sum of one gradient times another."""
    xx = block_sums(a[0] * b[0], side_px).ravel()
    xy = block_sums(a[0] * b[1] + a[1] * b[0], side_px).ravel() / 2
    yy = block_sums(a[1] * b[1], side_px).ravel()
    return np.stack([xx, xy, xy, yy], axis=1).reshape(-1, 2, 2)


def block_centres(shape: tuple[int, int], side_px: int) -> Array:
    """Blocks x 2, as x and y, for an image of this shape."""
    rows, columns = np.indices([max(1, length // side_px) for length in shape]).reshape(2, -1)
    return (np.c_[columns, rows] + 0.5) * side_px - 0.5


@lru_cache(maxsize=32)
def block_moves(shape: tuple[int, int], side_px: int) -> Array:
    """Blocks x 2 x 4: how each block's centre moves with each of the four parts of a `small_change`."""
    x, y = block_centres(shape, side_px).T
    one, zero = np.ones_like(x), np.zeros_like(x)
    return np.stack([np.c_[one, zero, -y, x], np.c_[zero, one, x, y]], axis=1)


def small_change(right_px: float, down_px: float, turn_rad: float, growth: float = 0.0) -> Array:
    """3 x 3: a shift, with a turn and a growth of the scale about pixel (0, 0)."""
    cos, sin = np.exp(growth) * np.cos(turn_rad), np.exp(growth) * np.sin(turn_rad)
    return np.array([[cos, -sin, right_px], [sin, cos, down_px], [0, 0, 1]])
