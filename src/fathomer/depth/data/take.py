"""Stereo footage as it lies on disk, before any frame is read."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fathomer.depth.data.options import Packing
from fathomer.depth.data.truth import Truth
from fathomer.depth.geometry.formats.reader import CalibrationFiles
from fathomer.io.frames import Frames

Purpose = Literal["train", "test", "all"]
"""Which part of a data set with a split is wanted."""
Protocol = Literal["plain", "scared", "serv-ct"]
"""Whose rules score it."""


@dataclass(frozen=True)
class Request:
    """What a layout is asked to find."""

    path: Path
    purpose: Purpose
    topics: tuple[str, ...] = ()  # of a bag, if the user named any


def _no_truth(position: int) -> None:
    return None


@dataclass(frozen=True)
class Take:
    """Frames from one rig."""

    name: str
    left: Frames
    right: Frames | None  # None when `left` holds both eyes
    calibration_files: Callable[[], CalibrationFiles]  # called only if the user names no calibration
    truth: Callable[[int], Truth | None] = _no_truth  # for a position in `left`
    protocol: Protocol = "plain"
    packing: Packing | None = None  # where the layout fixes it
    raw: bool | None = None  # whether the frames need rectifying, where the layout says

    @property
    def files(self) -> list[Path]:
        """Of both eyes."""
        return self.left.files + (self.right.files if self.right is not None else [])
