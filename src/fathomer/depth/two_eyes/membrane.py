"""A sheet of springs between neighbouring pixels, and the solver that lets it settle."""

import cv2
import numpy as np

from fathomer.core.arrays import Array
from fathomer.depth.two_eyes.edges import Outlines
from fathomer.depth.two_eyes.maps import TINY

_SLACK_STEP = 0.5  # pixels of disparity; across a step this large, neighbours hold each other a quarter as strongly
_ACROSS_OUTLINE = 0.03  # the share of its strength that a spring keeps between an outline and its halo
_ITERATIONS = 8  # surfaces settle in 6, and halos need the rest
_LEVELS = 5


class Membrane:
    """Springs between neighbouring pixels, which go slack at depth edges. A plane leaves them in balance."""

    def __init__(self, disparity: Array, outlines: Outlines, smoothness: float) -> None:
        # On flat arrays, a pixel's neighbours are 1 and one row further on.
        width = disparity.shape[1]
        values, line, halo = disparity.ravel(), outlines.line.ravel(), outlines.halo.ravel()
        self.springs = {}
        for offset in (1, width):
            slack = 1 + np.square((values[offset:] - values[:-offset]) / _SLACK_STEP)
            self.springs[offset] = smoothness / np.square(slack)
            across = (line[offset:] & halo[:-offset]) | (halo[offset:] & line[:-offset])
            self.springs[offset][across] *= _ACROSS_OUTLINE
        self.springs[1][width - 1 :: width] = 0  # a row's end is no neighbour of the next row's start

    def tension(self, heights: Array) -> Array:
        """How hard its neighbours pull each pixel down."""
        values = heights.ravel()
        total = np.zeros_like(values)
        for offset, springs in self.springs.items():
            pull = values[offset:] - values[:-offset]
            pull *= springs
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
            cv2.scaleAdd(direction, energy / previous_energy, guess, dst=direction)
            resistance = cv2.accumulateProduct(stiffness, direction, self.tension(direction))
            length = energy / max(_inner(direction, resistance), TINY)
            cv2.scaleAdd(direction, length, step, dst=step)
            cv2.scaleAdd(resistance, -length, unbalanced, dst=unbalanced)
            previous_energy = energy
        return step

    def _compliances(self, stiffness: Array) -> list[Array]:
        """How far a unit force moves one pixel, at each level of a pyramid."""
        springs: Array = np.zeros(stiffness.size, np.float32)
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
