"""Opening whatever a user names as frames: files, a camera, or arrays as they come."""

import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from fathomer.core.arrays import Array, PathLike
from fathomer.core.errors import InputError
from fathomer.io.bags import BagImages, is_bag
from fathomer.io.files import IMAGE_SUFFIXES, children, existing
from fathomer.io.frames import Frame, Frames, Selection, as_slice, numbered_name, select
from fathomer.io.image_files import ImageFiles
from fathomer.io.images import as_image, image_pixels
from fathomer.io.intensity import LiveScale

_CAMERA_FPS = 30.0  # for the preview video only; each frame has its own time


def open_frames(path: PathLike, grey: bool = False, topic: str | None = None, square_pixels: bool = False) -> Frames:
    """An image, a folder of images, a video, or one image topic of a ROS bag.

    With `square_pixels`, a video whose pixels are not square is resampled to the shape at which it is shown.
    """
    path = existing(path)
    if is_bag(path):
        return BagImages(path, topic, grey)
    if topic is not None:
        raise InputError("--topic", f"it has no effect, since {path} is not a ROS bag", "Leave it out")
    if path.is_dir():
        files = children(path, IMAGE_SUFFIXES)
        if not files:
            raise InputError(path, "the folder holds no images", "Name the folder that the frames are in")
        return ImageFiles(files, grey)
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return ImageFiles([path], grey)
    from fathomer.io.video import Video

    return Video(path, grey, square_pixels)


@dataclass(frozen=True)
class Stream:
    """RGB frames, to be read once."""

    frames: Iterator[Frame]
    origin: object  # what messages call it
    fps: float | None = None  # None for still images
    files: Sequence[Path] = ()
    names: Sequence[str] | None = None  # None for live frames, which are not to be read ahead

    @property
    def total(self) -> int | None:
        """How many frames there are, damaged ones included; None for live frames."""
        return None if self.names is None else len(self.names)


def open_stream(source: PathLike | int | Frames | Iterable[Array | Frame], frames: Selection = None) -> Stream:
    """Stored frames; a camera, by its number or device; or arrays, which a `Frame` can give a name and a time."""
    if isinstance(source, Frames):
        return _stored_stream(source, frames)
    if not isinstance(source, int | str | os.PathLike):
        return Stream(_live_frames(source, frames), "the frames")
    camera = re.fullmatch(r"(?:/dev/video)?(\d+)", str(source))
    if camera is None or Path(str(source)).is_file() or Path(str(source)).is_dir():
        return _stored_stream(open_frames(str(source)), frames)
    return Stream(_live_frames(_camera_frames(int(camera[1])), frames), f"camera {source}", _CAMERA_FPS)


def _stored_stream(source: Frames, frames: Selection) -> Stream:
    indices = select(len(source), frames, source.origin)
    readable = (
        Frame(source.name(index), image, source.time_s(index))
        for index, image in zip(indices, source.read(indices), strict=True)
        if image is not None
    )
    return Stream(readable, source.origin, source.fps, source.files, [source.name(index) for index in indices])


def _live_frames(source: Iterable[Array | Frame], frames: Selection) -> Iterator[Frame]:
    chosen = as_slice(frames)
    if min(chosen.start or 0, chosen.stop or 0) < 0:
        raise InputError("--frames", "live frames have no end to count back from", "Use positive positions")
    scale = LiveScale()
    if isinstance(source, Sequence | np.ndarray):  # all are at hand, so a dark first frame need not decide
        scale.look_ahead([item.image if isinstance(item, Frame) else item for item in source])

    def scaled(number: int, item: Array | Frame) -> Frame:
        frame = item if isinstance(item, Frame) else Frame(numbered_name(number), item)
        return frame._replace(image=as_image(scale.to_uint8(image_pixels(frame.image))))

    return (scaled(*numbered) for numbered in islice(enumerate(source), chosen.start, chosen.stop, chosen.step))


def _camera_frames(device: int) -> Iterator[Frame]:
    """Frames until the camera stops, each with the Unix time at which it arrived."""
    capture = cv2.VideoCapture(device)
    try:
        if not capture.isOpened():
            raise InputError(f"camera {device}", "it cannot be opened", "Check its number and its permissions")
        number = 0
        while True:
            arrived, pixels = capture.read()
            if not arrived:
                return
            yield Frame(numbered_name(number), cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB), time.time())
            number += 1
    finally:
        capture.release()
