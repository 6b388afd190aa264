"""Finding the two eyes among a folder's files, by name."""

import re
from collections.abc import Iterable
from pathlib import Path

from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.io.files import IMAGE_SUFFIXES, VIDEO_SUFFIXES, children
from fathomer.io.frames import Frames
from fathomer.io.image_files import ImageFiles
from fathomer.io.sources import open_frames

_NUMBERED = [
    ("image_2", "image_3"),
    ("image_0", "image_1"),
    ("image_02", "image_03"),
    ("image01", "image02"),
    ("cam0", "cam1"),
]
_SIDE = re.compile(r"left|right|(?<![a-z])[lr](?![a-z])")


def _side_and_rest(name: str) -> tuple[int | None, str]:
    """Which eye a name says, if any, and the name without that word."""
    name = name.lower()
    marks = list(_SIDE.finditer(name))
    if not marks:
        return None, name
    mark = max(reversed(marks), key=lambda found: len(found[0]) > 1)
    return int(mark[0][0] == "r"), name[: mark.start()] + name[mark.end() :]


def _by_side(paths: Iterable[Path]) -> tuple[dict[str, Path], dict[str, Path]]:
    sides: tuple[dict[str, Path], dict[str, Path]] = {}, {}
    for path in paths:
        side, rest = _side_and_rest(path.name if path.is_dir() else path.stem)
        if side is not None:
            _add(sides[side], rest, path)
    return sides


def _add(named: dict[str, Path], key: str, path: Path) -> None:
    if named.setdefault(key, path) != path:
        raise InputError(path, f"it has the same name as {named[key].name}", "Keep one of the two")


def _twins(paths: list[Path], folder: Path) -> tuple[Path, Path] | None:
    """The one left and right folder or video among these."""
    named = {(path.name if path.is_dir() else path.stem).lower(): path for path in paths}
    left, right = _by_side(paths)
    twins = [(left[key], right[key]) for key in left if key in right]
    twins = [pair for pair in twins if pair[0].name.lower() == "left"] or twins
    if len(twins) > 1:
        cause = f"there are several left and right pairs ({', '.join(pair[0].name for pair in twins[:4])})"
        raise InputError(folder, cause, "Keep one pair to a folder")
    return next(iter(twins + [(named[a], named[b]) for a, b in _NUMBERED if a in named and b in named]), None)


def pair_folders(left: Path, right: Path) -> tuple[Frames, Frames]:
    """The images that two folders have under the same name."""
    sides: tuple[dict[str, Path], dict[str, Path]] = {}, {}
    for eye, folder in enumerate((left, right)):
        for file in children(folder, IMAGE_SUFFIXES):
            _add(sides[eye], file.stem.lower(), file)
        if not sides[eye]:
            raise InputError(folder, "the folder holds no images", "Put that eye's frames in it")
    if not sides[0].keys() & sides[1].keys():
        sides = _by_side(sides[0].values())[0], _by_side(sides[1].values())[1]
    return _paired(*sides, left.parent)


def _paired(left: dict[str, Path], right: dict[str, Path], folder: Path) -> tuple[Frames, Frames]:
    shared = [key for key in left if key in right]
    if not shared:
        raise InputError(folder, "no left image has a right image of the same name", "Name each pair's two files alike")
    if alone := [side[key] for side, other in ((left, right), (right, left)) for key in side if key not in other]:
        log.warning("Skipped %d images that have no partner in the other eye, such as %s.", len(alone), alone[0])
    return ImageFiles([left[key] for key in shared]), ImageFiles([right[key] for key in shared])


def find_eyes(path: Path) -> tuple[Frames, Frames | None]:
    """The left and the right frames; or frames that hold both eyes, and None."""
    if not path.is_dir():
        return open_frames(path), None
    if folders := _twins([child for child in children(path) if child.is_dir()], path):
        return pair_folders(*folders)
    videos = children(path, VIDEO_SUFFIXES)
    if two := _twins(videos, path):
        return open_frames(two[0]), open_frames(two[1])
    images = children(path, IMAGE_SUFFIXES)
    left, right = _by_side(images)
    if left and right:
        return _paired(left, right, path)
    if len(videos) == 1 or (images and not videos):
        return open_frames(videos[0] if videos else path), None
    remedy = "Use folders named left and right, two videos named so, or one side-by-side or stacked video"
    raise InputError(path, "the folder holds no stereo footage", remedy)


def left_frames(folder: Path) -> Frames:
    """All of a folder's images; or, if it holds both eyes, the left eye's."""
    images = children(folder, IMAGE_SUFFIXES)
    return open_frames(folder) if images and not all(_by_side(images)) else find_eyes(folder)[0]
