"""Sub-pixel disparity: the surface that best fits the images where they have texture, and is smooth elsewhere."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fathomer.core.arrays import Array
from fathomer.depth.two_eyes.alignment import Alignment
from fathomer.depth.two_eyes.edges import JUMP, Outlines
from fathomer.depth.two_eyes.maps import chosen, eroded, local_range, weighted_blur
from fathomer.depth.two_eyes.membrane import Membrane
from fathomer.depth.two_eyes.views import View

_START_SIGMA = 1.5  # pixels; SGBM's values cling to whole pixels, and a blur takes those steps out
_FINAL_SIGMA = 2.0  # pixels; a membrane has a cusp at each well textured pixel, which tissue does not
_EVEN_RANGE = 2.0  # pixels of disparity; a larger change within 5 pixels is not blurred
_UNMATCHED_TRUST = 0.1  # a filled gap may be nearly right, and then its texture still helps
_MATCH_WEIGHT = 0.02  # of SGBM's value, beside about 1 for a well textured pixel
_EDGE_WEIGHT = 0.2  # the same beside a depth edge, where the images mix two surfaces
_HALO_WEIGHT = 0.01  # the same in a halo, which is left to follow the tissue beyond it


@dataclass(frozen=True)
class _Evidence:
    """What the images say about a disparity map, once the rows have been levelled again."""

    pull: Array  # towards a higher disparity
    information: Array
    correlation: Array
    row_error: Array

    @classmethod
    def of(cls, left: View, right: View, disparity: Array, row_error: Array, trust: Array) -> Self:
        alignment = Alignment.of(left, right, disparity, row_error, trust)
        row_step = alignment.row_error_step()
        residual = alignment.residual + alignment.down * row_step
        sensitivity = alignment.weights * alignment.along
        return cls(sensitivity * residual, sensitivity * alignment.along, alignment.correlation, row_error + row_step)


@dataclass(frozen=True)
class Refined:
    """The final disparity, and the evidence for it."""

    disparity: Array
    row_error: Array
    information: Array  # the inverse variance of each pixel's own measurement
    correlation: Array


def refine(
    left: View, right: View, disparity: Array, matched: Array, row_error: Array, outlines: Outlines, smoothness: float
) -> Refined:
    """One Gauss-Newton step on the whole surface and on the row error."""
    on_surface = eroded(local_range(disparity, 2) < JUMP, 1) & ~outlines.halo
    start = _smoothed(disparity, on_surface, _START_SIGMA)
    trust = matched.astype(np.float32) + _UNMATCHED_TRUST
    trust[~on_surface] = 0
    evidence = _Evidence.of(left, right, start, row_error, trust)

    anchor = _MATCH_WEIGHT * matched.astype(np.float32)
    anchor[~on_surface] += _EDGE_WEIGHT
    anchor[outlines.halo] = _HALO_WEIGHT
    membrane = Membrane(start, outlines, smoothness)
    force = evidence.pull + anchor * (disparity - start) - membrane.tension(start)
    settled = start + membrane.settle(force, stiffness=evidence.information + anchor)
    settled = _smoothed(settled, local_range(settled, 2) < _EVEN_RANGE, _FINAL_SIGMA)
    return Refined(settled, evidence.row_error, evidence.information, evidence.correlation)


def _smoothed(disparity: Array, where: Array, sigma: float) -> Array:
    """Blur the pixels of a mask among themselves."""
    return chosen(where, weighted_blur(disparity, where.astype(np.float32), sigma), disparity)
