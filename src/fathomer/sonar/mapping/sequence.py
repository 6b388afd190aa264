"""The frames of a mosaic, which are gone through once as they come and read again for blending."""

import os
from collections.abc import Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np

from fathomer.core.arrays import Array, PathLike
from fathomer.core.concurrency import prefetched
from fathomer.core.errors import InputError
from fathomer.sonar.mapping.spool import FanSpool
from fathomer.sonar.recordings.fan import Fan, FanShape, Fix
from fathomer.sonar.recordings.fan_maker import FanMaker
from fathomer.sonar.recordings.options import RecordingOptions
from fathomer.sonar.recordings.recording import Recording, open_recording

AnyFrames = PathLike | Recording | Iterable[Array | Fan | PathLike]
_OUTLINE_ERROR = 0.004  # of the fan's size


@dataclass(frozen=True)
class FrameRecord:
    """What is kept of a frame once its pixels are gone."""

    index: int  # in the whole recording
    name: str
    time_s: float | None
    shape: FanShape
    unit: str
    plane: str
    scale_known: bool
    fix: Fix | None
    outline: Array  # the fan's corners, as starboard + i forward

    @classmethod
    def of(cls, index: int, name: str, fan: Fan) -> "FrameRecord":
        """From a frame's fan."""
        return cls(index, name, fan.time_s, fan.shape, fan.unit, fan.plane, fan.scale_known, fan.fix, _outline(fan))

    @property
    def reach(self) -> float:
        """The farthest range, in the frame's own lengths."""
        return max(float(np.abs(self.outline).max()), self.shape.unit_per_px)


def _outline(fan: Fan) -> Array:
    contours, _ = cv2.findContours(fan.image, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return np.zeros(1, complex)
    corners = cv2.approxPolyDP(max(contours, key=cv2.contourArea), _OUTLINE_ERROR * max(fan.image.shape), closed=True)
    return np.array([complex(*fan.position(x, y)) for x, y in corners[:, 0]])


class FrameSequence(Protocol):
    """Frames that can be read again."""

    label: str
    files: Sequence[Path]  # what is read, as far as that is known beforehand
    length: int | None
    is_known_ahead: bool  # whether `names_and_times` is complete before the frames have arrived

    def arriving(self) -> Iterator[tuple[FrameRecord, Fan]]:
        """Every frame, once."""

    def again(self, indices: Sequence[int]) -> Iterator[Fan]:
        """Frames that have arrived, by increasing index."""

    def names_and_times(self) -> tuple[list[str], Array]:
        """Of the whole recording, or of the frames that have arrived. An unknown time is NaN."""


class RecordedFrames:
    """The frames of a recording, which is its own store."""

    is_known_ahead = True

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.label = str(recording.path)
        self.files: Sequence[Path] = [recording.path, *recording.files]
        self.length: int | None = len(recording)

    def arriving(self) -> Iterator[tuple[FrameRecord, Fan]]:
        for index, fan in prefetched(self.recording.read(self.recording.indices)):
            yield FrameRecord.of(index, self.recording.name(index), fan), fan

    def again(self, indices: Sequence[int]) -> Iterator[Fan]:
        return (fan for _, fan in self.recording.read(indices))

    def names_and_times(self) -> tuple[list[str], Array]:
        total, times_s = len(self.recording.source), self.recording.times_s
        names = [self.recording.name(index) for index in range(total)]
        return names, np.full(total, np.nan) if times_s is None else np.asarray(times_s, float)


class StreamedFrames:
    """Frames from any iterable. They wait in a temporary file, so that memory does not grow with their number."""

    is_known_ahead = False

    def __init__(self, frames: Iterable[Array | Fan | PathLike], options: RecordingOptions, spool: FanSpool) -> None:
        options.refuse(["frames", "topic"], "the frames do not come from a recording")
        self.label = "the frames"
        listed = frames if isinstance(frames, list | tuple) else []
        self.files: Sequence[Path] = [Path(frame) for frame in listed if isinstance(frame, str | os.PathLike)]
        self.length = len(frames) if isinstance(frames, Sized) else None
        self._frames, self._maker, self._spool = frames, FanMaker(**options.given()), spool
        self._options = options
        self._records: list[FrameRecord] = []

    def arriving(self) -> Iterator[tuple[FrameRecord, Fan]]:
        for index, frame in enumerate(self._frames):
            if isinstance(frame, Fan):
                self._options.refuse(RecordingOptions.model_fields, "the frames are fans already")
            fan = self._maker.fan(frame)
            name = Path(frame).stem if isinstance(frame, str | os.PathLike) else str(index)
            self._records.append(FrameRecord.of(index, name, fan))
            self._spool[index] = fan
            yield self._records[-1], fan

    def again(self, indices: Sequence[int]) -> Iterator[Fan]:
        return (self._spool[index] for index in indices)

    def names_and_times(self) -> tuple[list[str], Array]:
        return [record.name for record in self._records], np.array([record.time_s for record in self._records], float)


@contextmanager
def open_sequence(frames: AnyFrames, options: RecordingOptions) -> Iterator[FrameSequence]:
    """A path, an open recording, or any iterable of arrays, fans and image files."""
    if isinstance(frames, Recording):
        options.refuse(RecordingOptions.model_fields, "the recording is open already")
        yield RecordedFrames(frames)
    elif isinstance(frames, str | os.PathLike):
        yield RecordedFrames(open_recording(frames, **options.given()))
    elif isinstance(frames, Iterable):
        with FanSpool() as spool:
            yield StreamedFrames(frames, options, spool)
    else:
        raise InputError(type(frames).__name__, "this is not a sequence of frames", "Give a path, or a list of frames")
