"""The boards, and finding their corners in both eyes."""

import re
from abc import ABC, abstractmethod
from typing import NamedTuple

import cv2
import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.errors import InputError
from fathomer.depth.data.clip import Pair

_FEWEST_CORNERS = 8
_FEWEST_ALONG_A_SIDE = 3
_LENGTH = r"\d+(?:\.\d+)?|\.\d+"
_SPECIFICATION = re.compile(
    rf"""
    (?:(?P<kind>charuco|checker(?:board)?|chess(?:board)?):)?
    (?P<columns>\d\d?)x(?P<rows>\d\d?)
    [:x@](?P<square>{_LENGTH})(?:mm)?
    (?::(?P<marker>{_LENGTH})(?:mm)?)?
    (?::(?:dict_)?(?P<dictionary>\w+))?
    """,
    re.VERBOSE,
)


class View(NamedTuple):
    """The corners that both eyes see in one pair."""

    name: str
    corners_mm: Array  # N x 3, on the board
    left: Array  # N x 2 pixels
    right: Array


class Board(ABC):
    """A flat pattern with numbered corners."""

    corners_mm: Array

    @abstractmethod
    def detect(self, grey: Array) -> dict[int, Array]:
        """The pixel of each corner that an image shows, by its number."""

    def view(self, pair: Pair) -> View | None:
        """None unless both eyes show enough corners, and not all of them on one line."""
        left, right = (self.detect(cv2.cvtColor(eye, cv2.COLOR_RGB2GRAY)) for eye in (pair.left, pair.right))
        shared = sorted(left.keys() & right.keys())
        corners_mm = self.corners_mm[shared]
        if len(shared) < _FEWEST_CORNERS or np.linalg.matrix_rank(corners_mm - corners_mm[0]) < 2:
            return None
        left_px, right_px = (np.array([eye[number] for number in shared], np.float32) for eye in (left, right))
        # A checkerboard looks the same after half a turn, so the eyes may number it from opposite ends.
        if (left_px[-1] - left_px[0]) @ (right_px[-1] - right_px[0]) < 0:
            right_px = right_px[::-1].copy()
        return View(pair.name, corners_mm, left_px, right_px)


class _Checkerboard(Board):
    def __init__(self, inner_corners: tuple[int, int], square_mm: float) -> None:
        columns, rows = self._inner_corners = inner_corners
        self.corners_mm = square_mm * np.array([(x, y, 0) for y in range(rows) for x in range(columns)], np.float32)

    def detect(self, grey: Array) -> dict[int, Array]:
        found, corners = cv2.findChessboardCornersSB(grey, self._inner_corners, flags=cv2.CALIB_CB_ACCURACY)
        return dict(enumerate(corners.reshape(-1, 2))) if found else {}


class _Charuco(Board):
    def __init__(self, squares: tuple[int, int], square_mm: float, marker_mm: float, dictionary: int) -> None:
        markers = cv2.aruco.getPredefinedDictionary(dictionary)
        self._board = cv2.aruco.CharucoBoard(squares, square_mm, marker_mm, markers)
        self.corners_mm = np.reshape(self._board.getChessboardCorners(), (-1, 3))

    def detect(self, grey: Array) -> dict[int, Array]:
        corners, numbers, _, _ = cv2.aruco.CharucoDetector(self._board).detectBoard(grey)
        return {} if numbers is None else dict(zip(numbers.ravel().tolist(), corners.reshape(-1, 2), strict=True))


def parse_board(specification: str) -> Board:
    """The board that a --board option describes.

    >>> parse_board("9x6:5").corners_mm[-1].tolist()
    [40.0, 25.0, 0.0]
    """
    remedy = "Write 9x6:5 (inner corners, square in mm) or charuco:11x8:5:3.5:4x4_100 (squares, square, marker)"
    not_a_board = InputError(f"--board {specification}", "not a board", remedy)
    parts = _SPECIFICATION.fullmatch(specification.strip().lower())
    if parts is None:
        raise not_a_board
    shape, square_mm = (int(parts["columns"]), int(parts["rows"])), float(parts["square"])
    if min(shape) < _FEWEST_ALONG_A_SIDE or square_mm == 0:
        raise not_a_board
    if parts["kind"] != "charuco":
        if parts["marker"] or parts["dictionary"]:
            raise not_a_board
        return _Checkerboard(shape, square_mm)
    marker_mm = float(parts["marker"] or 0)
    dictionary = getattr(cv2.aruco, "DICT_" + (parts["dictionary"] or "4x4_250").upper(), None)
    if dictionary is None or not 0 < marker_mm < square_mm:
        raise not_a_board
    return _Charuco(shape, square_mm, marker_mm, dictionary)
