"""Pairs from a recording with no labels: a place matches itself under a known warp and new speckle."""

from collections.abc import Sequence

import cv2
import numpy as np

from fathomer.core.arrays import Array
from fathomer.io.frames import spread
from fathomer.sonar.data.pairs import BACKGROUND, MATCH, NO_CLASS, PairSet
from fathomer.sonar.patches import PATCH, as_patches, band_pass, cut
from fathomer.sonar.recordings.recording import Recording

_MOST_FRAMES, _PLACES = 300, 2400


def _second_view(image: Array, x: int, y: int, rng: np.random.Generator) -> Array:
    matrix = cv2.getRotationMatrix2D((x, y), rng.uniform(-15, 15), rng.uniform(0.92, 1.08))
    matrix[:, 2] += PATCH // 2 - np.array([x, y]) + rng.uniform(-3, 3, 2)
    window = cv2.warpAffine(image, matrix, (PATCH, PATCH), flags=cv2.INTER_NEAREST)
    speckle = 1 + 0.4 * cv2.GaussianBlur(rng.standard_normal(window.shape, np.float32), (0, 0), 0.7)
    return np.where(window > 0, np.clip(cv2.medianBlur(window, 3) * speckle * rng.uniform(0.8, 1.2), 1, 255), 0).astype(
        np.uint8
    )


def _part(recording: Recording, indices: Sequence[int], places: int, rng: np.random.Generator) -> PairSet:
    views = []
    for _, fan in recording.read(indices):
        # Places with structure are drawn more often: bare speckle has nothing to recognise.
        weights = (np.abs(band_pass(fan.image, 3, 12)) + 1e-3 * (fan.image > 0) + 1e-9).ravel().astype(float)
        drawn = rng.choice(len(weights), min(-(-places // len(indices)), 200), p=weights / weights.sum())
        for y, x in np.transpose(np.unravel_index(drawn, fan.image.shape)).tolist():
            views += [cut(fan.image, x, y), _second_view(fan.image, x, y, rng)]
    first = np.arange(0, len(views), 2)
    pairs = np.concatenate([np.c_[first, first + 1], np.c_[first, np.roll(first + 1, len(first) // 2)]])
    return PairSet(
        as_patches(views), np.full(len(views), NO_CLASS), [], pairs, np.repeat([MATCH, BACKGROUND], len(first))
    )


def warped_pairs(recording: Recording, seed: int) -> dict[str, PairSet]:
    """A training part, and a validation part from the last fifth of the frames."""
    indices, rng = spread(recording.indices, _MOST_FRAMES), np.random.default_rng(seed)
    boundary = len(indices) - max(1, len(indices) // 5)
    return {
        "train": _part(recording, indices[:boundary] or indices, _PLACES, rng).require_both_labels(recording.path),
        "validation": _part(recording, indices[boundary:], _PLACES // 5, rng).require_both_labels(recording.path),
    }
