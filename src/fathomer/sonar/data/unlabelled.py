"""Pairs from a recording with no labels: a place matches itself under a known warp and new speckle."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from fathomer.core.arrays import Array
from fathomer.io.frames import spread
from fathomer.sonar.data.pairs import BACKGROUND, MATCH, NO_CLASS, PairSet
from fathomer.sonar.patches import PATCH, as_patches, band_pass, cut
from fathomer.sonar.recordings.recording import Recording

_MOST_FRAMES = 300
_TRAINING_PLACES, _VALIDATION_PLACES = 2400, 480
_MOST_PLACES_A_FRAME = 200  # more would overlap almost wholly
_VALIDATION_SHARE = 0.2  # of the frames
_STRUCTURE_PX = 3, 12  # the band of sizes that is coarser than speckle and finer than the sonar's lighting
# How much a second view differs, which is about as much as the next few pings do.
_TURN_DEG, _ZOOM, _SHIFT_PX, _GAIN = 15, 0.08, 3, 0.2
_SPECKLE_STRENGTH, _SPECKLE_GRAIN_PX = 0.4, 0.7


def warped_pairs(recording: Recording, seed: int) -> dict[str, PairSet]:
    """A training part, and a validation part from the last fifth of the frames."""
    indices, rng = spread(recording.indices, _MOST_FRAMES), np.random.default_rng(seed)
    held_out = max(1, int(_VALIDATION_SHARE * len(indices)))
    training = indices[:-held_out] or indices  # a single frame has to serve both
    return {
        "train": _part(recording, training, _TRAINING_PLACES, rng),
        "validation": _part(recording, indices[-held_out:], _VALIDATION_PLACES, rng),
    }


def _part(recording: Recording, indices: Sequence[int], places: int, rng: np.random.Generator) -> PairSet:
    """Each place's first view is paired with its second view, and with that of a place from a distant frame."""
    places_a_frame = min(math.ceil(places / len(indices)), _MOST_PLACES_A_FRAME)
    views = []
    for _, fan in recording.read(indices):
        for x, y in _places(fan.image, places_a_frame, rng):
            views += [cut(fan.image, x, y), _second_view(fan.image, x, y, rng)]
    firsts = np.arange(0, len(views), 2)
    seconds = firsts + 1
    distant_seconds = np.roll(seconds, len(seconds) // 2)
    pairs = PairSet(
        patches=as_patches(views),
        classes=np.full(len(views), NO_CLASS),
        class_names=[],
        pairs=np.concatenate([np.column_stack([firsts, seconds]), np.column_stack([firsts, distant_seconds])]),
        kinds=np.repeat([MATCH, BACKGROUND], len(firsts)),
    )
    return pairs.require_both_labels(recording.path)


def _places(image: Array, count: int, rng: np.random.Generator) -> list[tuple[int, int]]:
    """Random pixels, more often where there is structure: bare speckle has nothing to recognise."""
    structure = np.abs(band_pass(image, *_STRUCTURE_PX))
    # The small terms let a featureless fan, and then even a blank image, give places all the same.
    weights = (structure + np.where(image > 0, 1e-3, 0) + 1e-9).ravel()
    rows, columns = np.unravel_index(rng.choice(len(weights), count, p=weights / weights.sum()), image.shape)
    return list(zip(columns.tolist(), rows.tolist(), strict=True))


def _second_view(image: Array, x: int, y: int, rng: np.random.Generator) -> Array:
    turn_deg, zoom = rng.uniform(-_TURN_DEG, _TURN_DEG), rng.uniform(1 - _ZOOM, 1 + _ZOOM)
    matrix = cv2.getRotationMatrix2D(center=(x, y), angle=turn_deg, scale=zoom)
    matrix[:, 2] += PATCH // 2 - np.array([x, y]) + rng.uniform(-_SHIFT_PX, _SHIFT_PX, 2)
    window = cv2.warpAffine(image, matrix, (PATCH, PATCH), flags=cv2.INTER_NEAREST)
    noise = cv2.GaussianBlur(rng.standard_normal(window.shape, np.float32), (0, 0), _SPECKLE_GRAIN_PX)
    despeckled = cv2.medianBlur(window, 3)
    view = despeckled * (1 + _SPECKLE_STRENGTH * noise) * rng.uniform(1 - _GAIN, 1 + _GAIN)
    return np.where(window > 0, np.clip(view, 1, 255), 0).astype(np.uint8)
