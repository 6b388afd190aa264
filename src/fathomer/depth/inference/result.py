"""One frame's prediction, and measurements on it."""

from dataclasses import dataclass

import cv2
import numpy as np

from fathomer.core.arrays import Array, size_of
from fathomer.core.errors import InputError
from fathomer.depth.geometry.rig import Pinhole, ray_image

Pixel = tuple[float, float]
"""x and y."""

_FLYING_SLOPE = 6.0  # depth over sideways distance; steeper is a smear across an edge, not a surface


@dataclass(frozen=True)
class Prediction:
    """Maps in the pixels of the given picture: the frame, or the left eye of a packed one, after any crop."""

    image: Array  # H x W x 3 uint8 RGB
    disparity: Array  # H x W float32, pixels
    depth: Array | None  # H x W float32, mm; NaN outside the picture; None without a calibration
    uncertainty: Array  # H x W float32, one standard deviation of depth, or else of disparity; NaN outside
    novelty: float  # above 1, the frame is unlike the training footage
    camera: Pinhole | None
    name: str = "frame"

    @property
    def unfamiliar(self) -> bool:
        """Whether the frame is unlike anything trained on, so that its scale cannot be trusted."""
        return self.novelty > 1

    @property
    def values(self) -> Array:
        """The depth; or, without a calibration, the disparity. Both are NaN outside the picture."""
        return self.disparity + 0 * self.uncertainty if self.depth is None else self.depth

    def _metric(self) -> tuple[Array, Pinhole]:
        if self.depth is None or self.camera is None:
            raise InputError("the model", "it has no calibration, so it gives no millimetres", "Give a --calibration")
        return self.depth, self.camera

    def _at(self, values: Array, pixel: Pixel) -> float:
        x, y = round(pixel[0]), round(pixel[1])
        if not (0 <= x < values.shape[1] and 0 <= y < values.shape[0]):
            raise InputError(
                f"pixel {pixel}", "it is outside the {}x{} picture".format(*size_of(values)), "Give (x, y)"
            )
        return float(values[y, x])

    def point(self, pixel: Pixel) -> Array:
        """X (right), Y (down) and Z (ahead) in mm, in the camera's frame."""
        depth, camera = self._metric()
        return camera.rays(np.array([pixel], float))[0] * self._at(depth, pixel)

    def distance(self, a: Pixel, b: Pixel) -> tuple[float, float]:
        """Millimetres between two pixels' points, and one standard deviation of that.

        Nearby depths tend to err together, so this is the larger of the independent and the shared case.
        """
        ends = np.array([self.point(a), self.point(b)])
        length = float(np.linalg.norm(ends[0] - ends[1]))
        deviations = np.array([self._at(self.uncertainty, a), self._at(self.uncertainty, b)])
        moves = (ends / ends[:, 2:]) @ (ends[0] - ends[1]) / max(length, 1e-9) * deviations
        return length, float(max(np.hypot(*moves), abs(moves[0] - moves[1])))

    def points(self) -> Array:
        """H x W x 3: every pixel's `point`."""
        depth, camera = self._metric()
        return ray_image(camera, size_of(depth)) * depth[..., None]

    def reliable(self, most_relative_error: float | None = None) -> Array:
        """Which pixels are neither uncertain (by default, twice the frame's median) nor flying at an edge."""
        depth, camera = self._metric()
        relative = self.uncertainty / depth
        known = np.isfinite(relative)
        if most_relative_error is None:
            most_relative_error = 2 * float(np.median(relative[known])) if known.any() else 0.0
        step = np.hypot(*(cv2.Sobel(depth, cv2.CV_32F, dx, 1 - dx, scale=1 / 8) for dx in (0, 1)))
        return (relative <= most_relative_error) & (step * camera.focal_px < _FLYING_SLOPE * depth)
