"""Pairs that someone else drew: CSV lists and HDF5 arrays."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.concurrency import threaded_map
from fathomer.core.errors import InputError
from fathomer.io.csv_files import Row, read_table
from fathomer.io.files import child_named
from fathomer.io.images import as_image, resize
from fathomer.io.intensity import to_uint8, white_level
from fathomer.sonar.data.annotations import class_key
from fathomer.sonar.data.pairs import (
    BACKGROUND,
    MATCH,
    MOST_PATCHES,
    NO_CLASS,
    OTHER_CLASS,
    UNKNOWN,
    PairSet,
    open_hdf5,
)
from fathomer.sonar.patches import PATCH, as_patches, cut

_COLUMNS = {
    **{
        f"frame_{s}": (s, f"patch_{s}", f"image_{s}", f"file_{s}", f"path_{s}", f"image{n}", f"patch{n}")
        for n, s in enumerate("ab", 1)
    },
    **{f"{axis}_{s}": () for axis in "xy" for s in "ab"},
    "label": ("match", "is_match"),
    "kind": (),
}
_LABELS = {
    "1": True,
    "1.0": True,
    "1,0": True,
    "true": True,
    "yes": True,
    "0": False,
    "0.0": False,
    "0,0": False,
    "false": False,
    "no": False,
}
_NEGATIVE_KINDS = {"other-class": OTHER_CLASS, "background": BACKGROUND}
Window = tuple[str, tuple[float, float] | None]


def _with_classes(patches: Array, pairs: Array, kinds: Array) -> PairSet:
    """Patches that are joined by matches form a class."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    matched = pairs[kinds == MATCH]
    groups = connected_components(
        coo_array((np.ones(len(matched)), tuple(matched.T)), (len(patches),) * 2), directed=False
    )[1]
    classes, members = np.full(len(patches), NO_CLASS), np.unique(matched)
    numbers, classes[members] = np.unique(groups[members], return_inverse=True)
    return PairSet(patches, classes, [str(n) for n in range(len(numbers))], pairs, kinds)


def _window(row: Row, side: str) -> Window:
    centred = row.cells.get(f"x_{side}") or row.cells.get(f"y_{side}")
    return row.text(f"frame_{side}"), (row.number(f"x_{side}"), row.number(f"y_{side}")) if centred else None


def _kind(row: Row) -> int:
    label = row.text("label").lower()
    if label not in _LABELS:
        raise row.error(f"the label is {label!r}", "Write 1 for a match and 0 otherwise")
    return MATCH if _LABELS[label] else _NEGATIVE_KINDS.get(class_key(row.cells.get("kind", "")), UNKNOWN)


def read_pair_list(path: Path) -> PairSet:
    """A CSV of two images and a label a row; with x and y columns, the patches are windows centred there.

    Images lie beside the list or in a folder named images. Patches are ordered by image.
    """
    rows = read_table(path, _COLUMNS, ("frame_a", "frame_b", "label"))
    ends = [(_window(row, "a"), _window(row, "b")) for row in rows]
    kinds = np.array([_kind(row) for row in rows])
    centres: dict[str, dict[tuple[float, float] | None, Row]] = defaultdict(dict)
    for row, windows in zip(rows, ends, strict=True):
        for name, centre in windows:
            centres[name].setdefault(centre, row)
    folders = [path.parent, child_named(path.parent, "images", "frames", "patches") or path.parent]

    def patches_of(name: str) -> Array:
        file = next((file for folder in folders if (file := folder / name.replace("\\", "/")).is_file()), None)
        if file is None:
            raise next(iter(centres[name].values())).error(
                f"there is no image {name}", "Put it beside the list, or in images/"
            )
        image = as_image(file, grey=True)
        for centre, row in centres[name].items():
            if centre and not (0 <= centre[0] <= image.shape[1] and 0 <= centre[1] <= image.shape[0]):
                raise row.error(f"the centre {centre} is outside {name}")
        return as_patches([image if centre is None else cut(image, *centre) for centre in centres[name]])

    number = {window: n for n, window in enumerate((name, centre) for name in centres for centre in centres[name])}
    pairs = np.array([(number[a], number[b]) for a, b in ends])
    return _with_classes(np.concatenate(list(threaded_map(patches_of, centres))), pairs, kinds)


def _one(path: Path, candidates: dict[str, Any], named: str | None, what: str, prefer: str) -> Any:
    names = [name for name in candidates if name == (named or name).strip("/")]
    names = [name for name in names if prefer in name.lower()] or names
    if len(names) != 1:
        cause = f"the arrays that have the shape of {what} are: {', '.join(candidates) or 'none'}"
        raise InputError(path, cause, f"Name one with --{what}-key")
    return candidates[names[0]]


def read_pair_arrays(path: Path, part: str, pairs_key: str | None = None, labels_key: str | None = None) -> PairSet:
    """An HDF5 file with N x 2 x H x W or N x H x W x 2 pairs and N labels, in which 1 is a match."""
    with open_hdf5(path) as file:
        arrays: dict[str, Any] = {}
        file.visititems(lambda name, item: arrays.update({name: item} if hasattr(item, "shape") else {}))
        stacks = {name: a for name, a in arrays.items() if a.ndim in (4, 5) and 2 in (a.shape[1], a.shape[-1])}
        stack = _one(path, stacks, pairs_key, "pairs", part)
        shapes = (len(stack),), (len(stack), 1), (len(stack), 2)
        if 2 * len(stack) > MOST_PATCHES or stack.size > 4096**2 * max(len(stack), 1):
            raise InputError(path, f"it is past the limit of {MOST_PATCHES // 2:,} pairs", "Split it")
        labels = _one(path, {name: a for name, a in arrays.items() if a.shape in shapes}, labels_key, "labels", part)[
            ()
        ]
        if not np.isin(labels, (0, 1)).all():
            raise InputError(path, "its labels are not all 0 or 1", "Name the right array with --labels-key")
        blocks = [slice(start, start + 256) for start in range(0, len(stack), 256)]
        # One scale for the whole file: patch by patch, a dark one would be stretched.
        extremes = [(np.nanmin(values := stack[block]), np.nanmax(values)) for block in blocks]
        low, peak = min(np.min(extremes), 0), np.max(extremes)
        patches = np.empty((len(stack), 2, PATCH, PATCH), np.uint8)
        for block in blocks:
            values = stack[block] if stack.shape[1] == 2 else np.moveaxis(stack[block], -1, 1)
            values = (values - low) / (peak - low) if low < 0 else values
            values = to_uint8(values, 1.0 if low < 0 else white_level([np.asarray(peak, values.dtype)]))
            patches[block] = [[resize(as_image(patch, grey=True), (PATCH, PATCH)) for patch in pair] for pair in values]
    kinds = np.where(labels.reshape(len(patches), -1)[:, -1] == 1, MATCH, UNKNOWN)
    first: dict[bytes, int] = {}
    flat = patches.reshape(-1, PATCH, PATCH)
    kept, pairs = np.unique([first.setdefault(patch.tobytes(), n) for n, patch in enumerate(flat)], return_inverse=True)
    return _with_classes(flat[kept], pairs.reshape(-1, 2), kinds)


def hold_out(pairs: PairSet, origin: Path) -> dict[str, PairSet]:
    """A training and a validation part that share no patch; pairs that would join the two are dropped."""
    boundary, parts = round(0.75 * len(pairs.patches)), {}
    for name, start, end in (("train", 0, boundary), ("validation", boundary, len(pairs.patches))):
        inside = ((pairs.pairs >= start) & (pairs.pairs < end)).all(axis=1)
        part = _with_classes(pairs.patches[start:end], pairs.pairs[inside] - start, pairs.kinds[inside])
        parts[name] = part.require_both_labels(f"{origin} ({name} part)")
    return parts
