"""Finding both eyes' frames in whatever a user names."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from fathomer.core.errors import InputError
from fathomer.depth.data.capture import find_packing, unpack
from fathomer.depth.data.check import require_usable
from fathomer.depth.data.clip import Clip, Pair
from fathomer.depth.data.options import FootageOptions, PairingOptions
from fathomer.depth.data.source import open_stereo
from fathomer.io.files import existing
from fathomer.io.frames import Frame
from fathomer.io.images import image_pixels
from fathomer.io.sources import open_stream


@dataclass(frozen=True)
class Footage:
    """All the stored pairs under a path, checked, and under names that no two of them share."""

    path: Path
    clips: list[Clip]
    warnings: list[str]  # of the check

    @classmethod
    def open(cls, data: Any, options: FootageOptions) -> Self:
        """Refuse footage of which any clip cannot give depth."""
        path = existing(data)
        clips = open_stereo(path, options, purpose="all")
        # A quick check will do, since each pair is judged again by its own dense match.
        checks = [require_usable(clip, data, quick=True) for clip in clips]
        return cls(path, clips, list(dict.fromkeys(warning for check in checks for warning in check.warnings)))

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
