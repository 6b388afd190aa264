"""From scattered matches to a whole map with its depth edges in the right places.

An instrument's outline outweighs the faint tissue beside it, which is then matched as part of the instrument. This
halo is trimmed back to the outline in the image.
"""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from fathomer.core.arrays import Array
from fathomer.depth.two_eyes.maps import chosen, interpolated, local_range, square, wide_mean
from fathomer.depth.two_eyes.survey import Survey

JUMP = 3.0  # pixels of disparity; a larger step between neighbours is a depth edge, and a smaller one a slope
_LEAST_STEP = 2.0  # pixels of disparity, across an occlusion
_OFF_SLOPE = 1.5  # pixels of disparity by which the surface around an outline departs from a plane
_SURROUNDINGS_SIGMA = 32  # pixels
_FOREGROUND_WEIGHT = 0.003  # a gap between an instrument and tissue is nearly always tissue
_OCCLUSION_SLACK = 6  # pixels that matching loses around a true occlusion
_HALO = 6  # pixels by which a near object can spread over blank tissue
_BLANK_SHARE = 0.25  # of the strongest edge nearby; a place with less contrast cannot hold a match against that edge
_CLEAR_EDGE = 30  # grey levels
_MEDIAN_SIDE = 5


@dataclass(frozen=True)
class Outlines:
    """The strong edges of the image around which the depth changes too."""

    line: Array  # bool: on such an edge
    halo: Array  # bool: blank, and so close to the edge that a match there says only where the edge is

    @classmethod
    def find(cls, colour: Array, disparity: Array) -> Self:
        """The outlines in an RGB image."""
        cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
        contrast = np.maximum.reduce(cv2.split(cv2.morphologyEx(colour, cv2.MORPH_GRADIENT, cross)))
        strongest = cv2.dilate(contrast, square(_HALO + 1))
        off_slope = cv2.blur(disparity, (3, 3)) - cv2.blur(disparity, (4 * _HALO + 1, 4 * _HALO + 1))
        depth_changes = local_range(off_slope, _HALO + 1) > _OFF_SLOPE
        nearby = (strongest > _CLEAR_EDGE) & depth_changes
        blank = contrast < np.float32(_BLANK_SHARE) * strongest
        return cls(line=nearby & ~blank, halo=nearby & blank)


def filled(disparity: Array, matched: Array, found: Survey, ignored: Array) -> Array:
    """A disparity for every pixel. A gap takes the survey's matches, or else the background around it."""
    known = chosen(matched, disparity, found.disparity)
    weights = ((matched | found.matched) & ~ignored).astype(np.float32)
    foreground = known > wide_mean(known, weights, _SURROUNDINGS_SIGMA) + JUMP
    weights[foreground] *= _FOREGROUND_WEIGHT
    whole = chosen(matched, disparity, interpolated(known, weights))
    _fill_occlusions(whole, matched)
    return cv2.medianBlur(whole, _MEDIAN_SIDE)


def _fill_occlusions(disparity: Array, matched: Array) -> None:
    """Continue the background, in place, through the gaps that a near object hides from the right eye.

    Such a gap lies just left of the object, and is about as wide as the step in disparity.
    """
    gaps = ~matched
    gaps[:, [0, -1]] = False  # so that every gap has both ends in its own row
    values = disparity.reshape(-1)
    pixels = np.flatnonzero(gaps)
    changes = np.flatnonzero(np.diff(gaps.reshape(-1)))
    before, after = changes[0::2], changes[1::2] + 1
    widths = after - before - 1
    steps = values[after] - values[before]
    occluded = (steps > _LEAST_STEP) & (widths < 2 * steps + _OCCLUSION_SLACK)
    values[pixels[np.repeat(occluded, widths)]] = np.repeat(values[before[occluded]], widths[occluded])


def without_halos(disparity: Array, outlines: Outlines) -> Array:
    """Let the background grow back through each halo, until it meets the outline."""
    barrier = chosen(outlines.halo, np.zeros_like(disparity), np.full_like(disparity, np.inf))
    for _ in range(_HALO):
        farthest_neighbour = cv2.erode(disparity + barrier, square(1)) + barrier
        overgrown = disparity - farthest_neighbour > JUMP
        if not overgrown.any():
            break
        disparity = chosen(overgrown, farthest_neighbour, disparity)
    return cv2.medianBlur(disparity, _MEDIAN_SIDE)
