"""The left eye of whatever a user names, and the right eye that lies beside it."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from fathomer.core.arrays import Array, size_of
from fathomer.core.errors import InputError
from fathomer.depth.data.clip import stored_pairs
from fathomer.depth.data.layouts import plain
from fathomer.depth.data.layouts.table import find_takes
from fathomer.depth.data.pairing import NO_PARTNER, find_eyes, find_partners, has_one_eyes_images, is_named_left
from fathomer.depth.data.take import Request, Take
from fathomer.io.bags import is_bag
from fathomer.io.frames import Frames
from fathomer.io.sources import open_frames


def left_frames(path: Path, topics: Sequence[str] = ()) -> Frames:
    """An image, a video or a folder of images; or the left eye of a folder or a bag that holds both."""
    if is_bag(path) or topics:
        return find_takes(Request(path, "all", tuple(topics)))[0].left
    if path.is_dir() and not has_one_eyes_images(path):
        return find_eyes(path)[0]
    return open_frames(path)


def both_eyes_beside(left: Frames, topics: Sequence[str] = ()) -> tuple[Array, Array] | None:
    """One of these frames with its right eye, if that was recorded too. A calibration can be checked on them."""
    file = left.files[0].absolute()
    with suppress(InputError, OSError):
        take = _take_around(file, topics)
        if take is not None and take.right is not None and file in take.left.files:
            return _middle_pair(take, take.right)
    return None


def _take_around(file: Path, topics: Sequence[str]) -> Take | None:
    if is_bag(file):
        return find_takes(Request(file, "all", tuple(topics)))[0]
    if is_named_left(file.parent):
        return plain.take(file.parent.parent)
    return plain.take(file.parent) if is_named_left(file) else None


def _middle_pair(take: Take, right: Frames) -> tuple[Array, Array] | None:
    partners = find_partners(take.left, right, time_offset=0)
    paired = [position for position, partner in enumerate(partners) if partner != NO_PARTNER]
    pair = next(stored_pairs(take, paired[len(paired) // 2 :][:1], partners), None)
    return None if pair is None or size_of(pair.left) != size_of(pair.right) else (pair.left, pair.right)
