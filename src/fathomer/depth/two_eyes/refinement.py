"""Sub-pixel disparity: the surface that best fits the images where they have texture, and is smooth elsewhere."""

from dataclasses import dataclass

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
_EDGE_WEIGHT = 0.2  # the same beside a depth edge, where the images mix two surfaces and are not used
_HALO_WEIGHT = 0.01  # the same in a halo, which is left to follow the tissue beyond it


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
    surface, trust = on_surface.astype(np.float32), matched.astype(np.float32)
    start = chosen(on_surface, weighted_blur(disparity, surface, _START_SIGMA), disparity)

    alignment = Alignment.of(left, right, start, row_error, surface * (trust + _UNMATCHED_TRUST))
    row_step = alignment.row_error_step()
    residual = alignment.residual + alignment.down * row_step
    information = alignment.weights * alignment.along**2
    anchor = _MATCH_WEIGHT * trust + _EDGE_WEIGHT * (1 - surface)
    anchor[outlines.halo] = _HALO_WEIGHT

    membrane = Membrane(start, outlines, smoothness)
    force = alignment.weights * alignment.along * residual + anchor * (disparity - start) - membrane.tension(start)
    step = membrane.settle(force, stiffness=information + anchor)
    settled = start + step
    even = local_range(settled, 2) < _EVEN_RANGE
    settled = chosen(even, weighted_blur(settled, even.astype(np.float32), _FINAL_SIGMA), settled)
    return Refined(settled, row_error + row_step, information, alignment.correlation)
