"""Stereo geometry: a rectified rig, and the raw cameras behind it."""

from functools import lru_cache
from typing import Any, Self

import cv2
import numpy as np
from pydantic import Field

from fathomer.core.arrays import Array, Size, size_of
from fathomer.core.settings import Settings
from fathomer.io.images import resize

Box = tuple[int, int, int, int]
"""Left, top, width and height in pixels."""
_ASPECT_TOLERANCE = 0.012


def same_shape(a: tuple[float, float], b: tuple[float, float]) -> bool:
    """Whether one image size is the other resized, up to rounding."""
    return abs(a[0] * b[1] / (a[1] * b[0]) - 1) <= _ASPECT_TOLERANCE + 0.5 / min(*a, *b)


class Pinhole(Settings):
    """Intrinsics in pixels; the centre of the first pixel is (0, 0)."""

    focal_px: float = Field(gt=0)
    focal_y_px: float = Field(gt=0)
    centre_x_px: float
    centre_y_px: float

    @property
    def matrix(self) -> Array:
        """The 3 x 3 camera matrix."""
        return np.array([[self.focal_px, 0, self.centre_x_px], [0, self.focal_y_px, self.centre_y_px], [0, 0, 1]])

    @staticmethod
    def fields_of(matrix: Array) -> dict[str, Any]:
        """The fields for a camera or projection matrix."""
        values = matrix[0, 0], matrix[1, 1], matrix[0, 2], matrix[1, 2]
        return dict(zip(Pinhole.model_fields, map(float, values), strict=True))

    def windowed(self, box: Box, size: Size) -> Self:
        """For the image cropped to `box` and then resized to `size`."""
        scale_x, scale_y = size[0] / box[2], size[1] / box[3]
        return self.model_copy(
            update={
                "focal_px": self.focal_px * scale_x,
                "focal_y_px": self.focal_y_px * scale_y,
                "centre_x_px": (self.centre_x_px - box[0] + 0.5) * scale_x - 0.5,
                "centre_y_px": (self.centre_y_px - box[1] + 0.5) * scale_y - 0.5,
            }
        )

    def rays(self, pixels: Array) -> Array:
        """The directions, with Z = 1, of N x 2 pixels (x, y)."""
        plane = (pixels - (self.centre_x_px, self.centre_y_px)) / (self.focal_px, self.focal_y_px)
        return np.column_stack([plane, np.ones(len(plane))])


class RectifiedRig(Pinhole):
    """A rectified stereo camera, in pixels of one image size. The intrinsics are the left eye's."""

    baseline_mm: float = Field(gt=0)
    disparity_offset_px: float = 0.0  # right principal point minus left

    def windowed(self, box: Box, size: Size) -> Self:
        offset = self.disparity_offset_px * size[0] / box[2]
        return super().windowed(box, size).model_copy(update={"disparity_offset_px": offset})

    def depth_mm(self, disparity_px: Array) -> Array:
        """Depth along the optical axis; NaN where the rays do not meet in front of the rig."""
        parallax = disparity_px + self.disparity_offset_px
        if not np.min(parallax, initial=1) > 0:
            parallax = np.where(parallax > 0, parallax, np.nan)
        return self.focal_px * self.baseline_mm / parallax

    def disparity_px(self, depth_mm: Array) -> Array:
        """The inverse of `depth_mm`."""
        return self.focal_px * self.baseline_mm / depth_mm - self.disparity_offset_px


class RawCamera(Pinhole):
    """One eye before rectification."""

    distortion: tuple[float, ...]  # OpenCV's coefficients
    rectified_from_raw: tuple[float, ...] = Field(min_length=9, max_length=9)

    @property
    def rotation(self) -> Array:
        """Turns this camera's directions into the rectified camera's."""
        return np.reshape(self.rectified_from_raw, (3, 3))

    def rays(self, pixels: Array) -> Array:
        points = np.asarray(pixels, np.float64).reshape(-1, 1, 2)
        plane = cv2.undistortPoints(points, self.matrix, np.array(self.distortion)).reshape(-1, 2)
        # OpenCV stops after five iterations, which leaves pixels of error in a wide lens's corners.
        still = np.zeros(3)
        for _ in range(3):
            rays = np.column_stack([plane, np.ones(len(plane))])
            seen = cv2.projectPoints(rays, still, still, self.matrix, np.array(self.distortion))[0]
            plane = plane + (points - seen).reshape(-1, 2) / (self.focal_px, self.focal_y_px)
        return np.column_stack([plane, np.ones(len(plane))])


class Calibration(Settings):
    """A rig for frames of one size. With `raw` cameras, those frames need rectifying."""

    size: Size
    rig: RectifiedRig
    raw: tuple[RawCamera, RawCamera] | None = None

    @property
    def camera(self) -> Pinhole:
        """The left camera of the frames as they are given."""
        return self.rig if self.raw is None else self.raw[0]

    def windowed(self, box: Box, size: Size) -> "Calibration":
        """For frames cropped to `box` and then resized to `size`."""
        raw = None if self.raw is None else (self.raw[0].windowed(box, size), self.raw[1].windowed(box, size))
        return Calibration(size=size, rig=self.rig.windowed(box, size), raw=raw)

    def resized(self, size: Size) -> "Calibration":
        """For the same frames at another resolution."""
        return self if size == self.size else self.windowed((0, 0, *self.size), size)

    def rectified(self) -> "Calibration":
        """For frames that this calibration has already rectified."""
        return Calibration(size=self.size, rig=self.rig)

    def describe(self) -> str:
        """One line for people."""
        kind = "rectified" if self.raw is None else "raw"
        rig = self.rig
        return f"{kind} {self.size[0]}x{self.size[1]}, focal {rig.focal_px:.1f} px, baseline {rig.baseline_mm:.3f} mm"


def rectify(image: Array, calibration: Calibration | None, eye: int = 0, size: Size | None = None) -> Array:
    """One eye's frame, rectified if it is raw, at `size`."""
    size = size or size_of(image)
    image = resize(image, size)
    if calibration is None or calibration.raw is None:
        return image
    return cv2.remap(image, *rectifying_maps(calibration.resized(size), eye), cv2.INTER_LINEAR)


@lru_cache(maxsize=8)
def rectifying_maps(calibration: Calibration, eye: int) -> tuple[Array, Array]:
    """The raw x and y of every rectified pixel."""
    assert calibration.raw is not None
    camera, matrix = calibration.raw[eye], calibration.rig.matrix
    matrix[0, 2] += eye * calibration.rig.disparity_offset_px
    distortion = np.array(camera.distortion)
    return cv2.initUndistortRectifyMap(
        camera.matrix, distortion, camera.rotation, matrix, calibration.size, cv2.CV_32FC1
    )


def ray_image(camera: Pinhole, size: Size, step: int = 8) -> Array:
    """H x W x 3 float32 directions with Z = 1, computed every `step` pixels and interpolated."""
    columns, rows = (np.arange(-1, -(-length // step) + 1) * step + (step - 1) / 2 for length in size)
    pixels = np.stack(np.meshgrid(columns, rows), -1)
    rays = camera.rays(pixels.reshape(-1, 2)).reshape(len(rows), len(columns), 3).astype(np.float32)
    return cv2.resize(rays, None, fx=step, fy=step)[step : step + size[1], step : step + size[0]]


@lru_cache(maxsize=4)
def unrectifying_maps(calibration: Calibration, rectified_size: Size) -> tuple[Array, Array]:
    """For every raw left pixel: its (x, y) in a rectified map of that size, and raw Z over rectified Z.

    The ratio is NaN where the pixel lies outside the rectified frame.
    """
    assert calibration.raw is not None
    camera = calibration.raw[0]
    projection = calibration.resized(rectified_size).rig.matrix @ camera.rotation
    points = cv2.transform(ray_image(camera, calibration.size), projection)
    ratio = 1 / points[..., 2]
    positions = points[..., :2] * ratio[..., None]
    width, height = rectified_size
    ratio[cv2.inRange(positions, (-1.5, -1.5), (width + 0.5, height + 0.5)) == 0] = np.nan
    return positions, ratio


def unrectify(values: Array, calibration: Calibration | None, size: Size) -> Array:
    """A map over the rectified frame, at any resolution, resampled to the given frame's pixels."""
    if calibration is None or calibration.raw is None:
        return cv2.resize(values, size, interpolation=cv2.INTER_LINEAR)
    positions, _ = unrectifying_maps(calibration.resized(size), size_of(values))
    return cv2.remap(values, positions, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def unrectified_depth(disparity_px: Array, calibration: Calibration, rectified_size: Size) -> Array:
    """Z in the camera of the given frame, from a disparity that `unrectify` brought from a map of that size."""
    depth = calibration.rig.depth_mm(disparity_px)
    return (
        depth
        if calibration.raw is None
        else np.multiply(depth, unrectifying_maps(calibration, rectified_size)[1], out=depth)
    )
