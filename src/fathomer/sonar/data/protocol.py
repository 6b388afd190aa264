"""Dataset D's protocol: cutting a patch around each object, and drawing twenty pairs for it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.progress import tracked
from fathomer.io.frames import spread
from fathomer.sonar.data.boxes import Box
from fathomer.sonar.data.labelled import Labelled
from fathomer.sonar.data.pairs import BACKGROUND, MATCH, NO_CLASS, OTHER_CLASS, PARTS, PairSet, Scene
from fathomer.sonar.data.splits import Part
from fathomer.sonar.patches import PATCH, as_patches, cut, resize_fan

_MATCHES, _NON_MATCHES = 10, 10  # for each object
_SEABED_PATCHES_AN_OBJECT = 2  # distinct ones; pairs reuse them
_SEABED_TRIES = 30  # random places for each seabed patch that is wanted
_SEABED_MARGIN = 1 / 8  # of a window's side, between its centre and any box
_LEAST_INSIDE = 0.3  # of a seabed window lies inside the fan
_SCENES = 60  # of each kind: with the validation classes, and without


def draw_pairs(classes: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """M x 2 pairs of patches and their kinds, given each patch's class.

    An object gets ten partners of its class, five of another and five of seabed, or ten of the one kind there is.

    >>> pairs, kinds = draw_pairs(np.array([0, 0, 1, 1, NO_CLASS]), np.random.default_rng(0))
    >>> np.bincount(kinds).tolist()
    [40, 20, 20]
    """
    is_object = classes != NO_CLASS
    seabed = np.flatnonzero(~is_object)
    rows = [np.zeros((0, 3), int)]
    for number in np.unique(classes[is_object]):
        own = np.flatnonzero(classes == number)
        others = np.flatnonzero(is_object & (classes != number))
        if len(own) > 1:
            shifts = rng.integers(1, len(own), (len(own), _MATCHES))  # never 0, which would pair a patch with itself
            partners = own[(np.arange(len(own))[:, None] + shifts) % len(own)]
            rows.append(_pair_rows(own, partners, MATCH))
        pools = {kind: pool for kind, pool in ((OTHER_CLASS, others), (BACKGROUND, seabed)) if len(pool)}
        for kind, pool in pools.items():
            rows.append(_pair_rows(own, rng.choice(pool, (len(own), _NON_MATCHES // len(pools))), kind))
    table = np.concatenate(rows)
    return table[:, :2], table[:, 2]


def _pair_rows(patches: Array, partners: Array, kind: int) -> Array:
    """A row of the patch, the partner and the kind, for each of N patches' K partners."""
    return np.column_stack([np.repeat(patches, partners.shape[1]), partners.ravel(), np.full(partners.size, kind)])


def _seabed_windows(image: Array, boxes: Sequence[Box], count: int, side: int, rng: np.random.Generator) -> list[Array]:
    """Windows centred inside the fan and clear of every box. Like a sliding window, they may show part of an object."""
    windows: list[Array] = []
    for x, y in rng.integers(0, image.shape[::-1], (_SEABED_TRIES * count, 2)).tolist():
        if len(windows) == count:
            break
        if not image[y, x] or any(box.contains(x, y, margin=_SEABED_MARGIN * side) for box in boxes):
            continue
        window = cut(image, x, y, side)
        if np.count_nonzero(window) > _LEAST_INSIDE * window.size:
            windows.append(window)
    return windows


def build_part(
    data: Labelled, frames: Sequence[Path], classes: set[str], side: int, seed: Sequence[int], keep_scale: bool = False
) -> PairSet:
    """Cut the patches of some frames, and pair them. Crops are resized, or with `keep_scale` cut or padded."""
    rng, class_names = np.random.default_rng(seed), sorted(classes)
    objects = {frame: [box for box in data.frames[frame] if box.name in classes] for frame in frames}
    object_count = sum(len(boxes) for boxes in objects.values())
    seabed_a_frame = math.ceil(_SEABED_PATCHES_AN_OBJECT * object_count / max(len(frames), 1))
    patches, numbers = [as_patches([])], []
    for frame, image in tracked(data.images(frames), "Cutting patches", len(frames)):
        if data.are_crops:
            crop = cut(image, image.shape[1] // 2, image.shape[0] // 2) if keep_scale else image
            windows, seabed = [crop] * len(objects[frame]), []
        else:
            windows = [cut(image, *box.centre, side) for box in objects[frame]]
            seabed = _seabed_windows(image, data.frames[frame], seabed_a_frame, side, rng)
        patches.append(as_patches(windows + seabed))
        numbers += [class_names.index(box.name) for box in objects[frame]] + [NO_CLASS] * len(seabed)
    patch_classes = np.array(numbers, int)
    pairs, kinds = draw_pairs(patch_classes, rng)
    return PairSet(np.concatenate(patches), patch_classes, class_names, pairs, kinds)


def _validation_scenes(data: Labelled, parts: dict[str, Part], side: int) -> list[Scene]:
    """Whole frames at the patches' scale: some that show the validation classes, and some that do not."""
    validation, training = parts["validation"], parts["train"]
    without = [] if validation.classes & training.classes else training.frames
    frames = [group[index] for group in (validation.frames, without) for index in spread(range(len(group)), _SCENES)]
    scale, scenes = PATCH / side, []
    for frame, image in data.images(frames):
        boxes = [box.scaled(scale, scale) for box in data.frames[frame] if box.name in validation.classes]
        size = round(image.shape[1] * scale), round(image.shape[0] * scale)
        scenes.append(Scene(resize_fan(image, size), boxes))
    return scenes


def build_parts(
    data: Labelled, parts: dict[str, Part], wanted: Sequence[str] = PARTS, side: int = PATCH, seed: int = 0
) -> dict[str, PairSet]:
    """The pairs of the wanted parts of a split. `side` is that of the window around each object."""
    built = {}
    for name in wanted:
        pairs = build_part(data, parts[name].frames, parts[name].classes, side, seed=(seed, PARTS.index(name)))
        if name == "validation" and not data.are_crops:
            pairs = replace(pairs, scenes=_validation_scenes(data, parts, side))
        built[name] = pairs.require_both_labels(f"{data.origin} ({name} part)")
    return built
