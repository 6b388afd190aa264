"""Rigid motions of the plane, as 3 x 3 matrices, and fitting them to points."""

import cv2
import numpy as np

from fathomer.core.arrays import Array, size_of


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


def fit_points(a: Array, b: Array) -> Array:
    """The motion that takes points `a` closest to points `b`."""
    first, second = ((points - points.mean(0)) @ (1, 1j) for points in (a, b))
    return rigid(float(np.angle(np.vdot(first, second))), *b.mean(0)) @ rigid(0, *-a.mean(0))


def consensus(a: Array, b: Array, tolerance_px: float, draws: int = 400) -> Array:
    """RANSAC: which correspondences agree with the best motion through two of them."""
    if len(a) < 2:
        return np.zeros(len(a), bool)
    first, second = (a @ (1, 1j)).astype(np.complex64), (b @ (1, 1j)).astype(np.complex64)
    i, j = np.random.default_rng(0).integers(len(a), size=(2, 20 * draws))
    spans = first[i] - first[j], second[i] - second[j]
    # A rigid motion keeps distances, which rules out most draws before they are scored.
    kept = np.flatnonzero(
        (np.abs(np.abs(spans[0]) - np.abs(spans[1])) < tolerance_px) & (np.abs(spans[0]) > 4 * tolerance_px)
    )[:draws]
    if not len(kept):
        return np.zeros(len(a), bool)
    turns = np.exp(1j * np.angle(spans[1][kept] / spans[0][kept]))[:, None]
    agree = np.abs(turns * (first - first[i[kept], None]) + second[i[kept], None] - second) < tolerance_px
    inliers = agree[agree.sum(1).argmax()]
    return np.linalg.norm(moved(fit_points(a[inliers], b[inliers]), a) - b, axis=1) < tolerance_px


def pulled_back(image: Array, motion: Array, like: Array) -> Array:
    """`image` sampled where the motion takes each pixel of `like`."""
    return cv2.warpAffine(image, motion[:2], size_of(like), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
