from contextlib import suppress

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fathomer
from fathomer import InputError
from fathomer.depth import read_calibration
from tests.support import raw_rig, write_eyes, write_opencv

ORB_SLAM = """%YAML:1.0
Camera.fx: 600.0
Camera.fy: 600.0
Camera.cx: 320
Camera.cy: 240
Camera.width: 640
Camera.height: 480
Camera.bf: 3000.0
"""
MIDDLEBURY = "cam0=[600 0 320; 0 600 240; 0 0 1]\ndoffs=12.5\nbaseline=5\nwidth=640\nheight=480\n"


@pytest.mark.parametrize(
    ("files", "size", "raw", "baseline_mm", "focal_px"),
    [
        ("calibration/endovis/*", None, True, 4.350, 1084.21),
        ("calibration/kitti/*", None, False, 532.7, 721.54),
        ("calibration/kitti/*", None, True, 532.7, 959.79),
        ("calibration/opencv-one-file/*", (1280, 1024), True, 4.1435, 1035.31),
        ("calibration/orbslam/hamlyn6.yaml", None, False, 5.379, 695.88),
        ("calibration/ros/stereo_*", None, True, 62.02, 611.74),
        ("calibration/ros/stereo_*", None, False, 62.02, 573.78),
        ("calibration/ros/VU_*", None, True, 12.656, 791.72),  # its "left" camera is on the right
        ("calibration/servct/*", (720, 576), False, 5.450, 996.40),
        ("stereo/phantom-raw/calib*", (360, 288), True, 5.521, 391.66),
        ("stereo/middlebury/Piano/calib.txt", None, False, 178.089, 713.19),
    ],
)
def test_real_files(real, files, size, raw, baseline_mm, focal_px):
    calibration = read_calibration(sorted(real.glob(files)), size, raw)
    assert (calibration.raw is not None) == raw
    assert (calibration.rig.baseline_mm, calibration.camera.focal_px) == pytest.approx(
        (baseline_mm, focal_px), rel=1e-3
    )


def test_a_baseline_in_unknown_units_needs_the_true_one(real):
    files = real / "calibration/opencv-two-files"
    with pytest.raises(InputError, match=r"0\.3629 mm.*--baseline-mm"):
        read_calibration(files, (640, 480))
    assert read_calibration(files, (640, 480), baseline_mm=9).rig.baseline_mm == pytest.approx(9)


@pytest.mark.parametrize("suffix", ["yaml", "xml", "json"])
def test_rectification_puts_a_point_on_one_row_at_its_true_depth(tmp_path, suffix):
    parts, _ = raw_rig()
    calibration = read_calibration(write_opencv(tmp_path / f"c.{suffix}", parts), (320, 256))
    point = np.array([[10.0, -15.0, 70.0]])
    poses = (np.zeros(3), np.zeros(3)), (cv2.Rodrigues(parts["R"])[0], parts["T"][0])
    seen = [cv2.projectPoints(point, *pose, parts[f"M{n}"], parts[f"D{n}"])[0][0] for n, pose in enumerate(poses, 1)]
    left, right = (
        (calibration.rig.matrix @ camera.rotation @ camera.rays(pixel)[0])
        for camera, pixel in zip(calibration.raw, seen, strict=True)
    )
    assert left[1] / left[2] == pytest.approx(right[1] / right[2], abs=0.01)
    assert calibration.rig.depth_mm(left[0] / left[2] - right[0] / right[2]) / left[2] == pytest.approx(70, rel=1e-4)


def test_hamlyn_text_files(tmp_path):
    for side, x in (("Left", 150), ("Right", 170)):
        (tmp_path / f"{side}_Camera_Calibration_Intrinsic.txt").write_text(
            f"400 0 {x}\r\n0 400 120\r\n0 0 1\r\n\r\n-0.2 0.1 0 0\r\n"
        )
    (tmp_path / "camera_extrinsic.txt").write_text("1 0 0\n0 1 0\n0 0 1\n-5.2 0 0\n")
    calibration = read_calibration(tmp_path, (320, 240))
    assert (calibration.rig.baseline_mm, calibration.raw[1].centre_x_px, calibration.raw[0].distortion[0]) == (
        5.2,
        170,
        -0.2,
    )


@pytest.mark.parametrize(("name", "text"), [("c.yaml", ORB_SLAM), ("calib.txt", MIDDLEBURY)])
@pytest.mark.parametrize(
    "save",
    [str, str.upper, lambda t: "\ufeff" + t.replace("\n", "\r\n\r\n"), lambda t: t.replace("\n", "  \n# note\n")],
)
def test_files_as_people_save_them(tmp_path, name, text, save):
    (tmp_path / name).write_text(save(text), newline="")
    rig = read_calibration(tmp_path / name, (320, 240)).rig
    assert (rig.focal_px, rig.baseline_mm) == (300, 5)


def test_decimal_commas_are_refused_not_misread(tmp_path):
    (tmp_path / "calib.txt").write_text(MIDDLEBURY.replace("12.5", "12,5"))
    with pytest.raises(InputError, match="points for decimals"):
        read_calibration(tmp_path / "calib.txt")


def test_a_calibration_that_does_not_fit_is_refused(tmp_path):
    (tmp_path / "c.yaml").write_text(ORB_SLAM)
    with pytest.raises(InputError, match="another aspect ratio"):
        read_calibration(tmp_path / "c.yaml", (640, 360))


@given(
    st.sampled_from([0, 1, 2]),
    st.lists(
        st.tuples(st.integers(0, 2000), st.integers(0, 8), st.sampled_from([*"0-9e.,:[]{}\n #", "nan", "1e999", "-0"])),
        max_size=4,
    ),
)
def test_a_mangled_file_is_read_or_refused_cleanly(tmp_path, which, edits):
    name, text = [
        ("c.yaml", ORB_SLAM),
        ("calib.txt", MIDDLEBURY),
        ("raw.yaml", write_opencv(tmp_path / "raw.yaml", raw_rig()[0]).read_text()),
    ][which]
    for start, length, inserted in edits:
        text = text[: start % len(text)] + inserted + text[start % len(text) + length :]
    (tmp_path / name).write_text(text)
    with suppress(InputError):
        rig = read_calibration(tmp_path / name, (320, 256) if which == 2 else None).rig
        assert rig.baseline_mm >= 1 and np.isfinite(rig.matrix).all()


@pytest.mark.parametrize("board", ["7x4:5", "charuco:8x5:5:3.5:4x4_50"])
def test_calibrating_from_a_board(tmp_path, board):
    squares = np.kron(np.indices((5, 8)).sum(0) % 2, np.full((60, 60), 255)).astype(np.uint8)
    if board.startswith("charuco"):
        squares = cv2.aruco.CharucoBoard(
            (8, 5), 5, 3.5, cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
        ).generateImage((480, 300))
    sheet, matrix = (np.pad(squares, 30, constant_values=255), np.array([[500, 0, 240], [0, 500, 180], [0, 0, 1.0]]))
    rng, pairs = np.random.default_rng(0), []
    for _ in range(9):
        turn = cv2.Rodrigues(rng.uniform(-0.45, 0.45, 3))[0][:, :2] / 12
        origin = np.array([2, 0, 65]) + rng.uniform(-3, 3, 3) - turn @ (270, 180)
        views = (
            cv2.warpPerspective(sheet, matrix @ np.c_[turn, origin - (x, 0, 0)], (480, 360), borderValue=128)
            for x in (0, 4)
        )
        pairs.append([cv2.GaussianBlur(view, (0, 0), 0.6) for view in views])
    result = fathomer.depth.calibrate(write_eyes(tmp_path / "board", pairs), board, tmp_path / "rig.yaml")
    assert result.error_px < 0.5 and (result.baseline_mm, result.focal_px) == pytest.approx((4, 500), rel=0.03)
    assert read_calibration(tmp_path / "rig.yaml").size == (480, 360)
