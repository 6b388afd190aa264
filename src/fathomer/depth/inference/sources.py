"""Finding one eye's frames, or both eyes', in whatever a user names."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.errors import InputError
from fathomer.depth.data.capture import find_packing, unpack
from fathomer.depth.data.check import require_usable
from fathomer.depth.data.clip import Clip, Pair
from fathomer.depth.data.one_eye import left_frames
from fathomer.depth.data.options import FootageOptions, PairingOptions
from fathomer.depth.data.pairing import find_eyes, has_one_eyes_images
from fathomer.depth.data.source import open_stereo
from fathomer.depth.inference.options import PredictOptions
from fathomer.io.bags import is_bag
from fathomer.io.files import existing
from fathomer.io.frames import Frame, Frames, select
from fathomer.io.images import image_pixels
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
        """A few of the chosen frames, from all over them. Live frames have none."""
        if self.stored is not None:
            chosen = select(len(self.stored), self.options.frames, self.stored.origin)
            for image in self.stored.read(self.stored.spread(chosen, most)):
                if image is not None:
                    yield image


@dataclass(frozen=True)
class Footage:
    """All the stored pairs under a path, checked, and under names that no two of them share."""

    path: Path
    clips: list[Clip]

    @classmethod
    def open(cls, data: Any, options: FootageOptions) -> Self:
        """Refuse footage of which any clip cannot give depth."""
        path = existing(data)
        clips = open_stereo(path, options, purpose="all")
        for clip in clips:
            require_usable(clip, data)
        return cls(path, clips)

    def name(self, clip: Clip, position: int) -> str:
        """A pair's own name. A data set's takes repeat those, so there it follows the take's."""
        take = clip.take
        if take.name in (str(self.path), self.path.name, self.path.resolve().name):
            return clip.name(position)
        prefix = take.name.replace("/", "_")
        return prefix if len(take.left) == 1 else f"{prefix}_{clip.name(position)}"

    def pairs(self, clip: Clip) -> Iterator[Pair]:
        """A clip's chosen pairs."""
        for pair in clip.pairs(clip.indices):
            yield pair._replace(name=self.name(clip, pair.position))


def live_pairs(source: Any, options: PairingOptions) -> Iterator[Pair]:
    """The eyes of a camera that packs both into a frame, or of an iterable of such frames or of pairs of images."""
    options.refuse(["time_offset", "topic"], because="live frames bring both eyes together")
    packing = options.packing

    def packed(items: Iterable[Any]) -> Iterator[Any]:
        """Each pair as one frame, so that both its eyes get the stream's intensity scale."""
        nonlocal packing
        for item in items:
            if isinstance(item, Frame | np.ndarray | str | os.PathLike):
                yield item
                continue
            options.refuse(["packing"], because="each eye has an image of its own")
            packing = "stacked"
            eyes = [image_pixels(eye) for eye in item]
            if len(eyes) != 2 or eyes[0].shape != eyes[1].shape:
                raise InputError("the pair", "it is not two images of one size", "Give a left and a right one")
            yield np.vstack(eyes)

    stream = open_stream(source if isinstance(source, int | str | os.PathLike) else packed(source), options.frames)
    for position, frame in enumerate(stream.frames):
        packing = packing or find_packing([frame.image])
        if packing == "mono":
            remedy = "Name the packing with --packing side-by-side, stacked or rows"
            raise InputError(stream.origin, "its frames do not hold two views of one scene", remedy)
        left, right = unpack(frame.image, packing)
        yield Pair(position, left, right, frame.name, frame.time_s)
