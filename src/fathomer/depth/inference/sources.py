"""Finding one eye's frames in whatever a user names."""

import os
from pathlib import Path
from typing import Any

from fathomer.depth.data.one_eye import left_frames
from fathomer.io.bags import is_bag
from fathomer.io.frames import Frame, Frames, Selection, select
from fathomer.io.sources import Stream, open_frames


def open_one_eye(source: Any) -> Any:
    """The `Frames` of a file or a folder, which are the left eye's if it holds both. Other sources pass unchanged."""
    if not isinstance(source, str | os.PathLike):
        return source
    path = Path(source).expanduser()
    if path.is_dir() and not is_bag(path):
        return left_frames(path)
    return open_frames(path) if path.is_file() or path.is_dir() else source


def sampled(frames: Frames, selection: Selection, most: int) -> Stream:
    """A few of the selected frames, from all over them."""
    indices = frames.spread(select(len(frames), selection, frames.origin), most)
    images = zip(indices, frames.read(indices), strict=True)
    readable = [Frame(frames.name(index), image) for index, image in images if image is not None]
    return Stream(iter(readable), frames.origin)
