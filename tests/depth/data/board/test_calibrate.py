import cv2
import numpy as np
import pytest

from fathomer import InputError
from fathomer.depth import calibrate, read_calibration
from fathomer.depth.data.board.patterns import parse_board
from tests.support import write_eyes

CHECKER, CHARUCO = "7x4:5", "charuco:8x5:5:3.5:4x4_50"
MATRIX = np.array([[500, 0, 240], [0, 500, 180], [0, 0, 1.0]])


def film(board, count, tilt=0.5, shift_mm=4):
    """Pairs of a board with squares of 5 mm, from a rig with a focal length of 500 px and a baseline of 4 mm."""
    squares = np.kron(np.indices((5, 8)).sum(0) % 2, np.full((60, 60), 255)).astype(np.uint8)
    if board == CHARUCO:
        markers = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
        squares = cv2.aruco.CharucoBoard((8, 5), 5, 3.5, markers).generateImage((480, 300))
    sheet, rng, pairs = np.pad(squares, 30, constant_values=255), np.random.default_rng(0), []
    for _ in range(count):
        axes = cv2.Rodrigues(rng.uniform(-tilt, tilt, 3))[0][:, :2] / 12
        origin = np.array([2, 0, 65]) + rng.uniform(-shift_mm, shift_mm, 3) - axes @ (270, 180)
        homographies = [MATRIX @ np.column_stack([axes, origin - (x, 0, 0)]) for x in (0, 4)]
        views = [cv2.warpPerspective(sheet, homography, (480, 360), borderValue=128) for homography in homographies]
        pairs.append([cv2.GaussianBlur(view, (0, 0), 0.6) for view in views])
    return pairs


@pytest.mark.parametrize("board", [pytest.param(CHECKER, marks=pytest.mark.slow), CHARUCO])
def test_calibrating_leaves_out_a_bad_view_and_says_how_sure_it_is(cli, tmp_path, board):
    pairs = film(board, 10)
    pairs[3][1] = np.roll(pairs[3][1], 5, axis=0)
    folder = write_eyes(tmp_path / "board", pairs)
    result = cli("depth", "calibrate", folder, "--board", board, "--out", tmp_path / "rig.yaml", "--json").json
    assert result["error_px"] < 0.5 and (result["baseline_mm"], result["focal_px"]) == pytest.approx((4, 500), rel=0.02)
    assert list(result["left_out_px"]) == ["3"] and len(result["view_errors_px"]) == result["views"] == 9
    focal = result["estimates"][0]
    assert abs(focal["value"] - 500) < 4 * focal["deviation"] < 20
    rig = read_calibration(tmp_path / "rig.yaml")
    assert rig.size == (480, 360) and rig.rig.baseline_mm == pytest.approx(result["baseline_mm"])


@pytest.mark.parametrize(("tilt", "shift_mm", "reason"), [(0.1, 1, r"\+- "), (0, 0, "only 1 different poses")])
def test_similar_views_are_refused(tmp_path, tilt, shift_mm, reason):
    folder = write_eyes(tmp_path / "board", film(CHARUCO, 5, tilt, shift_mm))
    with pytest.raises(InputError, match=f"do not determine the rig.*{reason}"):
        calibrate(folder, CHARUCO, tmp_path / "rig.yaml")
    assert not (tmp_path / "rig.yaml").exists()


def test_a_square_in_metres_is_refused(tmp_path):
    folder = write_eyes(tmp_path / "board", film(CHARUCO, 8))
    with pytest.raises(InputError, match="square in millimetres"):
        calibrate(folder, "charuco:8x5:0.005:0.0035:4x4_50", tmp_path / "rig.yaml")


@pytest.mark.parametrize("board", ["9x6", "2x6:5", "9x6:0", "9x6:5:3", "charuco:8x5:5", "charuco:8x5:5:3:9x9_1"])
def test_what_is_not_a_board(board):
    with pytest.raises(InputError, match="not a board"):
        parse_board(board)
