"""One frame's prediction, and measurements on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from fathomer.core.arrays import Array, size_of
from fathomer.core.errors import InputError
from fathomer.depth.geometry.cameras import Pinhole, ray_image
from fathomer.depth.inference.measuring import EDGE_SLOPE, Measurement, Pixel, Surface
from fathomer.io.images import gradients

Quantity = Literal["depth", "disparity"]
Unit = Literal["mm", "px"]

UNFAMILIAR = {
    1: "unlike the training footage, so the scale cannot be trusted",
    2: "hardly matched between the two eyes, so the depth cannot be trusted",
}
"""What is wrong with an `unfamiliar` frame, by its number of eyes."""

UNCERTAIN_FACTOR = 2  # a pixel is uncertain if its error bar is more than this many times its frame's median
# Two eyes' bars are tight on tissue, so that an instrument's are several times the median and its depth still good.
_TWO_EYE_TOLERANCE = 0.12


@dataclass(frozen=True)
class Prediction:
    """Maps in the pixels of the given picture: the frame, or the left eye of a pair, after any crop.

    A wall 50 mm ahead, where a pixel is half a millimetre wide:

    >>> wall = np.full((40, 60), 50, np.float32)
    >>> camera = Pinhole(focal_px=100, focal_y_px=100, centre_x_px=30, centre_y_px=20)
    >>> result = Prediction(np.zeros((40, 60, 3), np.uint8), 500 / wall, wall, wall / 100, 0.0, camera)
    >>> print("{:.1f} +- {:.1f} mm".format(*result.distance((20, 20), (40, 20))))
    10.0 +- 0.1 mm
    >>> round(result.area([(20, 10), (40, 10), (40, 30), (20, 30)]).value)
    100
    """

    image: Array  # H x W x 3 uint8 RGB
    disparity: Array  # H x W float32, pixels; it has a value at every pixel, also where there is no scene
    depth: Array | None  # H x W float32, mm; NaN where there is no scene; None without a calibration
    uncertainty: Array  # H x W float32, one standard deviation of depth, or else of disparity; NaN as the depth is
    novelty: float  # above 1, the frame is not one that the model can be trusted with
    camera: Pinhole | None
    name: str = "frame"
    time_s: float | None = None  # on the clock of the frame's source, if it has one
    eyes: int = 1  # from how many the depth was found

    @property
    def unfamiliar(self) -> bool:
        """Whether the frame is unlike a one-eye model's training footage, or two eyes could hardly be matched."""
        return self.novelty > 1

    @property
    def quantity(self) -> Quantity:
        """What the `values` are."""
        return "disparity" if self.depth is None else "depth"

    @property
    def unit(self) -> Unit:
        """Of the `values` and the `uncertainty`."""
        return "px" if self.depth is None else "mm"

    @cached_property
    def values(self) -> Array:
        """The depth; or, without a calibration, the disparity. Both are NaN where there is no scene."""
        if self.depth is None:
            return np.where(np.isnan(self.uncertainty), np.float32(np.nan), self.disparity)
        return self.depth

    @property
    def surface(self) -> Surface:
        """The depth with its camera. Without a calibration there is none."""
        if self.depth is None or self.camera is None:
            raise InputError("the result", "it has no calibration, so it has no millimetres", "Give a --calibration")
        return Surface(self.depth, self.uncertainty, self.camera)

    def point(self, pixel: Pixel) -> Array:
        """X (right), Y (down) and Z (ahead) in mm, in the camera's frame."""
        return self.surface.point(pixel)

    def distance(self, a: Pixel, b: Pixel) -> Measurement:
        """Millimetres in a straight line between two pixels' points, and one standard deviation of that."""
        return self.surface.distance(a, b)

    def surface_length(self, path: Sequence[Pixel]) -> Measurement:
        """Millimetres along the surface, under a line through two or more pixels, and one standard deviation."""
        return self.surface.length(path)

    def area(self, polygon: Sequence[Pixel]) -> Measurement:
        """Square millimetres of the surface inside a polygon of pixels, and one standard deviation."""
        return self.surface.area(polygon)

    def points(self) -> Array:
        """H x W x 3: every pixel's `point`."""
        surface = self.surface
        return ray_image(surface.camera, size_of(surface.depth)) * surface.depth[..., None]

    def normals(self) -> Array:
        """H x W x 3 unit vectors that stand on the surface and face the camera; NaN beside a place without depth."""
        rightwards, downwards = gradients(self.points())
        normals = np.cross(downwards, rightwards)
        return normals / np.linalg.norm(normals, axis=2, keepdims=True)

    def reliable(self, most_relative_error: float | None = None) -> Array:
        """Which pixels are neither uncertain nor flying at an edge.

        By default the limit is twice the frame's median relative error, and for two eyes at least 12%.
        """
        surface = self.surface
        relative_error = surface.uncertainty / surface.depth
        if most_relative_error is None:
            known = relative_error[np.isfinite(relative_error)]
            most_relative_error = UNCERTAIN_FACTOR * float(np.median(known)) if known.size else 0.0
            if self.eyes == 2:
                most_relative_error = max(most_relative_error, _TWO_EYE_TOLERANCE)
        pixel_width_mm = surface.depth / surface.camera.focal_px
        is_surface = np.hypot(*gradients(surface.depth)) < EDGE_SLOPE * pixel_width_mm
        return (relative_error <= most_relative_error) & is_surface
