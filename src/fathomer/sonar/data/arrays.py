"""Pairs that someone else drew, as arrays in an HDF5 file."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.errors import InputError
from fathomer.io.frames import spread
from fathomer.io.intensity import to_uint8, white_level
from fathomer.sonar.data.options import ArrayKeys
from fathomer.sonar.data.pairs import MATCH, MOST_PATCHES, UNKNOWN, PairSet, open_hdf5
from fathomer.sonar.patches import PATCH, as_patches

_MOST_VALUES_A_PAIR = 4096**2
_VALUES_AT_A_TIME = 4_000_000  # are read, and as many decide the intensity scale
_OUTLIER_SHARE = 0.001  # of the values at either end decide nothing


def read_pair_arrays(path: Path, part: str, keys: ArrayKeys) -> PairSet:
    """An HDF5 file with N x 2 x H x W or N x H x W x 2 pairs and N labels, in which 1 is a match.

    Where several arrays have the right shape, `keys` names one, or else the one with `part` in its name is taken.
    """
    with open_hdf5(path) as file:
        arrays = _arrays_in(file)
        stacks = {name: array for name, array in arrays.items() if _is_stack_of_pairs(array)}
        stack = _chosen(path, stacks, keys.pairs_key, "pairs", part)
        count = len(stack)
        if 2 * count > MOST_PATCHES or stack.size > _MOST_VALUES_A_PAIR * count:
            cause = f"it is past the limit of {MOST_PATCHES // 2:,} pairs, or of {_MOST_VALUES_A_PAIR:,} values a pair"
            raise InputError(path, cause, "Split it")
        label_shapes = (count,), (count, 1), (count, 2)  # the last is one-hot
        columns = {name: array for name, array in arrays.items() if array.shape in label_shapes}
        labels = _chosen(path, columns, keys.labels_key, "labels", part)[()]
        if not np.isin(labels, (0, 1)).all():
            raise InputError(path, "its labels are not all 0 or 1", "Name the right array with --labels-key")
        patches, pairs = _distinct_patches(stack)
    is_match = labels.reshape(count, -1)[:, -1] == 1
    return PairSet.from_matches(patches, pairs, np.where(is_match, MATCH, UNKNOWN))


def _arrays_in(file: Any) -> dict[str, Any]:
    names: list[str] = []
    file.visit(names.append)
    return {name: file[name] for name in names if hasattr(file[name], "shape")}


def _is_stack_of_pairs(array: Any) -> bool:
    """A fifth axis is for colour."""
    return array.ndim in (4, 5) and array.size > 0 and 2 in (array.shape[1], array.shape[-1])


def _chosen(path: Path, candidates: dict[str, Any], key: str | None, what: str, part: str) -> Any:
    names = [name for name in candidates if key is None or name == key.strip("/")]
    names = [name for name in names if part in name.lower()] or names
    if len(names) != 1:
        cause = f"the arrays that have the shape of {what} are: {', '.join(candidates) or 'none'}"
        raise InputError(path, cause, f"Name one with --{what}-key")
    return candidates[names[0]]


def _distinct_patches(stack: Any) -> tuple[Array, Array]:
    """Each patch once, and the pairs as N x 2 indices into them. Such files repeat a patch in many pairs."""
    patches = np.empty((2 * len(stack), PATCH, PATCH), np.uint8)
    numbers: dict[bytes, int] = {}
    ends = []
    for patch in _patches_of(stack):
        number = numbers.setdefault(hashlib.sha256(patch.tobytes()).digest(), len(numbers))
        patches[number] = patch
        ends.append(number)
    return patches[: len(numbers)], np.reshape(ends, (-1, 2))


def _patches_of(stack: Any) -> Iterator[Array]:
    """Both patches of each pair in turn, on one scale: patch by patch, a dark one would be stretched."""
    pairs_at_a_time = max(1, _VALUES_AT_A_TIME * len(stack) // stack.size)
    black, white = _black_and_white(stack[spread(range(len(stack)), pairs_at_a_time)])
    for start in range(0, len(stack), pairs_at_a_time):
        values = stack[start : start + pairs_at_a_time]
        if values.shape[1] != 2:
            values = np.moveaxis(values, -1, 1)
        pixels = to_uint8(values - black if black else values, white - black)
        for pair in pixels:
            yield from as_patches(list(pair))


def _black_and_white(sample: Array) -> tuple[float, float]:
    """Values that were centred on zero, as for training a network, have no usual range."""
    if np.count_nonzero(sample < 0) <= _OUTLIER_SHARE * sample.size:
        return 0.0, white_level([sample])
    black, white = np.nanquantile(sample, [_OUTLIER_SHARE, 1 - _OUTLIER_SHARE])
    return float(black), float(white)
