"""Fitting a rig to views of a board by bundle adjustment, which also says how well the views determine it.

OpenCV gives the start. Its own stereo calibration reports no uncertainty, and its fisheye one often fails to converge.
SciPy's optimiser and rotations take ten times as long to import as this takes to run.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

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
_MOST_STEPS = 60  # a determined rig takes about ten
_FIRST_DAMPING = 1e-3
_CONVERGED = 1e-8  # the share of the squared error that a step must save for another to follow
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
        poses = parameters[_RIG_PARAMETERS:].reshape(-1, _POSE_PARAMETERS)
        turns, shifts = _rotations(poses[:, :3])[self.view_of_corner], poses[self.view_of_corner, 3:]
        in_left = np.einsum("nij,nj->ni", turns, self.corners_mm) + shifts
        in_right = in_left @ cv2.Rodrigues(parameters[ROTATION])[0].T + parameters[TRANSLATION]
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


def _rotations(vectors: Iterable[Array]) -> Array:
    return np.array([cv2.Rodrigues(vector)[0] for vector in vectors])


def fit_rig(views: Sequence[View], size: Size, lens_model: LensModel) -> Fit:
    """The rig that reprojects the corners best."""
    problem = _Problem(views, lens_model)
    parameters = _levenberg_marquardt(problem, _starting_point(views, size, lens_model))
    residuals = problem.residuals(parameters)
    squared_distances = 2 * np.mean(residuals.reshape(-1, 4) ** 2, axis=1)
    per_view = np.bincount(problem.view_of_corner, squared_distances) / np.bincount(problem.view_of_corner)
    noise_px = max(float(np.sqrt(np.mean(residuals**2))), _LEAST_NOISE_PX)
    deviations = noise_px * _deviations_for_unit_noise(problem.jacobian(parameters))
    return Fit(lens_model, parameters[:_RIG_PARAMETERS], deviations[:_RIG_PARAMETERS], np.sqrt(per_view))


def _levenberg_marquardt(problem: _Problem, parameters: Array) -> Array:
    residuals, jacobian, damping = problem.residuals(parameters), problem.jacobian(parameters), _FIRST_DAMPING
    for _ in range(_MOST_STEPS):
        information = jacobian.T @ jacobian
        damped = information + damping * np.diag(np.diag(information))
        tried = parameters - np.linalg.solve(damped, jacobian.T @ residuals)
        tried_residuals = problem.residuals(tried)
        saved_share = 1 - (tried_residuals @ tried_residuals) / (residuals @ residuals)
        if abs(saved_share) < _CONVERGED:
            break
        if saved_share > 0:
            parameters, residuals, jacobian = tried, tried_residuals, problem.jacobian(tried)
            damping /= 10
        else:
            damping *= 10
    return parameters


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
        turns.append(np.reshape(rotations, (-1, 3)))
        shifts.append(np.reshape(translations, (-1, 3)))
    between = _rotations(turns[1]) @ _rotations(-turns[0])
    rig_turns = [cv2.Rodrigues(matrix)[0].ravel() for matrix in between]
    rig_poses = np.hstack([rig_turns, shifts[1] - np.einsum("nij,nj->ni", between, shifts[0])])
    board_poses = np.hstack([turns[0], shifts[0]])
    return np.concatenate([cameras, np.median(rig_poses, axis=0), board_poses.ravel()])


def _deviations_for_unit_noise(jacobian: Array) -> Array:
    """The roots of the diagonal of the inverse of J'J. They are huge along directions that no view constrains."""
    information = jacobian.T @ jacobian
    scales = np.sqrt(np.maximum(np.diag(information), 1e-12))
    strengths, directions = np.linalg.eigh(information / np.outer(scales, scales))
    return np.sqrt((directions**2 / np.maximum(strengths, 1e-15)).sum(axis=1)) / scales
