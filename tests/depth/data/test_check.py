import numpy as np
import pytest

import fathomer
from fathomer import InputError
from fathomer.depth import check
from fathomer.depth.data.check import require_usable
from fathomer.depth.data.options import FootageOptions
from fathomer.depth.data.source import clip_of_pair
from fathomer.io.images import resize
from tests.support import write_eyes, write_opencv, write_video


def test_good_footage_passes_with_its_true_disparity_and_depth(footage, tmp_path):
    result, depth = check(footage, tmp_path), np.array([np.load(file) for file in footage.glob("depth/*")])
    truth = 216 * 5 / depth
    assert result.ok and not result.warnings and result.row_error_px < 0.2
    assert result.baseline_mm == 5 and result.overlay_share == 0
    assert np.min(truth) - 1 < result.disparity_px[0] < np.median(truth) < result.disparity_px[1] < np.max(truth) + 1
    assert result.depth_mm[0] < np.median(depth) < result.depth_mm[1]
    assert (tmp_path / "check.png").exists() and 'verdict good">Passed' in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("spoil", "advice"),
    [
        (lambda left, right: (right, left), "--swap-eyes"),
        (lambda left, right: (left, left), "same picture"),
        (lambda left, right: (left, np.roll(right, 5, 0)), "not rectified"),
        (lambda left, right: (left * 0 + 90, right * 0 + 90), "too little in common"),
    ],
)
def test_footage_that_cannot_give_depth_is_refused(tmp_path, pairs, spoil, advice):
    write_eyes(tmp_path / "data", [spoil(*pair) for pair in pairs[:2]])
    assert advice in check(tmp_path / "data").problems[0]
    with pytest.raises(InputError, match=advice):
        fathomer.depth.train(tmp_path / "data", tmp_path / "model", steps=1)
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize("extra_px", [0, 30])
def test_aligned_rows_with_negative_disparity_are_not_called_unrectified(tmp_path, pairs, extra_px):
    left, right = pairs[0]
    shift = round(check(write_eyes(tmp_path, [(left, right)])).median_disparity_px) + extra_px
    [problem] = check(write_eyes(tmp_path, [(left[:, shift:], right[:, :-shift])])).problems
    assert "principal points differ" in problem and "--calibration" in problem and "rectified" not in problem


def test_swapped_eyes_can_be_put_right(tmp_path, pairs):
    assert check(write_eyes(tmp_path, [pairs[0][::-1]]), swap_eyes=True).ok
    assert check(write_video(tmp_path / "a.mp4", [np.hstack(pairs[0][::-1])]), swap_eyes=True).ok


def test_raw_footage_needs_and_finds_its_calibration(tmp_path, raw_pair):
    parts, (left, right, _) = raw_pair
    assert not check(write_eyes(tmp_path, [(left, right)])).ok
    write_opencv(tmp_path / "rig.yaml", parts)
    result = check(tmp_path)
    assert result.ok and result.row_error_px < 0.25 and result.raw_row_error_px > 3


def test_a_poor_calibration_is_called_so_wherever_it_is_used(pairs, caplog):
    left, right = (resize(eye, (1280, 1024)) for eye in pairs[0])
    clip = clip_of_pair(left, np.roll(right, 3, axis=0), FootageOptions(focal_px=1152, baseline_mm=5))
    result = require_usable(clip, "the pair")
    assert result.row_error_px == pytest.approx(3, abs=0.3)
    assert "calibration is poor" in result.verdict and "calibration is poor" in caplog.text


def test_a_failed_check_does_not_look_like_a_pass(cli, tmp_path, pairs):
    run = cli("depth", "check", write_eyes(tmp_path / "data", [pairs[0][::-1]]), "--out", tmp_path / "out")
    assert run.status == 2 and run.out.startswith("FAILED") and "Row difference between the eyes" in run.out
    page = (tmp_path / "out" / "report.html").read_text()
    assert 'verdict bad">FAILED' in page and "row_error_px" not in page and "Passed" not in page


def test_a_users_file_is_not_replaced(tmp_path, footage):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        check(footage, tmp_path, frames=":1")
    assert (tmp_path / "report.html").read_text() == "mine"


@pytest.mark.filterwarnings("error")
def test_raw_cameras_fit_their_raw_frames_and_not_frames_rectified_elsewhere(real, tmp_path):
    folder = real / "stereo/opencas-raw"
    cameras = folder / "raw-cameras.json"
    raw = check(folder / "raw", tmp_path, calibration=cameras)
    assert raw.ok and raw.row_error_px < raw.raw_row_error_px
    assert "line up better untouched" in check(folder / "rectified-elsewhere", calibration=cameras).problems[0]
    with pytest.raises(InputError, match="rectified frames' own calibration"):
        check(folder / "rectified-elsewhere", calibration=cameras, raw=False)


@pytest.mark.parametrize("frames", ["3:4", "22:24"])
def test_raw_cameras_are_refused_for_rectified_frames_even_where_a_drift_favours_them(real, frames):
    result = check(real / "stereo/opencas", calibration=real / "stereo/opencas-raw/raw-cameras.json", frames=frames)
    assert result.row_error_px < result.raw_row_error_px and "line up better untouched" in result.problems[0]


@pytest.mark.parametrize(
    ("name", "frames", "rows", "low", "high"),
    [
        ("phantom-raw", None, 0.6, 20, 45),
        ("opencas", "21:22", 3.2, 20, 70),  # the pair in which the rig has drifted most
        pytest.param("hamlyn-20", None, 1, 20, 60, marks=pytest.mark.slow),
        pytest.param("heart-side-by-side.mp4", None, 1, 70, 100, marks=pytest.mark.slow),
    ],
)
def test_real_footage(real, name, frames, rows, low, high):
    result = check(real / "stereo" / name, frames=frames)
    assert result.ok and result.row_error_px < rows and low < result.disparity_px[0] < result.disparity_px[1] < high
    assert result.overlay_share == 0 and not result.interlaced
