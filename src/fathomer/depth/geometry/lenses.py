"""How a lens bends rays, in OpenCV's two models.

Points are in the plane Z = 1 of the camera, so that their distance from the origin is the tangent of their angle to
the optical axis. A model is fitted only where the calibration board was seen. Further out it often folds back on
itself, and then it says nothing about the lens.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import cv2
import numpy as np

from fathomer.core.arrays import Array

LensModel = Literal["standard", "fisheye"]
COEFFICIENT_COUNTS: dict[LensModel, tuple[int, ...]] = {"standard": (4, 5, 8, 12, 14), "fisheye": (4,)}

_RADIAL_COEFFICIENTS = (0, 1, 4, 5, 6, 7)  # where the standard model keeps k1 to k6
_ANGLES = np.radians(np.linspace(0, 85, 4096))  # nearer to 90 degrees, a ray has no useful point at Z = 1
_STEEPEST_STRETCH = 3.0  # no lens magnifies a ring of the picture more; a pole of the rational model does
_WIDEST_GLITCH = np.radians(4)  # a pole that a zero nearly cancels spoils a thin ring, and the model holds beyond it
_CORRECTIONS = 3  # the terms that are not radial are small, so each correction gains more than one digit


@dataclass(frozen=True)
class Lens:
    """A model with its coefficients, in OpenCV's order.

    >>> barrel = Lens("standard", (-0.2, 0, 0, 0))
    >>> barrel.distort(np.array([[0.5, 0.0]])).round(3).tolist()
    [[0.475, 0.0]]
    >>> barrel.undistort(np.array([[0.475, 0.0]])).round(3).tolist()
    [[0.5, 0.0]]
    """

    model: LensModel
    coefficients: tuple[float, ...]

    @property
    def reach(self) -> float:
        """The radius, before distortion, up to which the model holds."""
        return float(_radii(self._radial_part())[0][-1])

    def distort(self, points: Array) -> Array:
        """Where the lens puts N x 2 points."""
        points = np.asarray(points, np.float64)
        if len(points) == 0:
            return points
        coefficients = np.array(self.coefficients, np.float64)
        if self.model == "fisheye":
            return cv2.fisheye.distortPoints(points.reshape(-1, 1, 2).copy(), np.eye(3), coefficients).reshape(-1, 2)
        rays = np.column_stack([points, np.ones(len(points))])
        no_motion = np.zeros(3)
        return cv2.projectPoints(rays, no_motion, no_motion, np.eye(3), coefficients)[0].reshape(-1, 2)

    def undistort(self, points: Array, beyond_reach: float = np.nan) -> Array:
        """The inverse of `distort`. A point that the model does not reach gets the radius `beyond_reach`.

        OpenCV's own inverse stops after a few iterations, pixels short in the corners of a wide lens, and it diverges
        where the model folds over.
        """
        aimed_at = np.array(points, np.float64)
        if self != self._radial_part():
            for _ in range(_CORRECTIONS):
                guess = self._undistort_radially(aimed_at, np.nan)
                miss = points - self.distort(guess)
                aimed_at += np.nan_to_num(miss, posinf=0, neginf=0)
        return self._undistort_radially(aimed_at, beyond_reach)

    def _undistort_radially(self, points: Array, beyond_reach: float) -> Array:
        radii, distorted_radii = _radii(self._radial_part())
        distorted = np.hypot(points[:, 0], points[:, 1])
        undistorted = np.interp(distorted, distorted_radii, radii, right=beyond_reach)
        return points * (undistorted / np.maximum(distorted, 1e-12))[:, None]

    def _radial_part(self) -> "Lens":
        if self.model == "fisheye":
            return self
        kept = [value if place in _RADIAL_COEFFICIENTS else 0.0 for place, value in enumerate(self.coefficients)]
        return Lens(self.model, tuple(kept))


@lru_cache(maxsize=16)
def _radii(radial: Lens) -> tuple[Array, Array]:
    """Increasing radii before and after distortion, out to where the model folds over."""
    radii = np.tan(_ANGLES)
    distorted = radial.distort(np.column_stack([radii, np.zeros_like(radii)]))[:, 0]
    stretch = np.gradient(np.nan_to_num(distorted, posinf=0, neginf=0), radii)
    sound = (stretch > 0) & (stretch < _STEEPEST_STRETCH)
    sound[0] = True
    furthest_so_far = np.maximum.accumulate(np.where(sound, distorted, 0))
    kept = np.flatnonzero(sound & (distorted >= furthest_so_far))
    folds = np.flatnonzero(np.diff(_ANGLES[kept]) > _WIDEST_GLITCH)
    if len(folds):
        kept = kept[: folds[0] + 1]
    return radii[kept], distorted[kept]
