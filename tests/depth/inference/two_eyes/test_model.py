import csv
import json
import os
from pathlib import Path

import numpy as np
import pytest

import fathomer
from fathomer import InputError
from fathomer.depth.geometry.rectification import rectify
from fathomer.depth.inference.two_eyes import pair_checks
from fathomer.io.images import as_image, write_image
from tests.depth.inference.support import read_ply, relative_error
from tests.support import eyes_of, raw_frames, write_eyes, write_opencv, write_video

RIG = {"focal_px": 216, "baseline_mm": 5}


@pytest.fixture
def stereo():
    return fathomer.load_stereo()


@pytest.fixture(scope="module")
def pairs(footage):
    return eyes_of(footage)[6:9]


@pytest.fixture(scope="module")
def truth(footage):
    return np.load(footage / "depth" / "00006.npy")


def test_a_pair_gives_millimetres_or_else_disparity(stereo, pairs, truth, footage):
    left, right = pairs[0]
    result = stereo.predict(left, right, **RIG)
    assert relative_error(result.depth, truth) < 0.01 and not result.unfamiliar
    assert np.mean(np.abs(result.depth - truth) < 1.96 * result.uncertainty) > 0.9
    assert {values.dtype for values in (result.depth, result.disparity, result.uncertainty)} == {np.dtype("float32")}
    for calibration in (footage / "calibration.json", fathomer.depth.read_calibration(footage / "calibration.json")):
        np.testing.assert_allclose(stereo.predict(left, right, calibration=calibration).depth, result.depth, rtol=1e-5)
    np.testing.assert_array_equal(stereo.predict(right, left, swap_eyes=True, **RIG).depth, result.depth)
    uncalibrated = stereo.predict(left / 255, right / 255)
    assert uncalibrated.depth is None and relative_error(uncalibrated.disparity, 1080 / truth) < 0.01


@pytest.mark.parametrize("after_a_sound_pair", [False, True])
def test_swapped_identical_and_unrectified_eyes_are_refused(stereo, pairs, after_a_sound_pair):
    left, right = pairs[0]
    if after_a_sound_pair:
        stereo.predict(left, right, **RIG)
    for eyes, message in (
        ((right, left), "swapped"),
        ((left, left.copy()), "same picture"),
        ((left, np.roll(right, 9, axis=0)), "not rectified"),
        ((left, right[::-1]), "too little in common|not rectified"),
        ((left, right[:100]), "differ in size"),
    ):
        with pytest.raises(InputError, match=message):
            stereo.predict(*eyes, **RIG)


def test_a_rig_is_checked_once_and_again_when_its_file_changes(stereo, pairs, footage, monkeypatch):
    checks, check_clip = [], pair_checks.check_clip
    monkeypatch.setattr(pair_checks, "check_clip", lambda clip, timing: checks.append(1) or check_clip(clip, timing))
    file = Path("rig.json")
    rig = {"fx": 216, "fy": 216, "cx": 119.5, "cy": 95.5, "width": 240, "height": 192}
    file.write_text(json.dumps(rig | {"baseline_mm": 5}))
    depths = [stereo.predict(*pair, calibration=file).depth for pair in pairs]
    assert len(checks) == 1
    file.write_text(json.dumps(rig | {"baseline_mm": 10}))
    os.utime(file, (0, 0))
    np.testing.assert_allclose(stereo.predict(*pairs[0], calibration=file).depth, 2 * depths[0], rtol=1e-5)


def test_raw_eyes_give_depth_in_the_raw_left_frame(stereo):
    parts, [(left, right, truth)] = raw_frames(1)
    mask = np.ones(truth.shape, bool)
    mask[:40] = False
    result = stereo.predict(left, right, calibration=write_opencv(Path("rig.yaml"), parts), mask=mask)
    assert relative_error(result.depth, truth) < 0.01
    assert np.isnan(result.depth[:40]).all() and np.isfinite(result.depth[40:]).mean() > 0.99


def test_a_small_mask_changes_no_depth_inside_it(stereo, pairs):
    mask = np.zeros((192, 240), bool)
    mask[90:100, 110:120] = True
    whole, part = (stereo.predict(*pairs[0], mask=given, **RIG).depth for given in (None, mask))
    np.testing.assert_array_equal(part, np.where(mask, whole, np.nan))


def test_there_is_no_depth_in_a_noisy_grey_border(stereo, pairs, truth):
    y, x = np.indices(truth.shape)
    border, rng = np.hypot(x - 120, y - 96) > 105, np.random.default_rng(0)
    eyes = [np.where(border[..., None], rng.normal(9, 2, eye.shape).clip(0), eye).astype(np.uint8) for eye in pairs[0]]
    result = stereo.predict(*eyes, **RIG)
    np.testing.assert_array_equal(np.isnan(result.depth), border)
    assert relative_error(result.depth, truth) < 0.01


def test_live_pairs_start_in_the_dark_and_outlast_a_bad_one(stereo, pairs, truth):
    left, right = pairs[0]
    results = list(stereo.stream(iter([(left * 0, right * 0), (left, right), (left, left), pairs[1]]), **RIG))
    assert [result.unfamiliar for result in results] == [True, False, True, False]
    assert np.isnan([results[0].depth, results[2].depth]).all() and relative_error(results[1].depth, truth) < 0.01
    np.testing.assert_array_equal(next(stereo.stream([np.hstack(pairs[0])], **RIG)).depth, results[1].depth)
    with pytest.raises(InputError, match="swapped"):
        next(stereo.stream([(right, left)], **RIG))


def test_the_command_writes_what_predict_writes(cli, pairs, truth, tmp_path):
    video = write_video(tmp_path / "a.mp4", map(np.hstack, pairs))
    write_image(Path("mask.png"), np.uint8(255) * (np.indices(truth.shape)[0] >= 20))
    options = "--focal-px", 216, "--baseline-mm", 5, "--mask", "mask.png", "--save", "npy,mesh,video,page"
    assert cli("depth", "stereo", video, "--out", "out", *options, "--json").json["frames"] == 3
    depth = np.load("out/000000_depth.npy")
    assert np.isnan(depth[:20]).all() and relative_error(depth, truth) < 0.015
    assert len(read_ply(Path("out/000000_mesh.ply"))[1]) > depth.size
    with Path("out/frames.csv").open() as table:
        assert [float(row["time_s"]) for row in csv.DictReader(table)] == [0, 0.04, 0.08]
    assert "From both eyes" in Path("out/report.html").read_text() and Path("out/preview.mp4").exists()
    assert cli("depth", "predict", "bundled-stereo", video, "--out", "same", *options[:6], "--save", "npy").status == 0
    np.testing.assert_array_equal(np.load("same/000000_depth.npy"), depth)
    swapped = cli("depth", "stereo", video, "--out", "other", "--swap-eyes")
    assert swapped.status == 2 and "swapped" in swapped.err and not Path("other").exists()


def test_the_takes_of_a_data_set_keep_their_own_names(pairs, tmp_path):
    for scene, pair in zip(("Piano", "Vase"), pairs, strict=False):
        write_eyes(tmp_path / scene, [pair], ("im0.png", "im1.png"))
    fathomer.depth.stereo(tmp_path, "out", ["npy"])
    assert sorted(file.name for file in Path("out").glob("*.npy")) == ["Piano_disparity.npy", "Vase_disparity.npy"]


def test_frames_that_were_rectified_elsewhere_are_refused_with_the_raw_cameras(stereo, model, real):
    folder = real / "stereo/opencas-raw"
    options = {"calibration": folder / "raw-cameras.json"}

    def predict(kind):
        return stereo.predict(*(as_image(folder / kind / eye / "01.png") for eye in ("left", "right")), **options)

    with pytest.raises(InputError, match="better untouched"):
        predict("rectified-elsewhere")
    assert np.nanmedian(predict("raw").depth[250:400, 300:450]) == pytest.approx(65, abs=4)
    with pytest.raises(InputError, match="better untouched"):
        predict("rectified-elsewhere")
    with pytest.raises(InputError, match="better untouched"):
        fathomer.depth.predict(model, folder / "rectified-elsewhere/left", "out", **options)


def test_a_raw_stream_has_no_depth_while_its_frames_come_rectified(stereo, caplog):
    parts, [(left, right, truth)] = raw_frames(1)
    rig = fathomer.depth.read_calibration(write_opencv(Path("rig.yaml"), parts), size=(320, 256))
    raw, rectified = (left, right), (rectify(left, rig, 0), rectify(right, rig, 1))
    results = list(stereo.stream(iter([raw, rectified, rectified, raw]), calibration=rig))
    assert [result.unfamiliar for result in results] == [False, True, True, False]
    assert np.isnan(results[2].depth).all() and relative_error(results[3].depth, truth) < 0.01
    assert caplog.text.count("better untouched") == 1
