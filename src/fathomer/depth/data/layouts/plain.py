"""Users' own footage: two folders, two videos, or frames that hold both eyes."""

from pathlib import Path

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.errors import InputError
from fathomer.depth.data.pairing import find_eyes
from fathomer.depth.data.take import Take
from fathomer.depth.data.truth import Truth, read_npy
from fathomer.depth.geometry.formats.finding import files_beside
from fathomer.io.files import child_named

_NEAREST_SCENE_MM = 2.0  # no stereo rig sees a whole scene this close


def take(path: Path) -> Take:
    """Its ground truth, if it has any, is `depth/NAME.npy` in millimetres for the left image NAME."""
    left, right = find_eyes(path)
    depth_folder = child_named(path, "depth")

    def truth(position: int) -> Truth | None:
        if depth_folder is None:
            return None
        file = depth_folder / f"{left.name(position)}.npy"
        return Truth(depth_mm=_read_millimetres(file)) if file.exists() else None

    return Take(path.name, left, right, lambda: files_beside(path), truth)


def _read_millimetres(file: Path) -> Array:
    depth = read_npy(file)
    known = depth[np.isfinite(depth)]
    if known.size and known.max() < _NEAREST_SCENE_MM:
        raise InputError(file, f"its depth reaches only {known.max():.3g} mm", "Save it in millimetres, not in metres")
    return depth
