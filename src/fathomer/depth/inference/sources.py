"""Finding one eye's frames in whatever a user names."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from fathomer.core.arrays import Array
from fathomer.depth.data.one_eye import left_frames
from fathomer.depth.data.pairing import find_eyes, has_one_eyes_images
from fathomer.depth.inference.options import PredictOptions
from fathomer.io.bags import is_bag
from fathomer.io.files import existing
from fathomer.io.frames import Frames, select
from fathomer.io.sources import Stream, open_stream


def is_stored(source: object) -> bool:
    """Whether a source names a file or a folder, and neither a camera nor arrays."""
    if not isinstance(source, str | os.PathLike):
        return False
    path = Path(source).expanduser()
    is_camera = path.is_char_device() or (str(source).isdecimal() and not path.exists())
    return not is_camera


@dataclass(frozen=True)
class OneEyeSource:
    """One eye's frames. They are the left eye's, where a folder or a bag holds both."""

    stream: Stream
    stored: Frames | None  # None for a camera or arrays
    options: PredictOptions  # without those that choosing the frames has used up

    @classmethod
    def open(cls, source: Any, options: PredictOptions) -> Self:
        """From a path, a camera's number or an iterable of arrays."""
        if not is_stored(source):
            options.refuse(["topic"], because="this is not a ROS bag")
            return cls(open_stream(source, options.frames), None, options)
        path = existing(source)
        stored = left_frames(path, options.topics)
        if options.swap_eyes and path.is_dir() and not is_bag(path) and not has_one_eyes_images(path):
            _, second = find_eyes(path)
            if second is not None:
                stored, options = second, options.updated(swap_eyes=False)
        return cls(open_stream(stored, options.frames), stored, options)

    def samples(self, most: int) -> Iterator[Array]:
        """Those after the first of a few frames from all over the chosen ones. Live frames have none."""
        if self.stored is not None:
            chosen = select(len(self.stored), self.options.frames, self.stored.origin)
            for image in self.stored.read(self.stored.spread(chosen, most)[1:]):
                if image is not None:
                    yield image
