"""The standard deviation of each disparity, as the root sum of squares of its causes."""

import cv2
import numpy as np

from fathomer.core.arrays import Array, size_of
from fathomer.depth.two_eyes.maps import blurred, local_range
from fathomer.depth.two_eyes.refinement import Refined
from fathomer.depth.two_eyes.settings import ErrorWeights
from fathomer.io.images import resize

# A share of the width: the usual reprojection error of a calibration, 0.3 pixels in 720. No image can show it.
_CALIBRATION_ERROR = 0.0004
_LEAST_INFORMATION = 1e-3
_LEAST_UNLIKENESS = 0.04  # a highlight that is alike in both eyes may be bright metal, but is still suspect
_HIGHEST_BUMP = 0.5  # pixels of disparity; a higher one is a real shape, such as an instrument


def error_causes(refined: Refined, matched: Array, glare: Array) -> dict[str, Array]:
    """One map for each of `ErrorWeights`. They have half the working size, and count in working pixels."""
    width, height = size_of(matched)
    size = width // 2, height // 2
    disparity = resize(refined.disparity, size)
    unmatched = 1 - resize(matched.astype(np.float32), size)
    unlike = 1 - resize(refined.correlation, size)
    bumps = np.abs(disparity - blurred(disparity, sigma=4))
    distance_to_match = cv2.distanceTransform((unmatched > 0.5).view(np.uint8), cv2.DIST_L2, maskSize=3)
    return {
        "calibration": np.full_like(disparity, _CALIBRATION_ERROR * width),
        "blank": 1 / np.sqrt(blurred(resize(refined.information, size), sigma=6) + _LEAST_INFORMATION),
        "highlight": blurred(resize(glare, size), sigma=3) * (unlike + _LEAST_UNLIKENESS),
        "roughness": blurred(np.minimum(bumps, _HIGHEST_BUMP), sigma=3),
        "edge": local_range(disparity, radius=1),
        "occlusion": local_range(disparity, radius=12) * np.square(blurred(unmatched, sigma=6)),
        "gap": np.minimum(distance_to_match, width),
    }


def deviation(causes: dict[str, Array], weights: ErrorWeights) -> Array:
    """One standard deviation from its causes."""
    return np.sqrt(sum(np.square(weight * causes[name]) for name, weight in weights))
