"""How strongly two frames' detail speaks for one motion, and the nearby motion for which it speaks most."""

import cv2
import numpy as np

from fathomer.core.arrays import Array
from fathomer.io.images import gradients
from fathomer.sonar.mapping.motion import Motion
from fathomer.sonar.mapping.registration.detail import Detail, chance_deviation, grain_area_px
from fathomer.sonar.mapping.registration.raster import block_moves, block_sums, outer_sums, small_change
from fathomer.sonar.patches import blur

_SPOT_SHARE = 0.03  # of a fan
_DIRECTIONS = 12
_BLOCK_PX = 8
_LONGEST_STEP_PX = 1.0  # a peak of the correlation is about this wide
_SETTLED_PX = 0.15
_DAMPING = 0.05


def evidence(a: Detail, b: Detail, motion: Motion, weights: Array | float = 1.0) -> float:
    """The correlation of the two frames under a motion, in standard deviations of what unrelated frames give.

    `weights` are 0 for pixels of A that are left out, and 1 for the rest.
    """
    matrix = a.pixels_to(b, motion)
    agreement = np.vdot(a.values * weights, a.sampled(b.values, matrix))
    shared_power = np.vdot(a.power * weights, a.sampled(b.power, matrix))
    return float(agreement / chance_deviation(a, b, float(shared_power)))


def evidence_within(a: Detail, b: Detail, motion: Motion, part: Array) -> float:
    """The evidence from a part of A that was chosen beforehand, measured against that part's own power.

    `evidence` holds faint parts down, since a search would find chance matches in them. Here there is no search.
    """
    own, other = a.values * part, a.sampled(b.values, a.pixels_to(b, motion)) * part
    pixels = block_sums(part.astype(np.float32), _BLOCK_PX) + 1
    shared_power = (block_sums(own * own, _BLOCK_PX) * block_sums(other * other, _BLOCK_PX) / pixels).sum()
    return float(np.vdot(own, other) / np.sqrt(grain_area_px(a, b) * shared_power + 1))


def evidence_elsewhere(a: Detail, b: Detail, motion: Motion) -> float:
    """The evidence without the one spot that agrees best. Two tyres look alike, but their surroundings do not."""
    agreement = a.values * a.sampled(b.values, a.pixels_to(b, motion))
    radius_px = np.sqrt(_SPOT_SHARE * a.area_px / np.pi)
    _, _, _, centre = cv2.minMaxLoc(blur(agreement, radius_px / 2 + 1))
    return evidence(a, b, motion, weights=cv2.circle(np.ones_like(agreement), centre, round(radius_px), 0, -1))


def weakest_evidence(a: Detail, b: Detail, motion: Motion) -> float:
    """The evidence from the frames' slopes along one direction alone, for the direction that has the least.

    Whatever is left of a wall agrees across it, and says nothing about the motion along it.
    """
    slopes = gradients(a.sampled(b.values, a.pixels_to(b, motion)))
    angles = np.arange(_DIRECTIONS) * np.pi / _DIRECTIONS
    directions = np.c_[np.cos(angles), np.sin(angles)]

    def along_each(one: tuple[Array, Array], other: tuple[Array, Array]) -> Array:
        return np.einsum("di,bij,dj->db", directions, outer_sums(one, other, _BLOCK_PX), directions)

    shared_power = (along_each(a.slopes, a.slopes) * along_each(slopes, slopes)).sum(axis=1) / _BLOCK_PX**2
    chance = np.sqrt(grain_area_px(a, b) * shared_power + 1e-6)
    return float((along_each(a.slopes, slopes).sum(axis=1) / chance).min())


def climb(a: Detail, b: Detail, motion: Motion, free_scale: bool, most_steps: int = 3) -> Motion:
    """Newton's method, from a motion to the top of its peak of the correlation."""
    matrix = a.pixels_to(b, motion)
    moves = block_moves(a.values.shape, _BLOCK_PX)[:, :, : 4 if free_scale else 3]
    flat_moves = moves.reshape(-1, moves.shape[2])
    for _ in range(most_steps):
        slopes = gradients(a.sampled(b.values, matrix))
        curvatures = outer_sums(a.slopes, slopes, _BLOCK_PX)
        pulls = np.stack([block_sums(a.values * slope, _BLOCK_PX).ravel() for slope in slopes], axis=1)
        pull = flat_moves.T @ pulls.ravel()
        curvature = flat_moves.T @ (curvatures @ moves).reshape(flat_moves.shape)
        # A change is as long as the mean distance that it moves the blocks which have something to say.
        weights = np.abs(np.trace(curvatures, axis1=1, axis2=2)) + 1e-6
        metric = flat_moves.T * weights.repeat(2) @ flat_moves + np.eye(len(pull))
        change = np.linalg.solve(curvature + _DAMPING * metric, pull)
        if change @ pull < 0:  # between peaks, where Newton's step leads downhill
            change = -change
        length_px = np.sqrt(change @ metric @ change / weights.sum())
        matrix = matrix @ small_change(*change / max(1, length_px / _LONGEST_STEP_PX))
        if length_px < _SETTLED_PX:
            break
    return a.pose_of(b, matrix)


def likeness(a: Detail, b: Detail, motion: Motion) -> tuple[float, float]:
    """The correlation of two frames over the part that both show, and that part's share of the smaller frame."""
    matrix = a.pixels_to(b, motion)
    both = a.inside * a.sampled(b.inside, matrix)
    first, second = a.values * both, a.sampled(b.values, matrix) * both
    correlation = float(np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-6))
    smaller_px = min(a.area_px, b.area_px / float(np.linalg.det(matrix)))
    return max(correlation, 0.0), min(float(both.sum()) / max(smaller_px, 1), 1.0)
