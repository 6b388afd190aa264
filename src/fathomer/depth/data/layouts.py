"""The public data sets' folders, as downloaded, and plain footage."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from fathomer.core.progress import log
from fathomer.depth.data import truth
from fathomer.depth.data.options import Packing
from fathomer.depth.data.pairing import find_eyes, pair_folders
from fathomer.depth.data.truth import Truth, TruthReader
from fathomer.depth.geometry.description import Description
from fathomer.io.files import child_named, children
from fathomer.io.frames import Frames
from fathomer.io.image_files import ImageFiles
from fathomer.io.images import read_pixels
from fathomer.io.sources import open_frames

Purpose = Literal["train", "test"]
Protocol = Literal["plain", "scared", "serv-ct"]
_SCARED_TEST_SET = re.compile(r"test_?dataset.*|dataset_?[89]", re.IGNORECASE)
_DA_VINCI_SIZE = 384, 192


@dataclass(frozen=True)
class Take:
    """Frames from one rig, as found on disk."""

    name: str
    left: Frames
    right: Frames | None  # None when `left` holds both eyes
    description: Callable[[], Description | None]  # read only if the user names no calibration
    truth: TruthReader = lambda index: None
    protocol: Protocol = "plain"
    packing: Packing | None = None


def find_takes(path: Path, purpose: Purpose) -> list[Take]:
    """All the footage under a path. Of a data set with a split, the part for this purpose."""
    if path.is_dir():
        for layout in (_scared, _serv_ct, _middlebury, _kitti, _da_vinci):
            if takes := layout(path, purpose):
                return takes
    left, right = find_eyes(path)
    return [Take(path.name, left, right, lambda: Description.beside(path), _depth_folder(path, left))]


def _depth_folder(path: Path, left: Frames) -> TruthReader:
    """Users' own truth: `depth/NAME.npy` in millimetres for the left image NAME."""
    folder = child_named(path, "depth")

    def read(index: int) -> Truth | None:
        file = None if folder is None else folder / f"{left.name(index)}.npy"
        return Truth(depth_mm=truth.read_npy(file)) if file and file.exists() else None

    return read


def _having(root: Path, name: str, levels: int) -> list[Path]:
    """The folders, down to `levels` below the root, that have an entry of this name."""
    if child_named(root, name):
        return [root]
    below = [child for child in children(root) if child.is_dir()] if levels else []
    return [found for child in below for found in _having(child, name, levels - 1)]


def _entry(folder: Path, name: str) -> Path:
    return child_named(folder, name) or folder / name


def _scared(root: Path, purpose: Purpose) -> list[Take]:
    keyframes = [
        folder for folder in _having(root, "left_image.png", 2) if child_named(folder, "endoscope_calibration.yaml")
    ]
    chosen = [
        k for k in keyframes if bool(_SCARED_TEST_SET.fullmatch(k.parent.name)) == (purpose == "test")
    ] or keyframes
    if len(chosen) < len(keyframes):
        log.info("SCARED: using the %d keyframes of its %s sets.", len(chosen), purpose)

    def take(folder: Path) -> Take:
        name = f"{folder.resolve().parent.name}/{folder.resolve().name}"
        description = partial(Description.read, _entry(folder, "endoscope_calibration.yaml"))
        video, points = folder / "data" / "rgb.mp4", folder / "data" / "scene_points.tar.gz"
        if video.exists() and (purpose == "train" or points.exists()):
            return Take(name, open_frames(video), None, description, truth.scene_points(points), "scared", "stacked")
        left, right = (ImageFiles([_entry(folder, f"{side}_image.png")]) for side in ("left", "right"))
        depth = child_named(folder, "left_depth_map.tiff")
        return Take(
            name,
            left,
            right,
            description,
            lambda _: Truth(truth.read_points(depth, depth)) if depth else None,
            "scared",
        )

    return [take(folder) for folder in chosen]


def _serv_ct(root: Path, purpose: Purpose) -> list[Take]:
    def take(folder: Path, left: Path, right: Path) -> Take:
        calibration = _entry(folder, "rectified_calibration") / f"{left.stem}.json"
        reference = child_named(folder, "ground_truth_ct", "reference_ct")

        def read(_: int) -> Truth | None:
            kinds = ("depthl", "disparity", "occlusionl")
            return truth.serv_ct_truth(*(_entry(reference, kind) / left.name for kind in kinds)) if reference else None

        name = f"{folder.resolve().name}/{left.stem}"
        return Take(
            name, ImageFiles([left]), ImageFiles([right]), lambda: Description.read(calibration), read, "serv-ct"
        )

    takes = []
    for folder in _having(root, "rectified_calibration", 1):
        left, right = pair_folders(_entry(folder, "left_rectified"), _entry(folder, "right_rectified"))
        takes += [take(folder, *pair) for pair in zip(left.files, right.files, strict=True)]
    return takes


def _middlebury(root: Path, purpose: Purpose) -> list[Take]:
    def take(folder: Path) -> Take:
        disparity, mask = (child_named(folder, "disp0gt.pfm", "disp0.pfm"), child_named(folder, "mask0nocc.png"))

        def read(_: int) -> Truth | None:
            occluded = None if mask is None else read_pixels(mask) != 255
            return Truth(disparity_px=truth.read_pfm(disparity), occluded=occluded) if disparity else None

        left, right = (ImageFiles([_entry(folder, name)]) for name in ("im0.png", "im1.png"))
        return Take(folder.resolve().name, left, right, lambda: Description.beside(folder), read)

    return [take(folder) for folder in _having(root, "im0.png", 1)]


def _kitti(root: Path, purpose: Purpose) -> list[Take]:
    """Each pair is a take, because sizes and calibrations differ between them."""
    folder = child_named(root, "training") or root
    disparities, calibrations = child_named(folder, "disp_occ_0"), child_named(folder, "calib_cam_to_cam")
    if disparities is None:
        return []

    def take(left: Path, right: Path) -> Take:
        def description() -> Description | None:
            own = calibrations and calibrations / f"{left.stem.split('_')[0]}.txt"
            return Description.read(own) if own else Description.beside(folder)

        def read(_: int) -> Truth | None:
            file = disparities / left.name
            return Truth(disparity_px=truth.read_fixed_point(file)) if file.exists() else None

        return Take(left.stem, ImageFiles([left]), ImageFiles([right]), description, read)

    left, right = pair_folders(_entry(folder, "image_2"), _entry(folder, "image_3"))
    return [take(*pair) for pair in zip(left.files, right.files, strict=True)]


def _da_vinci(root: Path, purpose: Purpose) -> list[Take]:
    """Hamlyn's daVinci set has no calibration file; it is known by its folder names and frame size."""
    folder = child_named(root, purpose) or root
    if folder.resolve().name.lower() not in ("train", "test") or not child_named(folder, "image_0"):
        return []
    left, right = pair_folders(_entry(folder, "image_0"), _entry(folder, "image_1"))

    def description() -> Description | None:
        found = Description.beside(folder) or Description.beside(folder.resolve().parent)
        if found is None and read_pixels(left.files[0]).shape[1::-1] == _DA_VINCI_SIZE:
            log.info("%s has the layout of Hamlyn's daVinci set; using that set's published calibration.", folder)
            return Description.of_rig(373.47833, 5.63117, _DA_VINCI_SIZE, (182.91805, 113.73))
        return found

    return [Take(folder.resolve().name, left, right, description)]
