"""Labelled pairs of patches, and the file that holds a training, a validation and a test part."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.errors import InputError
from fathomer.io.files import existing_file, replacing
from fathomer.sonar.data.boxes import Box
from fathomer.sonar.patches import PATCH

FORMAT, FORMAT_VERSION = "fathomer-pairs", 1
PARTS = ("train", "validation", "test")
KINDS = ("match", "other-class", "background", "unknown")
MATCH, OTHER_CLASS, BACKGROUND, UNKNOWN = range(4)
NO_CLASS = -1
MOST_PATCHES = 1_000_000  # in one part, which is held in memory: 9 GB


@dataclass(frozen=True)
class Scene:
    """A whole frame at the patches' scale, with its objects, for calibrating `find`."""

    image: Array
    boxes: Sequence[Box]


@dataclass(frozen=True)
class PairSet:
    """Pairs by index into patches that are each stored once."""

    patches: Array  # N x 96 x 96 uint8
    classes: Array  # N: an index into `class_names`, or NO_CLASS for seabed
    class_names: Sequence[str]
    pairs: Array  # M x 2
    kinds: Array  # M: an index into KINDS
    scenes: Sequence[Scene] = field(default=())

    @property
    def labels(self) -> Array:
        """True for a match."""
        return self.kinds == MATCH

    def summary(self) -> dict[str, Any]:
        """Counts and class names."""
        objects = int((self.classes != NO_CLASS).sum())
        return {
            "pairs": len(self.pairs),
            "patches": len(self.patches),
            "objects": objects,
            "classes": list(self.class_names),
        }

    def require_both_labels(self, origin: object) -> "PairSet":
        """Itself, if it can be learned from or scored."""
        if not 0 < self.labels.sum() < len(self.pairs):
            raise InputError(origin, "it lacks matching or non-matching pairs", "Give more data, with both")
        return self

    def plus(self, other: "PairSet") -> "PairSet":
        """With another part of the same data, in which a class of the same name is the same class."""
        both = PairSet.joined([self, other])
        names = list(dict.fromkeys(both.class_names))
        number_of = {name: number for number, name in enumerate(names)}
        numbers = np.array([*(number_of[name] for name in both.class_names), NO_CLASS])  # which indexes the last
        return replace(both, classes=numbers[both.classes], class_names=names)

    @classmethod
    def from_matches(cls, patches: Array, pairs: Array, kinds: Array) -> "PairSet":
        """Pairs that come without classes. Patches that are joined by matches form a class.

        >>> patches, kinds = np.zeros((4, PATCH, PATCH), np.uint8), np.array([MATCH, MATCH, UNKNOWN])
        >>> PairSet.from_matches(patches, np.array([(0, 1), (1, 2), (2, 3)]), kinds).classes.tolist()
        [0, 0, 0, -1]
        """
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        matches = pairs[kinds == MATCH]
        graph = coo_array((np.ones(len(matches)), (matches[:, 0], matches[:, 1])), shape=(len(patches), len(patches)))
        _, components = connected_components(graph, directed=False)
        matched = np.unique(matches)
        distinct, numbers = np.unique(components[matched], return_inverse=True)
        classes = np.full(len(patches), NO_CLASS)
        classes[matched] = numbers
        return cls(patches, classes, [str(number) for number in range(len(distinct))], pairs, kinds)

    @classmethod
    def joined(cls, sets: Sequence["PairSet"]) -> "PairSet":
        """Several sets as one. Their classes stay distinct, even under one name."""
        if len(sets) == 1:
            return sets[0]
        classes, pairs = [], []
        patches_before = classes_before = 0
        for one in sets:
            classes.append(np.where(one.classes == NO_CLASS, NO_CLASS, one.classes + classes_before))
            pairs.append(one.pairs + patches_before)
            patches_before += len(one.patches)
            classes_before += len(one.class_names)
        return cls(
            patches=np.concatenate([one.patches for one in sets]),
            classes=np.concatenate(classes),
            class_names=[name for one in sets for name in one.class_names],
            pairs=np.concatenate(pairs),
            kinds=np.concatenate([one.kinds for one in sets]),
            scenes=[scene for one in sets for scene in one.scenes],
        )


@contextmanager
def open_hdf5(path: Path) -> Iterator[Any]:
    """An HDF5 file, with any fault in it reported by name."""
    import h5py

    try:
        with h5py.File(existing_file(path), "r") as file:
            yield file
    except InputError:
        raise
    except MemoryError as error:
        cause = f"its patches do not fit in the memory that is free ({error})"
        raise InputError(path, cause, "Use fewer pairs, or a machine with more memory") from None
    except (OSError, KeyError, ValueError, TypeError, IndexError, RuntimeError) as error:
        cause = f"not a whole HDF5 pairs file ({error})"
        raise InputError(path, cause, "Make it again with fathomer sonar pairs") from None


def write_pairs(path: Path, parts: dict[str, PairSet]) -> None:
    """Write a pairs file, whole or not at all."""
    import h5py

    with replacing(path) as scratch, h5py.File(scratch, "w") as file:
        file.attrs.update(format=FORMAT, format_version=FORMAT_VERSION)
        for name, part in parts.items():
            _write_part(file.create_group(name), part, text_type=h5py.string_dtype())


def _write_part(group: Any, part: PairSet, text_type: np.dtype) -> None:
    group["class_names"] = np.array(part.class_names, text_type)
    arrays = {
        "patches": part.patches,
        "classes": part.classes.astype(np.int32),
        "pairs": part.pairs.astype(np.int32),
        "kinds": part.kinds.astype(np.uint8),
        "labels": part.labels.astype(np.uint8),
    }
    for key, values in arrays.items():
        group.create_dataset(key, data=values, fletcher32=True)  # a checksum, so that a damaged copy is refused
    for number, scene in enumerate(part.scenes):
        stored = group.create_dataset(f"scenes/{number:04d}", data=scene.image, fletcher32=True)
        stored.attrs["boxes"] = np.reshape([(box.x, box.y, box.width, box.height) for box in scene.boxes], (-1, 4))
        stored.attrs["names"] = np.array([box.name for box in scene.boxes], text_type)


def read_pairs(path: Path, parts: Sequence[str] = PARTS) -> dict[str, PairSet] | None:
    """These parts of a pairs file; None if it is some other HDF5 file."""
    with open_hdf5(path) as file:
        if file.attrs.get("format") != FORMAT:
            return None
        version = file.attrs["format_version"]
        if version > FORMAT_VERSION:
            cause = f"pairs format {version} is newer than this release's {FORMAT_VERSION}"
            raise InputError(path, cause, "Upgrade Fathomer")
        return {name: _read_part(file[name]) for name in parts}


def _read_part(group: Any) -> PairSet:
    patches = group["patches"]
    if len(patches) > MOST_PATCHES or patches.shape[1:] != (PATCH, PATCH):
        raise ValueError(f"its patches must be {PATCH}x{PATCH}, and within the limit of {MOST_PATCHES:,}")
    part = PairSet(
        patches=patches[()],
        classes=group["classes"][()],
        class_names=list(group["class_names"].asstr()),
        pairs=group["pairs"][()],
        kinds=group["kinds"][()],
        scenes=[_read_scene(stored) for stored in group.get("scenes", {}).values()],
    )
    are_shapes_right = part.pairs.shape == (len(part.kinds), 2) and part.classes.shape == (len(patches),)
    if not (are_shapes_right and part.pairs.min() >= 0 and part.pairs.max() < len(patches)):
        raise ValueError("its pairs do not fit its patches")
    return part


def _read_scene(stored: Any) -> Scene:
    rectangles = stored.attrs["boxes"].tolist()
    return Scene(stored[()], [Box(name, *box) for name, box in zip(stored.attrs["names"], rectangles, strict=True)])
