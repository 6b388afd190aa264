"""Labelled pairs of patches, and the file that holds a training, a validation and a test part."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.errors import InputError
from fathomer.io.files import existing_file, replacing
from fathomer.sonar.data.annotations import Box
from fathomer.sonar.patches import PATCH

FORMAT, FORMAT_VERSION = "fathomer-pairs", 1
PARTS = ("train", "validation", "test")
KINDS = ("match", "other-class", "background", "unknown")
MATCH, OTHER_CLASS, BACKGROUND, UNKNOWN = range(4)
NO_CLASS = -1
MOST_PATCHES = 1_000_000  # 9 GB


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

    @classmethod
    def joined(cls, sets: Sequence["PairSet"]) -> "PairSet":
        """Several sets as one. Their classes stay distinct, even under one name."""
        if len(sets) == 1:
            return sets[0]
        starts = np.cumsum([(0, 0), *((len(s.patches), len(s.class_names)) for s in sets[:-1])], axis=0)
        return cls(
            np.concatenate([s.patches for s in sets]),
            np.concatenate(
                [
                    np.where(s.classes < 0, NO_CLASS, s.classes + first)
                    for s, first in zip(sets, starts[:, 1], strict=True)
                ]
            ),
            [name for s in sets for name in s.class_names],
            np.concatenate([s.pairs + first for s, first in zip(sets, starts[:, 0], strict=True)]),
            np.concatenate([s.kinds for s in sets]),
            [scene for s in sets for scene in s.scenes],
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
    except (OSError, KeyError, ValueError, TypeError, IndexError, RuntimeError) as error:
        raise InputError(
            path, f"not a whole HDF5 pairs file ({error})", "Make it again with fathomer sonar pairs"
        ) from None


def write_pairs(path: Path, parts: dict[str, PairSet]) -> None:
    """Write a pairs file."""
    import h5py

    with replacing(path) as scratch, h5py.File(scratch, "w") as file:
        file.attrs.update(format=FORMAT, format_version=FORMAT_VERSION)
        for name, part in parts.items():
            group = file.create_group(name)
            group["class_names"] = np.array(part.class_names, h5py.string_dtype())
            arrays = {"patches": part.patches, "classes": part.classes.astype("i4"), "pairs": part.pairs.astype("i4")}
            for key, values in (
                arrays | {"kinds": part.kinds.astype("u1"), "labels": part.labels.astype("u1")}
            ).items():
                group.create_dataset(key, data=values, fletcher32=True)
            for number, scene in enumerate(part.scenes):
                stored = group.create_dataset(f"scenes/{number:04d}", data=scene.image, fletcher32=True)
                stored.attrs["boxes"] = np.reshape([(b.x, b.y, b.width, b.height) for b in scene.boxes], (-1, 4))
                stored.attrs["names"] = np.array([box.name for box in scene.boxes], h5py.string_dtype())


def read_pairs(path: Path, parts: Sequence[str] = PARTS) -> dict[str, PairSet] | None:
    """These parts of a pairs file; None if it is some other HDF5 file."""
    with open_hdf5(path) as file:
        if file.attrs.get("format") != FORMAT:
            return None
        if (version := file.attrs["format_version"]) > FORMAT_VERSION:
            raise InputError(
                path, f"pairs format {version} is newer than this release's {FORMAT_VERSION}", "Upgrade Fathomer"
            )
        return {name: _read_part(file[name]) for name in parts}


def _read_part(group: Any) -> PairSet:
    if len(group["patches"]) > MOST_PATCHES or group["patches"].shape[1:] != (PATCH, PATCH):
        raise ValueError(f"its patches must be {PATCH}x{PATCH}, and at most {MOST_PATCHES:,}")
    scenes = [
        Scene(
            stored[()],
            [Box(name, *box) for name, box in zip(stored.attrs["names"], stored.attrs["boxes"].tolist(), strict=True)],
        )
        for stored in group.get("scenes", {}).values()
    ]
    names = list(group["class_names"].asstr())
    part = PairSet(group["patches"][()], group["classes"][()], names, group["pairs"][()], group["kinds"][()], scenes)
    if part.pairs.shape != (len(part.kinds), 2) or not 0 <= part.pairs.min() <= part.pairs.max() < len(part.patches):
        raise ValueError("its pairs do not fit its patches")
    return part
