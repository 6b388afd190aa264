"""Stereo pairs from one rig, read lazily."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from fathomer.core.arrays import Array, Size, size_of
from fathomer.core.progress import log
from fathomer.depth.data.capture import Capture
from fathomer.depth.data.overlay import blank
from fathomer.depth.data.pairing import NO_PARTNER
from fathomer.depth.data.take import Take
from fathomer.depth.geometry.rectification import rectify
from fathomer.depth.geometry.rig import Calibration, same_shape
from fathomer.io.images import resize


class Pair(NamedTuple):
    """What both eyes saw at one moment. The name and the time are the left frame's."""

    position: int  # in the take
    left: Array
    right: Array
    name: str = ""
    time_s: float | None = None


@dataclass(frozen=True)
class Clip:
    """A take, with all that is needed to turn its frames into rectified pairs."""

    take: Take
    indices: Sequence[int]  # the positions of the chosen pairs
    partners: Array  # for each position, that of the frame which holds its right eye
    capture: Capture
    time_offset: int = 0
    overlays: tuple[Array | None, Array | None] = (None, None)
    calibration: Calibration | None = None
    samples: Sequence[Pair] = ()  # a few pairs from all over the clip, as `pairs` gives them
    calibration_files: Sequence[Path] = ()

    @property
    def size(self) -> Size:
        """Of one eye's picture."""
        return self.capture.picture_size

    @property
    def is_raw(self) -> bool:
        """Whether its frames have to be rectified."""
        return self.calibration is not None and self.calibration.raw is not None

    @property
    def fps(self) -> float | None:
        """None for still images."""
        return self.take.left.fps

    @property
    def files(self) -> list[Path]:
        """The frames' files, and the calibration's."""
        return [*self.take.files, *self.calibration_files]

    def name(self, position: int) -> str:
        """What to call a pair in results."""
        return self.take.left.name(position)

    def spread(self, most: int | None) -> list[int]:
        """At most this many positions, from all over the clip and quick to read."""
        return self.take.left.spread(self.indices, most)

    def pairs(self, indices: Sequence[int]) -> Iterator[Pair]:
        """The pictures as filmed, without the pairs of which an eye is damaged."""
        for stored in stored_pairs(self.take, indices, self.partners):
            eyes = self.capture.eye(stored.left, 0), self.capture.eye(stored.right, 1)
            if all(same_shape(size_of(eye), self.capture.eye_size) for eye in eyes):
                left, right = (self.capture.picture(resize(eye, self.capture.eye_size)) for eye in eyes)
                yield stored._replace(left=left, right=right)
            else:
                log.warning("Skipped frame %s: its shape differs from the others'.", stored.name)

    def blanked(self, pair: Pair) -> tuple[Array, Array]:
        """A pair's pictures with overlays blanked."""
        return blank(pair.left, self.overlays[0]), blank(pair.right, self.overlays[1])

    def rectified(self, pair: Pair, size: Size | None = None) -> tuple[Array, Array]:
        """A pair rectified at `size`, with overlays blanked."""
        left, right = self.blanked(pair)
        return rectify(left, self.calibration, 0, size), rectify(right, self.calibration, 1, size)


def stored_pairs(take: Take, indices: Sequence[int], partners: Array) -> Iterator[Pair]:
    """For each position that has a partner, the whole stored frames that hold its left and its right eye."""
    positions = [position for position in indices if partners[position] != NO_PARTNER]
    right_positions = partners[positions].tolist()
    lefts = take.left.read(positions)
    frames: Iterator[tuple[Array | None, Array | None]]
    if take.right is None and right_positions == positions:
        frames = ((frame, frame) for frame in lefts)
    else:
        frames = zip(lefts, (take.right or take.left).read(right_positions), strict=True)
    for position, (left, right) in zip(positions, frames, strict=True):
        if left is not None and right is not None:
            yield Pair(position, left, right, take.left.name(position), take.left.time_s(position))
