"""Highlights: the lamp's reflection in wet tissue, which both eyes see behind the surface that reflects it."""

import cv2
import numpy as np

from fathomer.core.arrays import Array
from fathomer.depth.two_eyes.maps import chosen, square, wide_mean, without_islands

_SURROUNDINGS_SIGMA = 16  # pixels
_CLEAR_GLARE = 0.4  # of the range of grey levels
_REACH = 7  # pixels around a highlight that are matched with it
_LEAST_AREA = 150  # pixels; a smaller patch of matches that is left beside a pit is part of it
_PIT_RADIUS = 12  # pixels
_DEEPEST_SHARE = 0.5
_PIT_DEPTH = 1.5  # pixels of disparity


def glare_of(colour: Array) -> Array:
    """How much whiter each pixel of an RGB image is than its surroundings, from 0 to 1."""
    # Tissue is red and a highlight is white, so the weakest channel shows highlights best.
    whiteness = np.minimum.reduce(cv2.split(colour)).astype(np.float32) / 255
    return np.maximum(whiteness - wide_mean(whiteness, np.ones_like(whiteness), _SURROUNDINGS_SIGMA), 0)


def reflections(glare: Array, disparity: Array, matched: Array) -> Array:
    """Where a highlight has dug a pit into the matches. Glints that lie on the surface are good texture, and stay."""
    near_highlight = cv2.dilate(glare, square(_REACH)) > _CLEAR_GLARE
    if not near_highlight.any():
        return near_highlight
    believed = chosen(matched, disparity, np.full_like(disparity, disparity.min()))
    without_pits = cv2.morphologyEx(believed, cv2.MORPH_CLOSE, square(_PIT_RADIUS))
    depth = without_pits - believed
    # A reflection in a flat or bulging surface is at most twice as far as the surface. Anything farther is a real gap.
    pits = near_highlight & (depth > _PIT_DEPTH) & (~matched | (depth < _DEEPEST_SHARE * np.abs(without_pits)))
    specks = matched & ~without_islands(disparity, matched & ~pits, _LEAST_AREA)
    return pits | (specks & cv2.dilate((pits & matched).view(np.uint8), square(_REACH)).view(bool))
