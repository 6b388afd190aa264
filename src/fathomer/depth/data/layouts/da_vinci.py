"""Hamlyn's daVinci set: `train` and `test`, with `image_0` and `image_1`. It comes without a calibration file."""

from pathlib import Path

from fathomer.core.progress import log
from fathomer.depth.data.layouts.folders import entry
from fathomer.depth.data.pairing import pair_folders
from fathomer.depth.data.take import Request, Take
from fathomer.depth.geometry.formats.entries import entries_of
from fathomer.depth.geometry.formats.finding import files_beside
from fathomer.depth.geometry.formats.reader import CalibrationFiles
from fathomer.io.files import child_named
from fathomer.io.images import image_size

_SPLITS = ("train", "test")
_SIZE = (384, 192)
_PUBLISHED = {"focal": 373.47833, "cx": 182.91805, "cy": 113.73, "baseline_mm": 5.63117, "size": _SIZE}


def takes(request: Request) -> list[Take]:
    """One for each part that is wanted, from the root or a part itself."""
    wanted = _SPLITS if request.purpose == "all" else (request.purpose,)
    parts = [folder for name in wanted if (folder := child_named(request.path, name))] or [request.path]
    return [_take(part) for part in parts if part.resolve().name.lower() in _SPLITS and child_named(part, "image_0")]


def _take(folder: Path) -> Take:
    left, right = pair_folders(entry(folder, "image_0"), entry(folder, "image_1"))

    def calibration_files() -> CalibrationFiles:
        found = files_beside(folder) or files_beside(folder.resolve().parent)
        if found or image_size(left.files[0]) != _SIZE:
            return found
        log.info("%s has the layout of Hamlyn's daVinci set; using that set's published calibration.", folder)
        return {Path("Hamlyn daVinci"): entries_of(_PUBLISHED)}

    return Take(folder.resolve().name, left, right, calibration_files)
