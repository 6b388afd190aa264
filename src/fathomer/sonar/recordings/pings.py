"""What the readers of sonars' own files have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path

from fathomer.core import limits
from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.sonar.recordings.geometry import Ping


class BadPing(Exception):
    """One frame is damaged; the message says how."""


def check_shape(ranges: int, beams: int, range_step_m: float) -> None:
    """Refuse a header that no sonar would write."""
    if not (2 <= ranges <= limits.SONAR_SAMPLES and 2 <= beams <= limits.SONAR_BEAMS):
        raise BadPing(
            f"{ranges} samples x {beams} beams is outside the limit of {limits.SONAR_SAMPLES} x {limits.SONAR_BEAMS}"
        )
    if not 1e-5 < range_step_m < 10:
        raise BadPing(f"its samples are {range_step_m:.3g} m apart")


class Pings(ABC):
    """A file of pings that has been indexed, but not read."""

    fps: float | None = None

    def __init__(self, path: Path) -> None:
        self.path = path

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def ping(self, index: int) -> Ping:
        """One frame, or `BadPing`."""

    def name(self, index: int) -> str:
        """What to call a frame in results."""
        return f"{index:06d}"

    def read(self, indices: Sequence[int]) -> Iterator[Ping | None]:
        """These frames; None, after a warning, for a damaged one."""
        for index in indices:
            try:
                yield self.ping(index)
            except BadPing as fault:
                log.warning("Skipped frame %d of %s: %s.", index, self.path, fault)
                yield None

    def finish_index(self, dropped_bytes: int, reason: str) -> None:
        """Say what was left over after the last whole frame."""
        if not len(self):
            raise InputError(self.path, f"it holds no whole frame ({reason})", "Copy or record it again")
        if dropped_bytes:
            log.warning(
                "%s: kept %d frames, and dropped the last %d bytes (%s).", self.path, len(self), dropped_bytes, reason
            )

    def bytes_at(self, offset: int, count: int) -> bytes:
        """A part of the file."""
        with self.path.open("rb") as file:
            file.seek(offset)
            return file.read(count)
