"""From scattered matches to a whole map with its depth edges in the right places."""

import cv2
import numpy as np

from fathomer.core.arrays import Array
from fathomer.depth.two_eyes.maps import chosen, interpolated, local_range, square
from fathomer.depth.two_eyes.search import Survey

JUMP = 3.0  # pixels of disparity; a larger step between neighbours is a depth edge, and a smaller one a slope
_OCCLUSION_SLACK = 6  # pixels that matching loses around a true occlusion
_HALO = 6  # pixels by which a near object can spread over blank tissue
_BLANK_SHARE = 0.25  # of the strongest edge nearby; a place with less contrast cannot hold a match against that edge
_CLEAR_EDGE = 30  # grey levels


def filled(disparity: Array, matched: Array, found: Survey) -> Array:
    """A disparity for every pixel. A gap takes the survey's matches, or else what lies around it."""
    known = (matched | found.matched).astype(np.float32)
    smooth = interpolated(chosen(matched, disparity, found.disparity), known)
    whole = chosen(matched, disparity, smooth)
    _fill_occlusions(whole, matched)
    return cv2.medianBlur(whole, 5)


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
    occluded = (steps > 2) & (widths < 2 * steps + _OCCLUSION_SLACK)
    values[pixels[np.repeat(occluded, widths)]] = np.repeat(values[before[occluded]], widths[occluded])


def without_halos(disparity: Array, colour: Array) -> Array:
    """Trim near objects back to their outlines in the RGB image.

    An instrument's outline outweighs the faint tissue beside it, which is then matched as part of the instrument.
    So the background grows back through such blank pixels, and stops at the outline.
    """
    contrast = np.maximum.reduce(cv2.split(local_range(cv2.GaussianBlur(colour, (3, 3), 0), 1)))
    strongest = cv2.dilate(contrast, square(_HALO + 1))
    blank = (contrast < np.float32(_BLANK_SHARE) * strongest) & (strongest > _CLEAR_EDGE)
    barrier = chosen(blank, np.zeros_like(disparity), np.full_like(disparity, np.inf))
    for _ in range(_HALO):
        farthest_neighbour = cv2.erode(disparity + barrier, square(1)) + barrier
        disparity = chosen(disparity - farthest_neighbour > JUMP, farthest_neighbour, disparity)
    return cv2.medianBlur(disparity, 5)
