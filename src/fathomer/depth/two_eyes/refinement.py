"""Sub-pixel disparity: the surface that best fits the images where they have texture, and is smooth elsewhere."""

from dataclasses import dataclass

import cv2
import numpy as np

from fathomer.core.arrays import Array
from fathomer.depth.two_eyes.alignment import Alignment
from fathomer.depth.two_eyes.edges import JUMP
from fathomer.depth.two_eyes.maps import TINY, chosen, eroded, local_range, weighted_blur
from fathomer.depth.two_eyes.views import View

_START_SIGMA = 1.5  # pixels; SGBM's values cling to whole pixels, and a blur takes those steps out
_FINAL_SIGMA = 2.0  # pixels; a membrane has a cusp at each well textured pixel, which tissue does not
_UNMATCHED_TRUST = 0.1  # a filled gap may be nearly right, and then its texture still helps
_MATCH_WEIGHT = 0.02  # of SGBM's value, beside about 1 for a well textured pixel
_EDGE_WEIGHT = 0.5  # the same beside a depth edge, where the images mix two surfaces and are not used
_SLACK_STEP = 0.7  # pixels of disparity; across a step this large, neighbours hold each other a quarter as strongly
_ITERATIONS = 6
_LEVELS = 6


@dataclass(frozen=True)
class Refined:
    """The final disparity, and the evidence for it."""

    disparity: Array
    row_error: Array
    information: Array  # the inverse variance of each pixel's own measurement
    correlation: Array


def refine(left: View, right: View, disparity: Array, matched: Array, row_error: Array, smoothness: float) -> Refined:
    """One Gauss-Newton step on the whole surface and on the row error."""
    on_surface = eroded(local_range(disparity, 2) < JUMP, 1)
    surface, trust = on_surface.astype(np.float32), matched.astype(np.float32)
    start = chosen(on_surface, weighted_blur(disparity, surface, _START_SIGMA), disparity)

    alignment = Alignment.of(left, right, start, row_error, surface * (trust + _UNMATCHED_TRUST))
    row_step = alignment.row_error_step()
    residual = alignment.residual + alignment.down * row_step
    information = alignment.weights * alignment.along**2
    anchor = _MATCH_WEIGHT * trust + _EDGE_WEIGHT * (1 - surface)

    membrane = _Membrane(start, smoothness)
    force = alignment.weights * alignment.along * residual + anchor * (disparity - start) - membrane.tension(start)
    step = membrane.settle(force, stiffness=information + anchor)
    settled = start + step
    settled = chosen(on_surface, weighted_blur(settled, surface, _FINAL_SIGMA), settled)
    return Refined(settled, row_error + row_step, information, alignment.correlation)


class _Membrane:
    """Springs between neighbouring pixels, which go slack across depth edges. A plane leaves them in balance."""

    def __init__(self, disparity: Array, smoothness: float) -> None:
        # On flat arrays, a pixel's neighbours are 1 and one row further on.
        width = disparity.shape[1]
        values = disparity.ravel()
        self.springs = {}
        for offset in (1, width):
            slack = 1 + np.square((values[offset:] - values[:-offset]) / _SLACK_STEP)
            self.springs[offset] = smoothness / np.square(slack)
        self.springs[1][width - 1 :: width] = 0  # a row's end is no neighbour of the next row's start

    def tension(self, heights: Array) -> Array:
        """How hard its neighbours pull each pixel down."""
        values = heights.ravel()
        total = np.zeros_like(values)
        for offset, springs in self.springs.items():
            pull = springs * (values[offset:] - values[:-offset])
            total[offset:] += pull
            total[:-offset] -= pull
        return total.reshape(heights.shape)

    def settle(self, force: Array, stiffness: Array) -> Array:
        """The step at which `stiffness * step + tension(step)` equals `force`, by conjugate gradients."""
        compliances = self._compliances(stiffness)
        step, direction = np.zeros_like(force), np.zeros_like(force)
        unbalanced, previous_energy = force.copy(), 1.0
        for _ in range(_ITERATIONS):
            guess = _respond(unbalanced, compliances)
            energy = _inner(unbalanced, guess)
            if energy < TINY:
                break
            direction = guess + (energy / previous_energy) * direction
            resistance = stiffness * direction + self.tension(direction)
            length = energy / max(_inner(direction, resistance), TINY)
            step += length * direction
            unbalanced -= length * resistance
            previous_energy = energy
        return step

    def _compliances(self, stiffness: Array) -> list[Array]:
        """How far a unit force moves one pixel, at each level of a pyramid."""
        springs = np.zeros(stiffness.size, np.float32)
        for offset, strengths in self.springs.items():
            springs[offset:] += strengths
            springs[:-offset] += strengths
        springs = springs.reshape(stiffness.shape)
        levels = []
        for _ in range(_LEVELS):
            levels.append(1 / (stiffness + springs + TINY))
            stiffness, springs = cv2.pyrDown(stiffness), cv2.pyrDown(springs) / 4
        return levels


def _respond(force: Array, compliances: list[Array]) -> Array:
    """The preconditioner: the sum of every level's response, so that one iteration reaches across a wide gap."""
    response = force * compliances[0]
    if len(compliances) > 1:
        response += cv2.pyrUp(_respond(cv2.pyrDown(force), compliances[1:]), dstsize=force.shape[::-1])
    return response


def _inner(a: Array, b: Array) -> float:
    return float(np.einsum("ij,ij", a, b))  # `vdot` would wake BLAS's threads, which then spin
