"""Finding the two eyes among a folder's files by their names, and each left frame's partner by its time."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.io.files import IMAGE_SUFFIXES, VIDEO_SUFFIXES, children
from fathomer.io.frames import Frames, frame_interval_s, pair_by_time
from fathomer.io.image_files import ImageFiles
from fathomer.io.sources import open_frames

NO_PARTNER = -1

_NUMBERED_FOLDERS = [
    ("image_2", "image_3"),
    ("image_0", "image_1"),
    ("image_02", "image_03"),
    ("image01", "image02"),
    ("cam0", "cam1"),
]
_SIDE_WORD = re.compile("left|right")
_SIDE_LETTER = re.compile("(?<![a-z])[lr](?![a-z])")

ByName = dict[str, Path]


def side_and_rest(name: str) -> tuple[int | None, str]:
    """Which eye a name says (0 is the left), if any, and the name without that mark.

    >>> side_and_rest("Cam_Left_07"), side_and_rest("f7_R_0100"), side_and_rest("liver")
    ((0, 'cam__07'), (1, 'f7__0100'), (None, 'liver'))
    """
    name = name.lower()
    marks = list(_SIDE_WORD.finditer(name)) or list(_SIDE_LETTER.finditer(name))
    if not marks:
        return None, name
    last = marks[-1]
    side = 0 if last[0].startswith("l") else 1
    return side, name[: last.start()] + name[last.end() :]


def _name(path: Path) -> str:
    return (path.name if path.is_dir() else path.stem).lower()


def _add(named: ByName, key: str, path: Path) -> None:
    if named.setdefault(key, path) != path:
        raise InputError(path, f"it has the same name as {named[key].name}", "Keep one of the two")


def _by_side(paths: Iterable[Path]) -> tuple[ByName, ByName]:
    """The left and the right paths, each under its name without the side."""
    sides: tuple[ByName, ByName] = {}, {}
    for path in paths:
        side, rest = side_and_rest(_name(path))
        if side is not None:
            _add(sides[side], rest, path)
    return sides


def _twins(paths: list[Path], folder: Path) -> tuple[Path, Path] | None:
    """The one left and right folder or video among these."""
    left, right = _by_side(paths)
    twins = [(left[key], right[key]) for key in left if key in right]
    plainly_named = [pair for pair in twins if pair[0].name.lower() == "left"]
    twins = plainly_named or twins
    if len(twins) > 1:
        cause = f"there are several left and right pairs ({', '.join(pair[0].name for pair in twins[:4])})"
        raise InputError(folder, cause, "Keep one pair to a folder")
    named = {_name(path): path for path in paths}
    twins += [(named[first], named[second]) for first, second in _NUMBERED_FOLDERS if {first, second} <= set(named)]
    return twins[0] if twins else None


def _images_by_name(folder: Path) -> ByName:
    images: ByName = {}
    for file in children(folder, IMAGE_SUFFIXES):
        _add(images, file.stem.lower(), file)
    if not images:
        raise InputError(folder, "the folder holds no images", "Put that eye's frames in it")
    return images


def pair_folders(left_folder: Path, right_folder: Path) -> tuple[Frames, Frames]:
    """The images that two folders have under the same name, or under names that differ only in the side."""
    left, right = _images_by_name(left_folder), _images_by_name(right_folder)
    if not left.keys() & right.keys():
        left, right = _by_side(left.values())[0], _by_side(right.values())[1]
    return _paired(left, right, left_folder.parent)


def _paired(left: ByName, right: ByName, folder: Path) -> tuple[Frames, Frames]:
    shared = [key for key in left if key in right]
    if not shared:
        raise InputError(folder, "no left image has a right image of the same name", "Name each pair's two files alike")
    alone = [left[key] for key in left if key not in right] + [right[key] for key in right if key not in left]
    if alone:
        log.warning("Skipped %d images that have no partner in the other eye, such as %s.", len(alone), alone[0])
    return ImageFiles([left[key] for key in shared]), ImageFiles([right[key] for key in shared])


def find_eyes(path: Path) -> tuple[Frames, Frames | None]:
    """The left and the right frames; or frames that hold both eyes, and None."""
    if not path.is_dir():
        return open_frames(path), None
    two_folders = _twins([child for child in children(path) if child.is_dir()], path)
    if two_folders:
        return pair_folders(*two_folders)
    videos = children(path, VIDEO_SUFFIXES)
    two_videos = _twins(videos, path)
    if two_videos:
        return open_frames(two_videos[0]), open_frames(two_videos[1])
    images = children(path, IMAGE_SUFFIXES)
    left, right = _by_side(images)
    if left and right:
        return _paired(left, right, path)
    if len(videos) == 1:
        return open_frames(videos[0]), None
    if images and not videos:
        return open_frames(path), None
    remedy = "Use folders named left and right, two videos named so, or one side-by-side or stacked video"
    raise InputError(path, "the folder holds no stereo footage", remedy)


def is_named_left(path: Path) -> bool:
    """Whether a file's or a folder's name says that it is the left eye's."""
    name = _name(path)
    return side_and_rest(name)[0] == 0 or any(name == first for first, _ in _NUMBERED_FOLDERS)


def has_one_eyes_images(folder: Path) -> bool:
    """Whether a folder holds images that are not named as left and right ones."""
    images = children(folder, IMAGE_SUFFIXES)
    left, right = _by_side(images)
    return bool(images) and not (left and right)


def find_partners(left: Frames, right: Frames, time_offset: int) -> Array:
    """For each left frame, the position of the right frame that was taken with it, or `NO_PARTNER`.

    Frames with times pair by those, so that one missing frame does not put the rest out of step. The right eye is
    taken to be `time_offset` frames late.
    """
    if left is right or left.times_s is None or right.times_s is None:
        partners = np.arange(len(left)) + time_offset
        return np.where((partners >= 0) & (partners < len(right)), partners, NO_PARTNER)
    timed_left, timed_right = np.flatnonzero(np.isfinite(left.times_s)), np.flatnonzero(np.isfinite(right.times_s))
    right_s = right.times_s[timed_right]
    if time_offset:
        right_s = right_s - time_offset * frame_interval_s(right_s)
    pairs = pair_by_time(left.times_s[timed_left], right_s)
    partners = np.full(len(left), NO_PARTNER)
    partners[timed_left[pairs[:, 0]]] = timed_right[pairs[:, 1]]
    return partners
