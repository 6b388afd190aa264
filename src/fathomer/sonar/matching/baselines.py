"""Matching without learning. Each takes patches and M x 2 pairs, and gives raw values that rise with likeness."""

from collections.abc import Callable
from functools import partial
from typing import Any

import cv2
import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.concurrency import threaded_map


def _correlation(prepare: Callable[[Array], Array], patches: Array, pairs: Array) -> Array:
    def unit(number: int) -> Array:
        values = prepare(patches[number].astype(np.float32)).ravel()
        values = values - values.mean()
        return values / (np.linalg.norm(values) + 1e-3)

    used, ends = np.unique(pairs, return_inverse=True)
    units = [unit(number) for number in used]
    return np.array([units[a] @ units[b] for a, b in ends.reshape(-1, 2)], np.float32)


def _difference_of_gaussians(patch: Array) -> Array:
    return cv2.GaussianBlur(patch, (0, 0), 3) - cv2.GaussianBlur(patch, (0, 0), 12)


def _keypoints(create: Callable[[], Any], norm: int, patches: Array, pairs: Array) -> Array:
    """The share of keypoints whose best match passes the ratio test."""
    used = np.unique(pairs)
    found = dict(zip(used, threaded_map(lambda n: create().detectAndCompute(patches[n], None)[1], used), strict=True))

    def share(a: Array | None, b: Array | None) -> float:
        if a is None or b is None or min(len(a), len(b)) < 2:
            return 0.0
        nearest = cv2.BFMatcher(norm).knnMatch(a, b, k=2)
        return sum(best.distance < 0.8 * second.distance for best, second in nearest) / len(a)

    return np.array([(share(found[a], found[b]) + share(found[b], found[a])) / 2 for a, b in pairs], np.float32)


BASELINES: dict[str, Callable[[Array, Array], Array]] = {
    "correlation": partial(_correlation, lambda patch: patch),
    "band-pass": partial(_correlation, _difference_of_gaussians),
    "sift": partial(_keypoints, lambda: cv2.SIFT_create(100), cv2.NORM_L2),
    "orb": partial(_keypoints, lambda: cv2.ORB_create(100, edgeThreshold=15, patchSize=21), cv2.NORM_HAMMING),
}
