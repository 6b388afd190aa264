"""What every sequence of frames offers, in both jobs: positions, names and times."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.errors import InputError

T = TypeVar("T")
_LATEST_UNIX_TIME_S = 1e11

Selection = str | slice | None
"""Frames by position: a slice, or its text such as "10:200:2"."""


class Frame(NamedTuple):
    """One image of a sequence."""

    name: str
    image: Array
    time_s: float | None = None


class Source(ABC, Generic[T]):
    """Stored frames, of which none is read until it is asked for. A frame that cannot be read keeps its position."""

    files: list[Path]
    fps: float | None = None  # None for still images

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def read(self, indices: Sequence[int]) -> Iterator[T | None]:
        """The frames at increasing `indices`; None, after a warning, for a damaged one."""

    @property
    def origin(self) -> Path:
        """The one file, or else the folder of the files."""
        return self.files[0] if len(self.files) == 1 else self.files[0].parent

    @property
    def times_s(self) -> Array | None:
        """Every frame's time on the source's own clock; None if it has no clock."""
        return None

    def time_s(self, index: int) -> float | None:
        """One frame's time, if it is known."""
        times = self.times_s
        return None if times is None or np.isnan(times[index]) else float(times[index])

    def name(self, index: int) -> str:
        """What to call a frame in results: unique, and usable in a file name."""
        return numbered_name(index)

    def spread(self, indices: Sequence[int], most: int | None) -> list[int]:
        """At most `most` of these increasing positions, from all over them and quick to read."""
        return spread(indices, most)


class Frames(Source[Array]):
    """Images as uint8, all on one intensity scale."""

    interlaced = False
    lossy = False  # whether compression may have blurred edges and lifted black
    pixel_aspect = 1.0  # a pixel's width over its height


def numbered_name(index: int) -> str:
    """The name of a frame that has none of its own."""
    return f"{index:06d}"


def as_slice(frames: Selection) -> slice:
    """A selection as a slice that runs forwards."""
    if isinstance(frames, str):
        parts = re.fullmatch(r"(-?\d+)?:(-?\d+)?(?::(\d+)?)?", frames.replace(" ", ""))
        if parts is None:
            raise InputError(f"--frames {frames}", "this is not a slice", "Write A:B or A:B:STEP, as in Python")
        start, stop, step = (None if part is None else int(part) for part in parts.groups())
        frames = slice(start, stop, step)
    frames = frames or slice(None)
    if frames.step is not None and frames.step < 1:
        raise InputError("--frames", "the step must be positive", "Write A:B or A:B:STEP")
    return frames


def select(total: int, frames: Selection, origin: object) -> range:
    """The positions that a selection picks among `total` frames.

    >>> list(select(10, "-4::2", "a video"))
    [6, 8]
    """
    chosen = range(total)[as_slice(frames)]
    if not chosen:
        raise InputError(origin, f"--frames selects none of its {total} frames", "Widen the selection")
    return chosen


def spread(indices: Sequence[int], most: int | None) -> list[int]:
    """At most `most` of the indices, evenly spaced from the first to the last.

    >>> spread(range(101), 3)
    [0, 50, 100]
    """
    if most is None or len(indices) <= most:
        return list(indices)
    return [indices[position] for position in np.linspace(0, len(indices) - 1, most).round().astype(int)]


def in_seconds(times: Array) -> Array:
    """Times that were said to be seconds. Those too large for a Unix time are in milliseconds or finer.

    >>> in_seconds(np.array([1506456461500.0])).tolist()
    [1506456461.5]
    """
    while (times > _LATEST_UNIX_TIME_S).any():
        times = times / 1000
    return times


def frame_interval_s(times_s: Array) -> float:
    """The usual time from one frame to the next, whatever gaps there are. Infinite for a single moment."""
    steps = np.diff(np.unique(times_s))
    return float(np.median(steps)) if len(steps) else np.inf


def pair_by_time(first_s: Array, second_s: Array) -> Array:
    """N x 2 increasing positions of the frames that two sources took together: under half a frame apart.

    >>> pair_by_time(np.array([0.0, 0.04, 0.08, 0.12]), np.array([0.001, 0.081, 0.121])).tolist()
    [[0, 0], [2, 1], [3, 2]]
    """
    # Just under half, so that a frame midway between two others pairs with neither.
    tolerance_s = 0.49 * min(frame_interval_s(first_s), frame_interval_s(second_s))
    pairs = []
    first = second = 0
    while first < len(first_s) and second < len(second_s):
        gap_s = first_s[first] - second_s[second]
        if abs(gap_s) <= tolerance_s:
            pairs.append((first, second))
            first, second = first + 1, second + 1
        elif gap_s < 0:
            first += 1
        else:
            second += 1
    return np.array(pairs, int).reshape(-1, 2)
