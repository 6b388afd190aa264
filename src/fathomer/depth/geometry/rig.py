"""A stereo rig for frames of one size: the rectified camera pair, and the raw cameras behind it."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from fathomer.core.arrays import Array, Size
from fathomer.core.errors import InputError
from fathomer.core.settings import Settings, integers
from fathomer.depth.geometry.cameras import Box, Pinhole, RawCamera, StereoCameras, camera_matrix, rotation_matrix
from fathomer.depth.geometry.lenses import LensModel
from fathomer.depth.geometry.plausibility import require_plausible_baseline, require_plausible_view

_ASPECT_TOLERANCE = 0.012  # encoders pad 1080 rows to 1088
_WIDEST_RECTIFIED_VIEW = 1.4  # in widths of the raw frame at its own focal length; wider would halve its pixels


def same_shape(a: tuple[float, float], b: tuple[float, float]) -> bool:
    """Whether one image size is the other resized, up to rounding.

    >>> same_shape((1280, 1024), (320, 256)), same_shape((1280, 1024), (1280, 720))
    (True, False)
    """
    stretch = (a[0] / a[1]) / (b[0] / b[1])
    rounding = 0.5 / min(*a, *b)
    return abs(stretch - 1) <= _ASPECT_TOLERANCE + rounding


class RectifiedRig(Pinhole):
    """A rectified stereo camera, in pixels of one image size. The intrinsics are the left eye's."""

    baseline_mm: float = Field(gt=0)
    disparity_offset_px: float = 0.0  # right principal point minus left

    def eye(self, eye: int) -> Pinhole:
        """The left (0) or right (1) camera."""
        matrix = self.matrix
        if eye == 1:
            matrix[0, 2] += self.disparity_offset_px
        return Pinhole(**Pinhole.fields_of(matrix))

    def windowed(self, box: Box, size: Size) -> Self:
        offset = self.disparity_offset_px * size[0] / box[2]
        return super().windowed(box, size).model_copy(update={"disparity_offset_px": offset})

    def depth_mm(self, disparity_px: Array) -> Array:
        """Depth along the optical axis; NaN where the rays do not meet in front of the rig."""
        parallax = disparity_px + self.disparity_offset_px
        all_in_front = np.min(parallax, initial=1) > 0  # the usual case, which spares a copy
        if not all_in_front:
            parallax = np.where(parallax > 0, parallax, np.nan)
        return self.focal_px * self.baseline_mm / parallax

    def disparity_px(self, depth_mm: Array) -> Array:
        """The inverse of `depth_mm`."""
        return self.focal_px * self.baseline_mm / depth_mm - self.disparity_offset_px


class Calibration(Settings):
    """A rig for frames of one size. With `raw` cameras, those frames need rectifying.

    Make one with `read_calibration` or `from_matrices`, and pass it wherever `calibration=` is taken.
    """

    size: Size
    rig: RectifiedRig
    raw: tuple[RawCamera, RawCamera] | None = None

    @classmethod
    def from_matrices(
        cls,
        K1: ArrayLike,
        D1: ArrayLike | None,
        K2: ArrayLike,
        D2: ArrayLike | None,
        R: ArrayLike,
        T: ArrayLike,
        size: Size,
        lens: LensModel | None = None,
    ) -> "Calibration":
        """From what `cv2.stereoCalibrate` returns, with T in millimetres, for frames of `size` (width, height).

        R may be a rotation vector, and D may be None. With four coefficients, pass `lens="fisheye"` if they come from
        `cv2.fisheye`, or `lens="standard"` if they are k1, k2, p1 and p2.

        >>> K = [[500, 0, 319.5], [0, 500, 239.5], [0, 0, 1]]
        >>> Calibration.from_matrices(K, None, K, None, np.eye(3), [-4, 0, 0], (640, 480)).describe()
        'rectified 640x480, focal 500.0 px, baseline 4.000 mm'
        """
        origin = "Calibration.from_matrices"
        width, height = integers(size, f"{origin}: size", "WxH")
        matrices = _numbers(K1, "K1", 9).reshape(3, 3), _numbers(K2, "K2", 9).reshape(3, 3)
        distortions = (
            np.zeros(5) if D1 is None else _numbers(D1, "D1"),
            np.zeros(5) if D2 is None else _numbers(D2, "D2"),
        )
        if lens is None and any(len(values) == 4 and values.any() for values in distortions):
            cause = "four distortion coefficients can belong to either of OpenCV's lens models"
            raise InputError(origin, cause, 'Pass lens="fisheye" or lens="standard"')
        rotation, translation = rotation_matrix(_numbers(R, "R", 9, 3)), _numbers(T, "T", 3)
        cameras = StereoCameras.from_matrices(matrices, distortions, rotation, translation, lens or "standard", origin)
        require_plausible_baseline(cameras.baseline_mm, origin, "Give T in millimetres")
        require_plausible_view(cameras, (width, height), origin)
        cameras.announce_exchange(origin)
        return cls.of(cameras, (width, height))

    @classmethod
    def of(cls, cameras: StereoCameras, size: Size) -> "Calibration":
        """For these cameras' frames. Raw ones are rectified so that the whole left view is kept."""
        if cameras.raw is None:
            matrix, offset_px = cameras.left.matrix, cameras.right.centre_x_px - cameras.left.centre_x_px
        else:
            matrix, offset_px = _covering_matrix(cameras.raw[0], size), 0.0
        rig = RectifiedRig(**Pinhole.fields_of(matrix), baseline_mm=cameras.baseline_mm, disparity_offset_px=offset_px)
        return cls(size=size, rig=rig, raw=cameras.raw)

    @property
    def camera(self) -> Pinhole:
        """The left camera of the frames as they are given."""
        return self.rig if self.raw is None else self.raw[0]

    @property
    def cameras(self) -> StereoCameras:
        """Both cameras of the frames as they are given."""
        left, right = self.raw or (self.rig.eye(0), self.rig.eye(1))
        return StereoCameras(left, right, self.rig.baseline_mm)

    def windowed(self, box: Box, size: Size) -> "Calibration":
        """For frames cropped to `box` and then resized to `size`."""
        raw = None if self.raw is None else self.cameras.windowed(box, size).raw
        return Calibration(size=size, rig=self.rig.windowed(box, size), raw=raw)

    def resized(self, size: Size) -> "Calibration":
        """For the same frames at another resolution."""
        return self if size == self.size else self.windowed((0, 0, *self.size), size)

    def rectified(self) -> "Calibration":
        """For frames that this calibration has already rectified."""
        return Calibration(size=self.size, rig=self.rig)

    def describe(self) -> str:
        """One line for people, with the focal length of the frames as they are given."""
        kind = "rectified" if self.raw is None else "raw"
        if self.raw is not None and self.raw[0].lens_model == "fisheye":
            kind = "raw fisheye"
        width, height = self.size
        return f"{kind} {width}x{height}, focal {self.camera.focal_px:.1f} px, baseline {self.rig.baseline_mm:.3f} mm"


def _numbers(values: ArrayLike, name: str, *counts: int) -> Array:
    """An argument of `from_matrices` as a flat array, of one of these lengths if any are given."""
    subject = f"Calibration.from_matrices: {name}"
    try:
        numbers = np.array(values, float).ravel()
    except (TypeError, ValueError):
        raise InputError(subject, "it is not an array of numbers", "Pass it as OpenCV returned it") from None
    if not np.isfinite(numbers).all():
        raise InputError(subject, "it holds a value that is not a usable number", "Calibrate again")
    if counts and len(numbers) not in counts:
        cause = f"it has {len(numbers)} numbers instead of {counts[0]}"
        raise InputError(subject, cause, "Pass K1, D1, K2, D2, R, T and the size, in this order")
    return numbers


def _covering_matrix(camera: RawCamera, size: Size) -> Array:
    """A rectified camera matrix that keeps all that a raw camera sees, short of halving its detail."""
    last_pixel = np.array(size) - 1.0
    shares = np.linspace(0, 1, 5)
    grid = np.array([(x, y) for x in shares for y in shares]) * last_pixel
    rays = camera.nearest_rays(grid) @ camera.rotation.T
    seen = rays[:, :2] / np.maximum(rays[:, 2:], 1e-6)

    focal = np.array([camera.focal_px, camera.focal_y_px])
    raw_extent = last_pixel / focal
    middle = seen[len(seen) // 2]
    low = np.maximum(seen.min(axis=0), middle - _WIDEST_RECTIFIED_VIEW * raw_extent / 2)
    high = np.minimum(seen.max(axis=0), middle + _WIDEST_RECTIFIED_VIEW * raw_extent / 2)
    zoom = (raw_extent / np.maximum(high - low, 1e-6)).min()
    centre = last_pixel / 2 - zoom * focal * (low + high) / 2
    return camera_matrix(*(zoom * focal), *centre)
