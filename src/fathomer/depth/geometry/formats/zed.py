"""Stereolabs' factory files, which describe a ZED camera once for each of its video modes.

The signs of R and T are those with which the maker's sample, zed-opencv-native, calls `cv2.stereoRectify`.
"""

from pathlib import Path

import numpy as np

from fathomer.core.errors import InputError
from fathomer.depth.geometry.formats.entries import Entries

_MODE_SIZES = {
    "2k": (2208, 1242),
    "fhd1200": (1920, 1200),
    "fhd": (1920, 1080),
    "hd": (1280, 720),
    "svga": (960, 600),
    "vga": (672, 376),
}


def video_modes(entries: Entries, path: Path) -> list[Entries]:
    """The rig in each mode that the file has."""
    entries = {key.lower(): value for key, value in entries.items()}
    return [_mode(entries, mode, path) for mode in _MODE_SIZES if f"left_cam_{mode}.fx" in entries]


def _mode(entries: Entries, mode: str, path: Path) -> Entries:
    def stereo(name: str) -> float:
        """A value of the [STEREO] section, which may be common to all modes. Older files have no TY and TZ."""
        value = entries.get(f"stereo.{name}_{mode}", entries.get(f"stereo.{name}"))
        if value is None and name in ("ty", "tz"):
            return 0.0
        if not isinstance(value, np.ndarray) or value.size != 1:
            cause = f"[STEREO] does not give {name.upper()} as one number for {mode.upper()}"
            raise InputError(path, cause, "Correct it, with points for decimals")
        return value.item()

    rig = {key: value for key, value in entries.items() if f"_cam_{mode}." in key}
    for key, value in entries.items():
        section, _, name = key.partition(".")
        if section in ("left_disto", "right_disto"):  # a fuller model for all modes; a ZED X's file has no other
            rig[f"{section.removesuffix('_disto')}_cam_{mode}.{name}"] = value
    rig["R"] = np.array([stereo("rx"), stereo("cv"), stereo("rz")])  # CV, the convergence, is the turn about y
    rig["T"] = np.array([-stereo("baseline"), stereo("ty"), stereo("tz")])
    rig["width"], rig["height"] = (np.array([side], float) for side in _MODE_SIZES[mode])
    return rig
