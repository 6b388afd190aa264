"""What the readers of sonars' own data have in common."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.io.frames import Source, frame_interval_s
from fathomer.sonar.recordings.fan import Fix
from fathomer.sonar.recordings.polar import Ping, size_fault

CUT_OFF = "the recording is cut off"
_LEAST_STEP_M, _MOST_STEP_M = 1e-5, 10.0  # between samples; real sonars lie far inside these
_LEAST_FPS, _MOST_FPS = 0.1, 100.0  # a rate beyond these comes from a clock that was not set


class BadPing(ValueError):
    """One frame is damaged; the message says how."""


def check_shape(ranges: int, beams: int, range_step_m: float) -> None:
    """Refuse a header that no sonar would write."""
    fault = size_fault(ranges, beams)
    if fault is not None:
        raise BadPing(fault)
    if not _LEAST_STEP_M < range_step_m < _MOST_STEP_M:
        raise BadPing(f"its samples are {range_step_m:.3g} m apart")


def checked_ping(samples: Array, bearings_rad: Array, first_range_m: float, range_step_m: float) -> Ping:
    """A ping from ranges x beams samples whose bearings, positive to starboard, may run either way."""
    check_shape(len(samples), len(bearings_rad), range_step_m)
    if samples.shape[1:] != bearings_rad.shape:
        raise BadPing(f"it has {len(bearings_rad)} bearings for {samples.shape[1]} beams")
    if not 0 <= first_range_m < np.inf:
        raise BadPing(f"its first range is {first_range_m} m")
    if bearings_rad[0] > bearings_rad[-1]:
        samples, bearings_rad = samples[:, ::-1], bearings_rad[::-1]
    if not ((np.diff(bearings_rad) > 0).all() and np.abs(bearings_rad).max() <= np.pi / 2):
        raise BadPing("its bearings are out of order, or more than 90 degrees off its axis")
    return Ping(samples, tuple(bearings_rad.tolist()), float(first_range_m), float(range_step_m))


def ping_rate(times_s: Array | None) -> float | None:
    """Pings a second, if the times give a rate that a sonar could have."""
    if times_s is None:
        return None
    fps = 1 / frame_interval_s(times_s[np.isfinite(times_s)])
    return fps if _LEAST_FPS < fps < _MOST_FPS else None


class PingFile(Source[Ping]):
    """A file of pings. A reader indexes it when it is opened, and then calls `finish_index`."""

    def __init__(self, path: Path) -> None:
        self.path, self.files = path, [path]
        self._times_s: Array = np.empty(0)

    @abstractmethod
    def ping(self, index: int) -> Ping:
        """One frame, or `BadPing`."""

    def fix(self, index: int) -> Fix | None:
        """The navigation that is stored with a frame."""
        return None

    def __len__(self) -> int:
        return len(self._times_s)

    @property
    def times_s(self) -> Array | None:
        return self._times_s if self._has_clock else None

    def finish_index(self, times_s: Sequence[float] | Array, dropped_bytes: int, reason: str) -> None:
        """Take each frame's time, NaN where it has none, and say what was left over after the last whole frame."""
        self._times_s = np.where(np.isfinite(times_s), times_s, np.nan)
        self._has_clock = bool((np.nan_to_num(self._times_s) != 0).any())
        self.fps = ping_rate(self.times_s)
        if not len(self):
            raise InputError(self.path, f"it holds no whole frame ({reason})", "Copy or record it again")
        if dropped_bytes:
            message = "%s: kept %d frames, and dropped the last %d bytes (%s)."
            log.warning(message, self.path, len(self), dropped_bytes, reason)

    def read(self, indices: Sequence[int]) -> Iterator[Ping | None]:
        for index in indices:
            try:
                yield self.ping(index)
            except BadPing as fault:
                log.warning("Skipped frame %d of %s: %s.", index, self.path, fault)
                yield None

    def bytes_at(self, offset: int, count: int) -> bytes:
        """A part of the file."""
        with self.path.open("rb") as file:
            file.seek(offset)
            return file.read(count)
