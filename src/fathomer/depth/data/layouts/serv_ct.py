"""SERV-CT: `Experiment_N`, with rectified pairs that each have a calibration and a reference from CT."""

from pathlib import Path

import numpy as np

from fathomer.core.arrays import Array
from fathomer.depth.data.layouts.folders import entry, folders_having
from fathomer.depth.data.pairing import pair_folders
from fathomer.depth.data.take import Request, Take
from fathomer.depth.data.truth import Truth, read_fixed_point
from fathomer.depth.geometry.formats.finding import named_files
from fathomer.io.files import child_named
from fathomer.io.image_files import ImageFiles
from fathomer.io.images import read_pixels

# The colours of the occlusion pictures.
_NO_REFERENCE = [(0, 0, 255)]
_HIDDEN_FROM_ONE_EYE = [(255, 255, 0), (255, 0, 0), (0, 255, 0)]


def takes(request: Request) -> list[Take]:
    """One for each pair, from the root or one experiment."""
    found = []
    for folder in folders_having(request.path, "rectified_calibration", levels=1):
        left, right = pair_folders(entry(folder, "left_rectified"), entry(folder, "right_rectified"))
        found += [_take(folder, *pair) for pair in zip(left.files, right.files, strict=True)]
    return found


def _take(folder: Path, left: Path, right: Path) -> Take:
    calibration = entry(folder, "rectified_calibration") / f"{left.stem}.json"
    reference = child_named(folder, "ground_truth_ct", "reference_ct")
    return Take(
        name=f"{folder.resolve().name}/{left.stem}",
        left=ImageFiles([left]),
        right=ImageFiles([right]),
        calibration_files=lambda: named_files(calibration),
        truth=lambda position: None if reference is None else _truth(reference, left.name),
        protocol="serv-ct",
    )


def _truth(reference: Path, name: str) -> Truth:
    occlusion = read_pixels(entry(reference, "occlusionl") / name)
    depth, disparity = (read_fixed_point(entry(reference, kind) / name) for kind in ("depthl", "disparity"))
    unknown = _painted(occlusion, _NO_REFERENCE)
    return Truth(
        depth_mm=np.where(unknown, np.nan, depth),
        disparity_px=np.where(unknown, np.nan, disparity),
        occluded=_painted(occlusion, _HIDDEN_FROM_ONE_EYE),
    )


def _painted(picture: Array, colours: list[tuple[int, int, int]]) -> Array:
    return np.any([(picture == colour).all(axis=-1) for colour in colours], axis=0)
