"""Single cameras, and two of them side by side. Nothing here depends on the size of the frames."""

from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
from pydantic import Field

from fathomer.core.arrays import Array, Size
from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.core.settings import Settings
from fathomer.depth.geometry.lenses import COEFFICIENT_COUNTS, Lens, LensModel

Box = tuple[int, int, int, int]
"""Left, top, width and height in pixels."""

_LARGEST_SKEW = 0.005  # as a share of the focal length; OpenCV's rectification ignores skew
_ROTATION_TOLERANCE = 0.01  # files often round their rotations to a few digits
_LARGEST_TURN_DEG = 60.0  # between two cameras whose pictures can still be matched
_SAME_PX = 1e-3  # intrinsics that differ by less are those of one rectified camera


def camera_matrix(fx: float, fy: float, cx: float, cy: float) -> Array:
    """A 3 x 3 camera matrix."""
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], float)


def rotation_matrix(numbers: Array) -> Array:
    """From a matrix's nine numbers, or a rotation vector's three."""
    return cv2.Rodrigues(numbers.ravel())[0] if numbers.size == 3 else numbers.reshape(3, 3)


def is_rotation(matrix: Array) -> bool:
    """Whether a 3 x 3 matrix turns without stretching or mirroring."""
    return bool(np.allclose(matrix @ matrix.T, np.eye(3), atol=_ROTATION_TOLERANCE) and np.linalg.det(matrix) > 0)


class Pinhole(Settings):
    """Intrinsics in pixels; the centre of the first pixel is (0, 0)."""

    focal_px: float = Field(gt=0)
    focal_y_px: float = Field(gt=0)
    centre_x_px: float
    centre_y_px: float

    @property
    def matrix(self) -> Array:
        """The 3 x 3 camera matrix."""
        return camera_matrix(self.focal_px, self.focal_y_px, self.centre_x_px, self.centre_y_px)

    @staticmethod
    def fields_of(matrix: Array) -> dict[str, Any]:
        """The fields for a camera or projection matrix."""
        return {
            "focal_px": float(matrix[0, 0]),
            "focal_y_px": float(matrix[1, 1]),
            "centre_x_px": float(matrix[0, 2]),
            "centre_y_px": float(matrix[1, 2]),
        }

    def windowed(self, box: Box, size: Size) -> Self:
        """For the image cropped to `box` and then resized to `size`."""
        left, top, width, height = box
        if box == (0, 0, *size):
            return self
        scale_x, scale_y = size[0] / width, size[1] / height
        return self.model_copy(
            update={
                "focal_px": self.focal_px * scale_x,
                "focal_y_px": self.focal_y_px * scale_y,
                "centre_x_px": (self.centre_x_px - left + 0.5) * scale_x - 0.5,
                "centre_y_px": (self.centre_y_px - top + 0.5) * scale_y - 0.5,
            }
        )

    def rays(self, pixels: Array) -> Array:
        """The directions, with Z = 1, of N x 2 pixels (x, y)."""
        return _with_unit_z(self._normalised(pixels))

    def pixels(self, rays: Array) -> Array:
        """Where N x 3 directions are seen: the inverse of `rays`."""
        return self._in_pixels(rays[:, :2] / rays[:, 2:])

    def _normalised(self, pixels: Array) -> Array:
        return (pixels - np.array([self.centre_x_px, self.centre_y_px])) / (self.focal_px, self.focal_y_px)

    def _in_pixels(self, points: Array) -> Array:
        return points * (self.focal_px, self.focal_y_px) + (self.centre_x_px, self.centre_y_px)


class RawCamera(Pinhole):
    """One eye before rectification. Its rays are NaN where its lens model does not reach."""

    distortion: tuple[float, ...]  # OpenCV's coefficients
    lens_model: LensModel = "standard"
    rectified_from_raw: tuple[float, ...] = Field(min_length=9, max_length=9)

    @property
    def lens(self) -> Lens:
        """The distortion."""
        return Lens(self.lens_model, self.distortion)

    @property
    def rotation(self) -> Array:
        """Turns this camera's directions into the rectified camera's."""
        return np.reshape(self.rectified_from_raw, (3, 3))

    def rays(self, pixels: Array) -> Array:
        return _with_unit_z(self.lens.undistort(self._normalised(pixels)))

    def nearest_rays(self, pixels: Array) -> Array:
        """As `rays`, but a pixel that the lens model does not reach gets the last ray in its direction."""
        return _with_unit_z(self.lens.undistort(self._normalised(pixels), beyond_reach=self.lens.reach))

    def pixels(self, rays: Array) -> Array:
        return self._in_pixels(self.lens.distort(rays[:, :2] / rays[:, 2:]))


def _with_unit_z(points: Array) -> Array:
    return np.column_stack([points, np.ones(len(points))])


def ray_image(camera: Pinhole, size: Size, step: int = 8) -> Array:
    """H x W x 3 float32 directions with Z = 1, computed every `step` pixels and interpolated."""
    width, height = size
    # One more cell on every side keeps the interpolation linear up to the frame's edge.
    columns = np.arange(-step, width + step, step) + (step - 1) / 2
    rows = np.arange(-step, height + step, step) + (step - 1) / 2
    pixels = np.stack(np.meshgrid(columns, rows), axis=-1).reshape(-1, 2)
    rays = camera.rays(pixels).reshape(len(rows), len(columns), 3).astype(np.float32)
    return cv2.resize(rays, None, fx=step, fy=step)[step : step + height, step : step + width]


@dataclass(frozen=True)
class StereoCameras:
    """The left and the right camera: two `RawCamera`s, or two `Pinhole`s if their frames are rectified."""

    left: Pinhole
    right: Pinhole
    baseline_mm: float
    exchanged: bool = False  # the camera that was named first is the one on the right

    @property
    def raw(self) -> tuple[RawCamera, RawCamera] | None:
        """Both cameras, if their frames need rectifying."""
        if isinstance(self.left, RawCamera) and isinstance(self.right, RawCamera):
            return self.left, self.right
        return None

    def windowed(self, box: Box, size: Size) -> "StereoCameras":
        """For frames cropped to `box` and then resized to `size`."""
        left, right = self.left.windowed(box, size), self.right.windowed(box, size)
        return StereoCameras(left, right, self.baseline_mm, self.exchanged)

    def announce_exchange(self, origin: object) -> None:
        """Tell the user if the cameras are not in the order in which they were named."""
        if self.exchanged:
            log.warning("%s: its first camera is on the right, so its two cameras are exchanged.", origin)

    @classmethod
    def from_matrices(
        cls,
        matrices: tuple[Array, Array],
        distortions: tuple[Array, Array],
        rotation: Array,
        translation_mm: Array,
        lens_model: LensModel,
        origin: object,
    ) -> "StereoCameras":
        """From OpenCV's K and D of each camera, and the R and T that take the first one's points to the second's."""
        for matrix in matrices:
            _check_camera_matrix(matrix, origin)
        for coefficients in distortions:
            _check_coefficients(coefficients, lens_model, origin)
        _check_pose(rotation, translation_mm, origin)

        first: Pinhole
        second: Pinhole
        is_distorted = lens_model == "fisheye" or any(np.any(coefficients) for coefficients in distortions)
        if not is_distorted and _share_rows(matrices, rotation, translation_mm):
            first, second = (Pinhole(**Pinhole.fields_of(matrix)) for matrix in matrices)
        else:
            turns = _rectifying_rotations(rotation, translation_mm)
            first, second = (
                RawCamera(
                    **Pinhole.fields_of(matrix),
                    distortion=tuple(coefficients),
                    lens_model=lens_model,
                    rectified_from_raw=tuple(turn.ravel()),
                )
                for matrix, coefficients, turn in zip(matrices, distortions, turns, strict=True)
            )
        baseline_mm = float(np.linalg.norm(translation_mm))
        if translation_mm[0] > 0:
            return cls(second, first, baseline_mm, exchanged=True)
        return cls(first, second, baseline_mm)


def _check_camera_matrix(matrix: Array, origin: object) -> None:
    has_its_zeros = np.allclose([matrix[1, 0], *matrix[2]], [0, 0, 0, 1])
    if not has_its_zeros or not min(matrix[0, 0], matrix[1, 1]) > 0:
        raise InputError(origin, "K is not a camera matrix", "Write its rows as fx 0 cx, 0 fy cy, 0 0 1")
    if abs(matrix[0, 1]) > _LARGEST_SKEW * matrix[0, 0]:
        cause = f"K has a skew of {matrix[0, 1]:.3g} px, which rectification cannot undo"
        raise InputError(origin, cause, "Calibrate again without skew")


def _check_coefficients(coefficients: Array, lens_model: LensModel, origin: object) -> None:
    if lens_model not in COEFFICIENT_COUNTS:
        raise InputError(origin, f"there is no {lens_model} lens model", "Choose standard or fisheye")
    counts = COEFFICIENT_COUNTS[lens_model]
    if len(coefficients) not in counts:
        cause = f"the {lens_model} lens model cannot have {len(coefficients)} distortion coefficients"
        raise InputError(origin, cause, f"Give {' or '.join(map(str, counts))}")


def _check_pose(rotation: Array, translation: Array, origin: object) -> None:
    if not is_rotation(rotation):
        raise InputError(origin, "R is not a rotation", "Correct it")
    turn_deg = np.degrees(np.linalg.norm(cv2.Rodrigues(rotation)[0]))
    if turn_deg > _LARGEST_TURN_DEG:
        cause = f"R turns one camera by {turn_deg:.0f} degrees from the other"
        raise InputError(origin, cause, "Give R as a matrix, or as a rotation vector in radians")
    sideways, *other_ways = np.abs(translation)
    if not sideways > max(other_ways):
        raise InputError(origin, "its cameras are not side by side", "Calibrate a horizontal rig")


def _share_rows(matrices: tuple[Array, Array], rotation: Array, translation: Array) -> bool:
    """Whether two undistorted cameras are rectified as they stand. Their principal points may differ in x."""
    difference = matrices[0] - matrices[1]
    difference[0, 2] = 0
    is_parallel = np.allclose(rotation, np.eye(3), atol=1e-7)
    is_level = np.allclose(translation[1:] / translation[0], 0, atol=1e-7)
    return bool(np.abs(difference).max() < _SAME_PX and is_parallel and is_level)


def _rectifying_rotations(rotation: Array, translation: Array) -> tuple[Array, Array]:
    """OpenCV's R1 and R2. They depend on the pose alone, so any camera and frame size will do."""
    any_camera, no_distortion, any_size = np.eye(3), np.zeros(5), (2, 2)
    first, second, *_ = cv2.stereoRectify(
        any_camera, no_distortion, any_camera, no_distortion, any_size, rotation, translation.reshape(3, 1)
    )
    return first, second
