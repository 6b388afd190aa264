"""Sequences of frames that are read lazily: image files and videos behind one interface."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, islice
from pathlib import Path

import cv2
import numpy as np

from fathomer.core.arrays import Array, PathLike
from fathomer.core.concurrency import threaded_map
from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.io.files import children, existing
from fathomer.io.images import IMAGE_SUFFIXES, as_image, peak_of, read_pixels

VIDEO_SUFFIXES = frozenset({".mp4", ".avi", ".mov", ".mkv", ".m4v", ".mpg", ".mpeg", ".mts", ".ts", ".webm", ".wmv"})
Selection = str | slice | None
"""Frames by position: a slice, or its text such as "10:200:2"."""


class Frames(ABC):
    """Numbered frames. A frame that cannot be read keeps its number."""

    files: list[Path]
    fps: float | None = None
    interlaced = False

    @abstractmethod
    def __len__(self) -> int: ...

    def spread(self, indices: Sequence[int], most: int | None) -> list[int]:
        """At most `most` of these increasing positions, from all over them and quick to read."""
        return spread(indices, most)

    @abstractmethod
    def name(self, index: int) -> str:
        """What to call a frame in results: unique, and usable in a file name."""

    @abstractmethod
    def read(self, indices: Sequence[int]) -> Iterator[Array | None]:
        """The uint8 frames at increasing `indices`; None, after a warning, for a damaged one."""


class ImageFiles(Frames):
    """One frame a file."""

    def __init__(self, files: Sequence[Path], grey: bool = False) -> None:
        self.files = list(files)
        self._grey = grey
        self._stems_differ = len({file.stem.lower() for file in files}) == len(files)

    def __len__(self) -> int:
        return len(self.files)

    def name(self, index: int) -> str:
        return self.files[index].stem if self._stems_differ else self.files[index].name

    def read(self, indices: Sequence[int]) -> Iterator[Array | None]:
        return threaded_map(self._read, indices)

    @cached_property
    def _peak(self) -> float:
        """Deep files do not say how many of their bits they use, so a sample of them decides for all."""
        peaks = [0.0]
        for index in spread(range(len(self)), 12):
            with suppress(InputError):
                peaks.append(peak_of(read_pixels(self.files[index])))
        return max(peaks)

    def _read(self, index: int) -> Array | None:
        try:
            pixels = read_pixels(self.files[index])
            return as_image(pixels, self._grey, 0.0 if pixels.dtype == np.uint8 or len(self) == 1 else self._peak)
        except InputError as error:
            if len(self) == 1:
                raise
            log.warning("Skipped %s", error)
            return None


def open_frames(path: PathLike, grey: bool = False) -> Frames:
    """An image, a folder of images or a video."""
    path = existing(path)
    if path.is_dir():
        files = children(path, IMAGE_SUFFIXES)
        if not files:
            raise InputError(path, "the folder holds no images", "Name the folder that the frames are in")
        return ImageFiles(files, grey)
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return ImageFiles([path], grey)
    from fathomer.io.video import Video

    return Video(path, grey)


def _as_slice(frames: Selection) -> slice:
    if isinstance(frames, str):
        parts = re.fullmatch(r"(-?\d+)?:(-?\d+)?(?::(\d+)?)?", frames.replace(" ", ""))
        if parts is None:
            raise InputError(f"--frames {frames}", "this is not a slice", "Write A:B or A:B:STEP, as in Python")
        frames = slice(*(None if part is None else int(part) for part in parts.groups()))
    frames = frames or slice(None)
    if frames.step is not None and frames.step < 1:
        raise InputError("--frames", "the step must be positive", "Write A:B or A:B:STEP")
    return frames


def select(total: int, frames: Selection, origin: object) -> range:
    """The positions that a selection picks among `total` frames."""
    chosen = range(total)[_as_slice(frames)]
    if not chosen:
        raise InputError(origin, f"--frames selects none of its {total} frames", "Widen the selection")
    return chosen


def spread(indices: Sequence[int], most: int | None) -> list[int]:
    """At most `most` of the indices, evenly spaced from the first to the last."""
    if most is None or len(indices) <= most:
        return list(indices)
    return [indices[i] for i in np.linspace(0, len(indices) - 1, most).round().astype(int)]


@dataclass(frozen=True)
class Stream:
    """Named RGB frames, to be read once."""

    frames: Iterator[tuple[str, Array]]
    origin: object
    total: int | None = None  # None for live frames, which are not to be read ahead
    fps: float | None = None  # None for still images


def _camera(device: int) -> Iterator[Array]:
    capture = cv2.VideoCapture(device)
    try:
        if not capture.isOpened():
            raise InputError(f"camera {device}", "it cannot be opened", "Check its number and its permissions")
        while (frame := capture.read())[0]:
            yield cv2.cvtColor(frame[1], cv2.COLOR_BGR2RGB)
    finally:
        capture.release()


def open_stream(source: PathLike | int | Frames | Iterable[Array], frames: Selection = None) -> Stream:
    """Stored frames; a camera by its number or device; or arrays as they come."""
    if isinstance(source, int | str | os.PathLike):
        camera = re.fullmatch(r"(?:/dev/video)?(\d+)", str(source))
        if camera is None or Path(str(source)).is_file() or Path(str(source)).is_dir():
            source = open_frames(str(source))
        else:
            return replace(open_stream(_camera(int(camera[1])), frames), origin=f"camera {source}", fps=30.0)
    if isinstance(source, Frames):
        stored, origin = source, source.files[0] if len(source.files) == 1 else source.files[0].parent
        indices = select(len(stored), frames, origin)
        read = zip(indices, stored.read(indices), strict=True)
        return Stream(
            ((stored.name(i), image) for i, image in read if image is not None), origin, len(indices), stored.fps
        )
    chosen = _as_slice(frames)
    if min(chosen.start or 0, chosen.stop or 0) < 0:
        raise InputError("--frames", "live frames have no end to count back from", "Use positive positions")
    numbered = islice(zip(count(), source), chosen.start, chosen.stop, chosen.step)
    return Stream(((f"{number:06d}", as_image(image)) for number, image in numbered), "the frames")
