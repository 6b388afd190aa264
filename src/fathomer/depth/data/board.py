"""Making a calibration from stereo footage of a checkerboard or a ChArUco board."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from fathomer.core.arrays import Array, PathLike
from fathomer.core.concurrency import threaded_map
from fathomer.core.errors import InputError
from fathomer.core.progress import tracked
from fathomer.depth.data.options import FootageOptions, PairingOptions
from fathomer.depth.data.source import open_stereo
from fathomer.io.files import replacing
from fathomer.io.frames import spread
from fathomer.io.results import result_file

_MOST_FRAMES, _MOST_VIEWS, _FEWEST_VIEWS, _FEWEST_CORNERS = 150, 40, 5, 8
_WORST_ERROR_PX = 2.0
_SPEC = re.compile(
    r"(?:(charuco|checker(?:board)?|chess(?:board)?):)?(\d{1,2})x(\d{1,2})[:x@]([\d.]+)(?:mm)?(?::([\d.]+)(?:mm)?)?(?::(\w+))?"
)
Detector = Callable[[Array], dict[int, Array]]


@dataclass(frozen=True)
class BoardCalibration:
    """What `calibrate` wrote, and how well it fits."""

    path: Path
    views: int
    error_px: float  # root mean square, of the corners' reprojection
    focal_px: float
    baseline_mm: float


def _board(spec: str) -> tuple[Array, Detector]:
    """The corners' positions in mm, and a function that finds them in a grey image by number."""
    remedy = "Write 9x6:5 (inner corners, square in mm) or charuco:11x8:5:3.5:4x4_100 (squares, square, marker)"
    match = _SPEC.fullmatch(spec.strip().lower())
    try:
        assert match is not None
        columns, rows, square_mm = int(match[2]), int(match[3]), float(match[4])
        assert min(columns, rows) >= 3 and square_mm > 0
        if match[1] == "charuco":
            name = "DICT_" + (match[6] or "4x4_250").upper().removeprefix("DICT_")
            dictionary = cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, name))
            board = cv2.aruco.CharucoBoard((columns, rows), square_mm, float(match[5]), dictionary)
    except (AssertionError, ValueError, TypeError, AttributeError, SystemError, cv2.error):
        raise InputError(f"--board {spec}", "not a board", remedy) from None

    def charuco(image: Array) -> dict[int, Array]:
        corners, numbers = cv2.aruco.CharucoDetector(board).detectBoard(image)[:2]
        return {} if numbers is None else dict(zip(numbers.ravel().tolist(), corners.reshape(-1, 2), strict=True))

    def checker(image: Array) -> dict[int, Array]:
        found, corners = cv2.findChessboardCornersSB(image, (columns, rows), flags=cv2.CALIB_CB_ACCURACY)
        return dict(enumerate(corners.reshape(-1, 2))) if found else {}

    if match[1] == "charuco":
        return np.reshape(board.getChessboardCorners(), (-1, 3)), charuco
    return np.array([(x, y, 0) for y in range(rows) for x in range(columns)], np.float32) * square_mm, checker


def calibrate(data: PathLike, board: str, out: PathLike, overwrite: bool = False, **source: Any) -> BoardCalibration:
    """Calibrate a rig and write an OpenCV YAML file, in millimetres and with the image size."""
    positions, detect = _board(board)
    out = result_file(out, [data], overwrite)
    if out.suffix.lower() not in (".yaml", ".yml", ".json", ".xml"):
        raise InputError(out, "the suffix names no calibration format", "End the name in .yaml")
    clip = open_stereo(data, PairingOptions.of(source).as_group(FootageOptions), calibrated=False)[0]

    def corners(pair: tuple[int, Array, Array]) -> tuple[Array, Array, Array] | None:
        left, right = (detect(cv2.cvtColor(eye, cv2.COLOR_RGB2GRAY)) for eye in pair[1:])
        shared = sorted(left.keys() & right.keys())
        if len(shared) < _FEWEST_CORNERS or np.linalg.matrix_rank(positions[shared] - positions[shared[0]]) < 2:
            return None
        a, b = (np.array([eye[number] for number in shared], np.float32) for eye in (left, right))
        # A checkerboard looks the same after half a turn, so the eyes may number it from opposite ends.
        return positions[shared], a, b if (a[-1] - a[0]) @ (b[-1] - b[0]) > 0 else b[::-1].copy()

    indices = clip.spread(_MOST_FRAMES)
    views = [
        view for view in tracked(threaded_map(corners, clip.pairs(indices)), "Finding the board", len(indices)) if view
    ]
    if len(views) < _FEWEST_VIEWS:
        cause = f"both eyes show the board in only {len(views)} of {len(indices)} frames"
        raise InputError(data, cause, f"Check --board, and film it from {_FEWEST_VIEWS} or more angles")
    points, left, right = zip(*(views[i] for i in spread(range(len(views)), _MOST_VIEWS)), strict=True)
    eyes = [cv2.calibrateCamera(points, eye, clip.size, None, None, flags=cv2.CALIB_FIX_K3) for eye in (left, right)]
    normals = np.array([cv2.Rodrigues(turn)[0][:, 2] for turn in eyes[0][3]])
    if np.abs(normals @ normals.T).min() > np.cos(np.radians(8)):
        raise InputError(
            data, "the board is always at one tilt, which leaves the focal length open", "Film it from several angles"
        )
    flags = cv2.CALIB_USE_INTRINSIC_GUESS | cv2.CALIB_FIX_K3
    error_px, *values = cv2.stereoCalibrate(points, left, right, *eyes[0][1:3], *eyes[1][1:3], clip.size, flags=flags)[
        :7
    ]
    if not error_px < _WORST_ERROR_PX:
        raise InputError(
            data, f"the corners fit only to {error_px:.1f} px", "Use sharp, synchronised frames of a flat board"
        )
    parts = dict(zip(("M1", "D1", "M2", "D2", "R", "T"), values, strict=True))
    storage = cv2.FileStorage(out.suffix.lower(), cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    for name, value in {
        "image_width": clip.size[0],
        "image_height": clip.size[1],
        **parts,
        "error_px": error_px,
    }.items():
        storage.write(name, value)
    with replacing(out) as scratch:
        scratch.write_text(storage.releaseAndGetString(), encoding="utf-8")
    return BoardCalibration(out, len(points), error_px, float(parts["M1"][0, 0]), float(np.linalg.norm(parts["T"])))
