"""Stereo pairs from one rig, read lazily."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fathomer.core.arrays import Array, Size, size_of
from fathomer.core.progress import log
from fathomer.depth.data.capture import Capture
from fathomer.depth.data.layouts import Take
from fathomer.depth.data.overlay import blank
from fathomer.depth.geometry.rig import Calibration, rectify, same_shape
from fathomer.io.images import resize

Pair = tuple[int, Array, Array]
"""A position in the take, and the left and right pictures."""


@dataclass(frozen=True)
class Clip:
    """A take, with all that is needed to turn its frames into rectified pairs."""

    take: Take
    indices: Sequence[int]
    capture: Capture
    time_offset: int = 0
    overlays: tuple[Array | None, Array | None] = (None, None)
    calibration: Calibration | None = None
    samples: Sequence[Pair] = ()  # a few pairs from all over the clip, as `pairs` gives them

    @property
    def size(self) -> Size:
        """Of one eye's picture."""
        return self.capture.picture_size

    def spread(self, most: int | None) -> list[int]:
        """At most this many positions, from all over the clip and quick to read."""
        return self.take.left.spread(self.indices, most)

    def pairs(self, indices: Sequence[int]) -> Iterator[Pair]:
        """The pictures as filmed, without the pairs of which an eye is damaged."""
        for index, *frames in stored_frames(self.take, indices, self.time_offset, self.capture.swapped):
            eyes = [self.capture.eye(frame, eye) for eye, frame in enumerate(frames)]
            if all(same_shape(size_of(eye), self.capture.eye_size) for eye in eyes):
                yield index, *(self.capture.picture(resize(eye, self.capture.eye_size)) for eye in eyes)  # type: ignore[misc]
            else:
                log.warning("Skipped frame %s: its shape differs from the others'.", self.take.left.name(index))

    def rectified(self, pair: Pair, size: Size | None = None) -> tuple[Array, Array]:
        """A pair rectified at `size`, with overlays blanked."""
        pictures = enumerate(map(blank, pair[1:], self.overlays))
        left, right = (rectify(picture, self.calibration, eye, size) for eye, picture in pictures)
        return left, right


def stored_frames(take: Take, indices: Sequence[int], time_offset: int = 0, swapped: bool = False) -> Iterator[Pair]:
    """For each position, the stored frames that hold its left and its right eye."""
    first, second = (take.left, take.right or take.left)[:: -1 if swapped else 1]
    if first is second and not time_offset:
        frames = ((frame, frame) for frame in first.read(indices))
    else:
        frames = zip(first.read(indices), second.read([index + time_offset for index in indices]), strict=True)  # type: ignore[assignment]
    for index, (left, right) in zip(indices, frames, strict=True):
        if left is not None and right is not None:
            yield index, left, right
