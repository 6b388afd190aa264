"""Splitting labelled frames into training, validation and test parts that share no frame and, if possible, no class."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.sonar.data.boxes import class_key
from fathomer.sonar.data.labelled import Labelled

_HELD_OUT_PARTS = ("test", "validation")
_DATASET_D_CLASSES = {"test": {"valve", "shampoo-bottle", "standing-bottle"}, "validation": {"can", "hook"}}
_LEAST_CLASSES = 2  # in each part, or it has no pairs of different classes
_HELD_OUT_CLASS_SHARE = 0.2
_FEW_FRAMES = 10  # a class with fewer gives a noisy score, so it is held out only if no other can be
_MOST_HELD_OUT = 0.7  # of the frames
_LAST_FRAMES_SHARE = 0.15  # of each class, for a part that cannot have classes of its own
_SHORTEST_RUN = 4  # frames, of which two are held out and two stay


class Part(NamedTuple):
    """Some frames, and the classes that count in them."""

    frames: list[Path]
    classes: set[str]


def split(
    data: Labelled, test_classes: Collection[str] | None = None, validation_classes: Collection[str] | None = None
) -> dict[str, Part]:
    """Put every frame in one part. A frame that shows a held-out class goes with that class."""
    held_out = _named_classes(data, {"test": test_classes, "validation": validation_classes})
    for part in _HELD_OUT_PARTS:
        if part not in held_out:
            chosen = _chosen_classes(data, part, held_out)
            if chosen:
                held_out[part] = chosen
    trained = set(data.frames_by_class()).difference(*held_out.values())

    parts, rest = {}, list(data.frames)
    for part in _HELD_OUT_PARTS:
        if part in held_out:
            showing = [frame for frame in rest if any(box.name in held_out[part] for box in data.frames[frame])]
            parts[part] = Part(showing, held_out[part])
            rest = _without(rest, showing)
    for part in _HELD_OUT_PARTS:
        if part not in held_out:
            log.warning(
                "%s has too few classes, or too few frames without them, to hold some out for %s, so that part "
                "takes the last frames of each class instead. Its scores say nothing about unseen objects.",
                data.origin,
                part,
            )
            parts[part] = Part(_last_frames(data, rest), trained)
            rest = _without(rest, parts[part].frames)
    return {"train": Part(rest, trained), "validation": parts["validation"], "test": parts["test"]}


def _without(frames: Sequence[Path], taken: Sequence[Path]) -> list[Path]:
    gone = set(taken)
    return [frame for frame in frames if frame not in gone]


def _named_classes(data: Labelled, named: dict[str, Collection[str] | None]) -> dict[str, set[str]]:
    """The classes that the user named, by part."""
    known = set(data.frames_by_class())
    held_out = {part: {class_key(name) for name in names} for part, names in named.items() if names}
    unknown = set().union(*held_out.values()) - known
    if unknown:
        cause = f"it has no class {', '.join(sorted(unknown))}"
        raise InputError(data.origin, cause, f"Choose among {', '.join(sorted(known))}")
    if held_out.get("test", set()) & held_out.get("validation", set()):
        raise InputError(data.origin, "a class is named for both test and validation", "Name each once")
    return held_out


def _chosen_classes(data: Labelled, part: str, held_out: dict[str, set[str]]) -> set[str]:
    """Classes for a part: dataset D's own, or else the rarest, which take the fewest frames with them.

    Empty where too few classes or frames would be left for the other parts.
    """
    frames_of = data.frames_by_class()
    taken_classes = set().union(*held_out.values())
    taken_frames = set().union(*(frames_of[name] for name in taken_classes))
    frames_left = {name: len(frames - taken_frames) for name, frames in frames_of.items()}
    free = [name for name in frames_of if name not in taken_classes and frames_left[name] > 1]
    free.sort(key=lambda name: (frames_left[name] < _FEW_FRAMES, len(frames_of[name]), name))

    parts_in_need = {part, "train", "validation"} - set(held_out)  # validation is served after the test part
    if len(free) < _LEAST_CLASSES * len(parts_in_need):
        return set()
    if _DATASET_D_CLASSES[part] <= set(free):
        chosen = _DATASET_D_CLASSES[part]
    else:
        chosen = set(free[: max(_LEAST_CLASSES, int(_HELD_OUT_CLASS_SHARE * len(frames_of)))])
    # Where most frames show most classes, holding any out would leave nothing to train on.
    lost_frames = taken_frames.union(*(frames_of[name] for name in chosen))
    return chosen if len(lost_frames) <= _MOST_HELD_OUT * len(data.frames) else set()


def _last_frames(data: Labelled, frames: Sequence[Path]) -> list[Path]:
    """The end of each class's run of frames. Neighbouring frames look alike, so a random choice would leak."""
    first_classes = [min((box.name for box in data.frames[frame]), default="") for frame in frames]
    counts, runs = Counter(first_classes), defaultdict(list)
    for frame, name in zip(frames, first_classes, strict=True):
        runs[name if counts[name] >= _SHORTEST_RUN else ""].append(frame)  # rare classes share a run
    last = []
    for run in runs.values():
        if len(run) >= _SHORTEST_RUN:
            last += run[-max(2, round(_LAST_FRAMES_SHARE * len(run))) :]
    return last
