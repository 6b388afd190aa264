"""Dataset D's protocol: splitting objects by class, and drawing twenty pairs for each."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.errors import InputError
from fathomer.core.progress import log, tracked
from fathomer.io.files import IMAGE_SUFFIXES, children
from fathomer.io.frames import spread
from fathomer.io.image_files import ImageFiles
from fathomer.sonar.data.annotations import Box, class_key, read_annotated
from fathomer.sonar.data.pairs import BACKGROUND, MATCH, NO_CLASS, OTHER_CLASS, PARTS, PairSet, Scene
from fathomer.sonar.patches import PATCH, as_patches, cut, resize_fan

_D_TEST, _D_VALIDATION = {"valve", "shampoo-bottle", "standing-bottle"}, {"can", "hook"}
_MATCHES, _OTHERS, _BACKGROUNDS = 10, 5, 5
_BACKGROUNDS_AN_OBJECT = 2  # distinct seabed patches; pairs reuse them
_SCENES = 60  # of each kind: with the validation classes, and without
_MOST_HELD_OUT = 0.7  # of the frames
_SHARES = {"validation": 0.15, "test": 0.15}  # of the frames, when classes cannot be held out


@dataclass(frozen=True)
class Labelled:
    """Images and their objects. A crop is an image that is one object."""

    origin: Path
    frames: dict[Path, list[Box]]
    are_crops: bool

    @classmethod
    def find(cls, path: Path) -> "Labelled | None":
        """Annotated frames, or a folder of crops for each class."""
        if frames := read_annotated(path):
            return cls(path, frames, False)
        folders = [child for child in children(path) if child.is_dir()] if path.is_dir() else []
        crops = {file: [Box(class_key(f.name), 0, 0, 1, 1)] for f in folders for file in children(f, IMAGE_SUFFIXES)}
        return cls(path, crops, True) if len({file.parent for file in crops}) > 1 else None

    def frames_by_class(self) -> dict[str, set[Path]]:
        """Where each class is seen."""
        seen = defaultdict(set)
        for frame, boxes in self.frames.items():
            for box in boxes:
                seen[box.name].add(frame)
        return dict(seen)


Split = dict[str, tuple[list[Path], set[str]]]
"""Each part's frames, and the classes that count in them."""


def _held_out(data: Labelled, named: dict[str, Collection[str] | None]) -> dict[str, set[str]]:
    """The classes of the test and validation parts; none for a part that has to share the training classes."""
    seen = data.frames_by_class()
    held = {part: {class_key(name) for name in names} for part, names in named.items() if names}
    if unknown := set().union(*held.values()) - set(seen):
        raise InputError(
            data.origin, f"it has no class {', '.join(sorted(unknown))}", f"Choose among {', '.join(sorted(seen))}"
        )
    if len(held) == 2 and held["test"] & held["validation"]:
        raise InputError(data.origin, "a class is named for both test and validation", "Name each once")
    for part, usual in (("test", _D_TEST), ("validation", _D_VALIDATION)):
        taken = set().union(*held.values())
        gone = set().union(*(seen[name] for name in taken))
        # The rarest classes take the fewest frames with them.
        free = sorted(
            (n for n in seen if n not in taken and len(seen[n] - gone) > 1),
            key=lambda n: (len(seen[n] - gone) < 10, len(seen[n]), n),
        )
        if part not in held and len(free) >= 2 + 2 * (2 - len(held) if part == "test" else 1):
            names = usual if usual <= set(free) else set(free[: max(2, len(seen) // 5)])
            # Where most frames show most classes, holding any out would leave nothing to train on.
            if len(gone.union(*(seen[name] for name in names))) <= _MOST_HELD_OUT * len(data.frames):
                held[part] = names
    return held


def split(
    data: Labelled, test_classes: Collection[str] | None = None, validation_classes: Collection[str] | None = None
) -> Split:
    """Put every frame in one part. A frame that shows a held-out class goes with that class."""
    held = _held_out(data, {"test": test_classes, "validation": validation_classes})
    trained = set(data.frames_by_class()).difference(*held.values())
    rest = list(data.frames)
    parts: Split = {}
    for part in sorted(("test", "validation"), key=lambda part: part not in held):
        if part in held:
            frames = [frame for frame in rest if any(box.name in held[part] for box in data.frames[frame])]
        else:
            log.warning(
                "%s has too few classes, or too few frames without them, to hold some out for %s, so that part "
                "takes the last frames of each class instead. Its scores say nothing about unseen objects.",
                data.origin,
                part,
            )
            firsts = [min((box.name for box in data.frames[frame]), default="") for frame in rest]
            counts, runs = Counter(firsts), defaultdict(list)
            for frame, name in zip(rest, firsts, strict=True):
                runs[name if counts[name] > 3 else ""].append(frame)  # rare classes share a run
            frames = [
                frame
                for run in runs.values()
                for frame in run[-max(2, round(_SHARES[part] * len(run))) :]
                if len(run) > 3
            ]
        parts[part] = frames, held.get(part, trained)
        taken = set(frames)
        rest = [frame for frame in rest if frame not in taken]
    return {"train": (rest, trained), "validation": parts["validation"], "test": parts["test"]}


def _seabed(image: Array, boxes: Sequence[Box], count: int, side: int, rng: np.random.Generator) -> list[Array]:
    """Windows centred inside the fan and clear of every box. Like a sliding window, they may show part of an object."""
    windows: list[Array] = []
    for x, y in rng.integers(0, image.shape[::-1], (30 * count, 2)).tolist():
        if len(windows) < count and image[y, x] and not any(box.contains(x, y, side / 8) for box in boxes):
            window = cut(image, x, y, side)
            windows += [window] * int(np.count_nonzero(window) > 0.3 * window.size)
    return windows


def draw_pairs(classes: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """For each object: ten of its class, five of another and five of seabed, or ten of the kind there is."""
    seabed, rows = np.flatnonzero(classes == NO_CLASS), [np.zeros((0, 3), int)]
    for name in np.unique(classes[classes != NO_CLASS]):
        own, others = (np.flatnonzero(classes == name), np.flatnonzero((classes != name) & (classes != NO_CLASS)))
        drawn = []
        if len(own) > 1:
            drawn.append(
                (
                    own[(np.arange(len(own))[:, None] + rng.integers(1, len(own), (len(own), _MATCHES))) % len(own)],
                    MATCH,
                )
            )
        pools = [(pool, kind) for pool, kind in ((others, OTHER_CLASS), (seabed, BACKGROUND)) if len(pool)]
        drawn += [(rng.choice(pool, (len(own), (_OTHERS + _BACKGROUNDS) // len(pools))), kind) for pool, kind in pools]
        rows += [
            np.stack(np.broadcast_arrays(own[:, None], partners, kind), -1).reshape(-1, 3) for partners, kind in drawn
        ]
    table = np.concatenate(rows)
    return table[:, :2], table[:, 2]


def build_part(
    data: Labelled, frames: Sequence[Path], classes: set[str], side: int, seed: Sequence[int], keep_scale: bool = False
) -> PairSet:
    """Cut the patches of some frames, and pair them. Crops are resized, or with `keep_scale` cut or padded."""
    rng, names = np.random.default_rng(seed), sorted(classes)
    objects = sum(box.name in classes for frame in frames for box in data.frames[frame])
    seabed_a_frame = -(-_BACKGROUNDS_AN_OBJECT * objects // max(len(frames), 1))
    patches, numbers = [], []
    images = tracked(ImageFiles(frames, grey=True).read(range(len(frames))), "Cutting patches", len(frames))
    for frame, image in zip(frames, images, strict=True):
        if image is not None:
            boxes = [box for box in data.frames[frame] if box.name in classes]
            whole = cut(image, image.shape[1] // 2, image.shape[0] // 2) if keep_scale else image
            seabed = [] if data.are_crops else _seabed(image, data.frames[frame], seabed_a_frame, side, rng)
            patches.append(
                as_patches([whole if data.are_crops else cut(image, *box.centre, side) for box in boxes] + seabed)
            )
            numbers += [names.index(box.name) for box in boxes] + [NO_CLASS] * len(seabed)
    stacked = np.concatenate(patches) if patches else as_patches([])
    return PairSet(stacked, np.array(numbers, int), names, *draw_pairs(np.array(numbers, int), rng))


def _scenes(data: Labelled, frames: Sequence[Path], classes: set[str], side: int) -> list[Scene]:
    scale, scenes = PATCH / side, []
    for frame, image in zip(frames, ImageFiles(frames, grey=True).read(range(len(frames))), strict=True):
        if image is not None:
            boxes = [
                Box(b.name, *(scale * v for v in (b.x, b.y, b.width, b.height)))
                for b in data.frames[frame]
                if b.name in classes
            ]
            scenes.append(
                Scene(resize_fan(image, (round(image.shape[1] * scale), round(image.shape[0] * scale))), boxes)
            )
    return scenes


def build_parts(
    data: Labelled, parts: Split, wanted: Sequence[str] = PARTS, side: int = PATCH, seed: int = 0
) -> dict[str, PairSet]:
    """The wanted parts of a split."""
    built = {}
    for name in wanted:
        frames, classes = parts[name]
        part = build_part(data, frames, classes, side, (seed, PARTS.index(name)))
        if name == "validation" and not data.are_crops:
            without = [] if classes & parts["train"][1] else parts["train"][0]
            shown = [group[i] for group in (frames, without) for i in spread(range(len(group)), _SCENES)]
            part = replace(part, scenes=_scenes(data, shown, classes, side))
        built[name] = part.require_both_labels(f"{data.origin} ({name} part)")
    return built
