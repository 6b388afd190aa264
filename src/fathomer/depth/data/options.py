"""The options of everything that reads stereo footage."""

from collections.abc import Sequence
from typing import Literal, TypedDict

from fathomer.core.arrays import PathLike
from fathomer.core.settings import Settings
from fathomer.io.frames import Selection

Packing = Literal["mono", "side-by-side", "stacked", "rows"]


class SourceOptions(TypedDict, total=False):
    """Keyword arguments that say how to read footage. Each is worked out from the files when left out."""

    calibration: PathLike | Sequence[PathLike] | None
    calibration_size: str | Sequence[int] | None  # "WxH", for a calibration that states none
    focal_px: float | None  # with `baseline_mm`, in place of a file
    baseline_mm: float | None
    raw: bool | None  # whether the frames still need rectifying
    frames: Selection
    packing: Packing | None
    crop: str | Sequence[int] | None  # "X,Y,W,H" in one eye's pixels, or "auto"
    swap_eyes: bool
    time_offset: int  # left frame n goes with right frame n + time_offset


class SourceEntry(Settings):
    """One of the `sources` in a configuration file: a path, and its `SourceOptions`."""

    data: str
    calibration: str | list[str] | None = None
    calibration_size: str | list[int] | None = None
    focal_px: float | None = None
    baseline_mm: float | None = None
    raw: bool | None = None
    frames: str | None = None
    packing: Packing | None = None
    crop: str | list[int] | None = None
    swap_eyes: bool | None = None
    time_offset: int | None = None
