"""Users' own footage: two folders, two videos, or frames that hold both eyes."""

from pathlib import Path

from fathomer.depth.data.pairing import find_eyes
from fathomer.depth.data.take import Take
from fathomer.depth.data.truth import Truth, read_npy
from fathomer.depth.geometry.formats.finding import files_beside
from fathomer.io.files import child_named


def take(path: Path) -> Take:
    """Its ground truth, if it has any, is `depth/NAME.npy` in millimetres for the left image NAME."""
    left, right = find_eyes(path)
    depth_folder = child_named(path, "depth")

    def truth(position: int) -> Truth | None:
        if depth_folder is None:
            return None
        file = depth_folder / f"{left.name(position)}.npy"
        return Truth(depth_mm=read_npy(file)) if file.exists() else None

    return Take(path.name, left, right, lambda: files_beside(path), truth)
