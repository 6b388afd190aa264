"""Rigid motions of the plane, as 3 x 3 matrices, and fitting them to points."""

import cv2
import numpy as np

from fathomer.core.arrays import Array, size_of

_DRAWS, _MOST_SCORED = 8000, 400
_SHORTEST_SPAN = 4  # in tolerances; two points that are closer say little about the turn


def rigid(angle_rad: float, x: float = 0.0, y: float = 0.0) -> Array:
    """A turn, clockwise on the screen, and then a shift."""
    cos, sin = np.cos(angle_rad), np.sin(angle_rad)
    return np.array([[cos, -sin, x], [sin, cos, y], [0, 0, 1]])


def turn_about(angle_rad: float, centre: Array) -> Array:
    """A turn that leaves a point where it is."""
    return rigid(angle_rad, *centre) @ rigid(0, *-centre)


def scaling(factor: float) -> Array:
    """From an image's pixels to those of the image resized."""
    return np.array([[factor, 0, (factor - 1) / 2], [0, factor, (factor - 1) / 2], [0, 0, 1]])


def angle_of(motion: Array) -> float:
    """The turn in a motion."""
    return float(np.arctan2(motion[1, 0], motion[0, 0]))


def moved(motion: Array, points: Array) -> Array:
    """N x 2 points after a motion."""
    return points @ motion[:2, :2].T + motion[:2, 2]


def _as_complex(points: Array) -> Array:
    return points[:, 0] + 1j * points[:, 1]


def fit_points(a: Array, b: Array) -> Array:
    """The motion that takes N x 2 points `a` closest to points `b`."""
    centre_a, centre_b = a.mean(axis=0), b.mean(axis=0)
    turn_rad = np.angle(np.vdot(_as_complex(a - centre_a), _as_complex(b - centre_b)))
    return rigid(float(turn_rad), *centre_b) @ rigid(0, *-centre_a)


def ransac(a: Array, b: Array, tolerance_px: float) -> Array:
    """Which of the matches from points `a` to points `b` agree with the best motion through two of them."""
    if len(a) < 2:
        return np.zeros(len(a), bool)
    starts, ends = _as_complex(a), _as_complex(b)
    one, other = np.random.default_rng(0).integers(len(a), size=(2, _DRAWS))
    spans_a, spans_b = starts[one] - starts[other], ends[one] - ends[other]
    # A rigid motion keeps distances, which rules out most draws before they are scored.
    keeps_distance = np.abs(np.abs(spans_a) - np.abs(spans_b)) < tolerance_px
    scored = np.flatnonzero(keeps_distance & (np.abs(spans_a) > _SHORTEST_SPAN * tolerance_px))[:_MOST_SCORED]
    if not len(scored):
        return np.zeros(len(a), bool)
    turns = np.exp(1j * np.angle(spans_b[scored] / spans_a[scored]))[:, None]
    predicted = turns * (starts - starts[one[scored], None]) + ends[one[scored], None]
    agree = np.abs(predicted - ends) < tolerance_px
    inliers = agree[agree.sum(axis=1).argmax()]
    return np.linalg.norm(moved(fit_points(a[inliers], b[inliers]), a) - b, axis=1) < tolerance_px


def pulled_back(image: Array, motion: Array, like: Array) -> Array:
    """`image` sampled where the motion takes each pixel of `like`."""
    return cv2.warpAffine(image, motion[:2], size_of(like), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
