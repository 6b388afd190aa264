"""The options of everything that reads stereo footage."""

import re
from collections.abc import Sequence
from typing import Literal, TypedDict

from fathomer.core.arrays import PathLike
from fathomer.core.errors import InputError
from fathomer.core.frames import Selection
from fathomer.core.settings import Settings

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


def integers(value: str | Sequence[int], option: str, form: str) -> tuple[int, ...]:
    """The whole numbers in an option such as "640x480", as many as `form` shows."""
    separator = r"\s*[x,:+\N{MULTIPLICATION SIGN}]\s*|\s+"
    parts = re.split(separator, value.strip().lower()) if isinstance(value, str) else list(map(str, value))
    if len(parts) != len(re.findall("[A-Z]", form)) or not all(map(str.isdecimal, parts)) or min(map(int, parts[-2:])) < 8:
        raise InputError(f"{option} {value}", "not understood", f"Write {form} in pixels")
    return tuple(map(int, parts))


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
