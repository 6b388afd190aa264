"""Middlebury: a folder for each scene, with `im0.png`, `im1.png` and `calib.txt`."""

from pathlib import Path

from fathomer.depth.data.layouts.folders import entry, folders_having
from fathomer.depth.data.take import Request, Take
from fathomer.depth.data.truth import Truth, read_pfm
from fathomer.depth.geometry.formats.finding import files_beside
from fathomer.io.files import child_named
from fathomer.io.image_files import ImageFiles
from fathomer.io.images import read_pixels

_SEEN_BY_BOTH_EYES = 255  # in the mask


def takes(request: Request) -> list[Take]:
    """One for each scene, from the root or a scene itself."""
    return [_take(folder) for folder in folders_having(request.path, "im0.png", levels=1)]


def _take(folder: Path) -> Take:
    def truth(position: int) -> Truth | None:
        disparity, mask = child_named(folder, "disp0gt.pfm", "disp0.pfm"), child_named(folder, "mask0nocc.png")
        if disparity is None:
            return None
        occluded = None if mask is None else read_pixels(mask) != _SEEN_BY_BOTH_EYES
        return Truth(disparity_px=read_pfm(disparity), occluded=occluded)

    left, right = ImageFiles([entry(folder, "im0.png")]), ImageFiles([entry(folder, "im1.png")])
    return Take(folder.resolve().name, left, right, lambda: files_beside(folder), truth)
