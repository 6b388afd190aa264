"""Fitting a rig to views of a board by bundle adjustment, which also says how well the views determine it.

OpenCV gives the start. Its own stereo calibration reports no uncertainty, and its fisheye one often fails to converge.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from fathomer.core.arrays import Array, Size
from fathomer.depth.data.board.patterns import View
from fathomer.depth.geometry.cameras import camera_matrix
from fathomer.depth.geometry.lenses import Lens, LensModel

# The parameters, in one vector. A camera is fx, fy, cx, cy and four distortion coefficients. A pose is a rotation
# vector and a translation in mm. After the rig's parameters comes each view's pose of the board in the left camera.
CAMERAS = (slice(0, 8), slice(8, 16))
ROTATION, TRANSLATION = slice(16, 19), slice(19, 22)
_RIG_PARAMETERS = 22
_POSE_PARAMETERS = 6

_STEP = 1e-6  # for derivatives by finite differences
_MOST_EVALUATIONS = 60  # a determined rig takes about ten
_LEAST_NOISE_PX = 0.1  # corners that fit better than this owe it to a model that bends to them


@dataclass(frozen=True)
class Fit:
    """A rig's parameters, and how sure they are."""

    lens_model: LensModel
    parameters: Array
    deviations: Array  # one standard deviation of each
    view_errors_px: Array  # each view's root mean square distance between the seen and the fitted corners

    @property
    def error_px(self) -> float:
        """The root mean square of the views' errors."""
        return float(np.sqrt(np.mean(self.view_errors_px**2)))

    def matrices(self) -> dict[str, Array]:
        """Under OpenCV's names."""
        named = {}
        for number, place in enumerate(CAMERAS, 1):
            intrinsics, distortion = np.split(self.parameters[place], 2)
            named[f"M{number}"] = camera_matrix(*intrinsics)
            # With a k3 of zero, no reader takes the standard model's coefficients for a fisheye's.
            named[f"D{number}"] = np.atleast_2d(distortion if self.lens_model == "fisheye" else [*distortion, 0.0])
        return named | {"R": cv2.Rodrigues(self.parameters[ROTATION])[0], "T": self.parameters[TRANSLATION][:, None]}


class _Problem:
    """The reprojection errors of all corners, as a function of the parameters."""

    def __init__(self, views: Sequence[View], lens_model: LensModel) -> None:
        self.lens_model = lens_model
        self.corners_mm = np.concatenate([view.corners_mm for view in views]).astype(float)
        self.seen = np.concatenate([np.hstack([view.left, view.right]) for view in views])
        self.view_of_corner = np.repeat(np.arange(len(views)), [len(view.left) for view in views])

    def residuals(self, parameters: Array) -> Array:
        """Four for each corner: x and y in the left eye, and in the right."""
        poses = parameters[_RIG_PARAMETERS:].reshape(-1, _POSE_PARAMETERS)[self.view_of_corner]
        in_left = Rotation.from_rotvec(poses[:, :3]).apply(self.corners_mm) + poses[:, 3:]
        in_right = Rotation.from_rotvec(parameters[ROTATION]).apply(in_left) + parameters[TRANSLATION]
        fitted = [self._project(in_left, parameters[CAMERAS[0]]), self._project(in_right, parameters[CAMERAS[1]])]
        return (np.hstack(fitted) - self.seen).ravel()

    def _project(self, points: Array, camera: Array) -> Array:
        focal, centre, lens = camera[:2], camera[2:4], Lens(self.lens_model, tuple(camera[4:]))
        return lens.distort(points[:, :2] / points[:, 2:]) * focal + centre

    def jacobian(self, parameters: Array) -> Array:
        """A view's pose moves only its own corners, so one difference serves the same parameter of every view."""
        residuals = self.residuals(parameters)

        def derivative(which: int | slice) -> Array:
            moved = parameters.copy()
            moved[which] += _STEP
            return (self.residuals(moved) - residuals) / _STEP

        jacobian = np.zeros((len(residuals), len(parameters)))
        for column in range(_RIG_PARAMETERS):
            jacobian[:, column] = derivative(column)
        rows, view_of_row = np.arange(len(residuals)), np.repeat(self.view_of_corner, 4)
        for first in range(_RIG_PARAMETERS, _RIG_PARAMETERS + _POSE_PARAMETERS):
            jacobian[rows, first + _POSE_PARAMETERS * view_of_row] = derivative(slice(first, None, _POSE_PARAMETERS))
        return jacobian


def fit_rig(views: Sequence[View], size: Size, lens_model: LensModel) -> Fit:
    """The rig that reprojects the corners best."""
    problem = _Problem(views, lens_model)
    start = _starting_point(views, size, lens_model)
    solution = least_squares(problem.residuals, start, problem.jacobian, x_scale="jac", max_nfev=_MOST_EVALUATIONS)
    squared_distances = 2 * np.mean(solution.fun.reshape(-1, 4) ** 2, axis=1)
    per_view = np.bincount(problem.view_of_corner, squared_distances) / np.bincount(problem.view_of_corner)
    noise_px = max(float(np.sqrt(np.mean(solution.fun**2))), _LEAST_NOISE_PX)
    deviations = noise_px * _deviations_for_unit_noise(solution.jac)
    return Fit(lens_model, solution.x[:_RIG_PARAMETERS], deviations[:_RIG_PARAMETERS], np.sqrt(per_view))


def _starting_point(views: Sequence[View], size: Size, lens_model: LensModel) -> Array:
    """Each eye calibrated alone, and the median of the poses between them."""
    corners_mm = [view.corners_mm for view in views]
    flags = cv2.CALIB_FIX_K3 | cv2.CALIB_ZERO_TANGENT_DIST | cv2.CALIB_FIX_PRINCIPAL_POINT
    cameras, turns, shifts = [], [], []
    for seen in ([view.left for view in views], [view.right for view in views]):
        _, matrix, distortion, rotations, translations = cv2.calibrateCamera(
            corners_mm, seen, size, None, None, flags=flags
        )
        coefficients = distortion.ravel()[:4] if lens_model == "standard" else np.zeros(4)
        cameras += [matrix[0, 0], matrix[1, 1], matrix[0, 2], matrix[1, 2], *coefficients]
        turns.append(Rotation.from_rotvec(np.reshape(rotations, (-1, 3))))
        shifts.append(np.reshape(translations, (-1, 3)))
    between = turns[1] * turns[0].inv()
    rig_poses = np.hstack([between.as_rotvec(), shifts[1] - between.apply(shifts[0])])
    board_poses = np.hstack([turns[0].as_rotvec(), shifts[0]])
    return np.concatenate([cameras, np.median(rig_poses, axis=0), board_poses.ravel()])


def _deviations_for_unit_noise(jacobian: Array) -> Array:
    """The roots of the diagonal of the inverse of J'J. They are huge along directions that no view constrains."""
    information = jacobian.T @ jacobian
    scales = np.sqrt(np.maximum(np.diag(information), 1e-12))
    strengths, directions = np.linalg.eigh(information / np.outer(scales, scales))
    return np.sqrt((directions**2 / np.maximum(strengths, 1e-15)).sum(axis=1)) / scales
