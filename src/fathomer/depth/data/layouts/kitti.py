"""KITTI 2015: `image_2`, `image_3` and `disp_occ_0`."""

from pathlib import Path

from fathomer.depth.data.layouts.folders import entry
from fathomer.depth.data.pairing import pair_folders
from fathomer.depth.data.take import Request, Take
from fathomer.depth.data.truth import Truth, read_fixed_point
from fathomer.depth.geometry.formats.finding import files_beside, named_files
from fathomer.depth.geometry.formats.reader import CalibrationFiles
from fathomer.io.files import child_named
from fathomer.io.image_files import ImageFiles


def takes(request: Request) -> list[Take]:
    """One for each pair, because sizes and calibrations differ between them."""
    folder = child_named(request.path, "training") or request.path
    if child_named(folder, "disp_occ_0") is None:
        return []
    left, right = pair_folders(entry(folder, "image_2"), entry(folder, "image_3"))
    return [_take(folder, *pair) for pair in zip(left.files, right.files, strict=True)]


def _take(folder: Path, left: Path, right: Path) -> Take:
    def calibration_files() -> CalibrationFiles:
        by_scene = child_named(folder, "calib_cam_to_cam")
        scene = left.stem.split("_")[0]
        return files_beside(folder) if by_scene is None else named_files(by_scene / f"{scene}.txt")

    def truth(position: int) -> Truth | None:
        file = entry(folder, "disp_occ_0") / left.name
        return Truth(disparity_px=read_fixed_point(file)) if file.exists() else None

    return Take(left.stem, ImageFiles([left]), ImageFiles([right]), calibration_files, truth)
