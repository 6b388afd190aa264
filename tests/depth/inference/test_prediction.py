import json
from importlib.util import find_spec

import cv2
import numpy as np
import pytest
from PIL import Image

import fathomer
from fathomer import InputError
from fathomer.core.settings import merged
from fathomer.depth import Prediction
from fathomer.depth.geometry.rig import Pinhole
from fathomer.io.images import as_image, resize
from fathomer.io.sources import open_frames
from fathomer.runtime.engine import onnxruntime_graph
from tests.support import TINY_DEPTH, eyes_of, raw_frames, write_eyes, write_opencv, write_video


@pytest.fixture(scope="module")
def model(depth_model):
    return fathomer.load_depth(depth_model)


@pytest.fixture(scope="module")
def frame(footage):
    return as_image(footage / "left" / "00008.png")


def relative_error(depth, truth):
    return np.nanmedian(np.abs(depth / truth - 1))


def test_millimetres_at_any_resolution(model, frame, footage):
    result, doubled = model.predict(frame), model.predict(resize(frame, (480, 384)))
    assert relative_error(result.depth, np.load(footage / "depth" / "00008.npy")) < 0.12
    assert {values.dtype for values in (result.depth, result.disparity, result.uncertainty)} == {np.dtype("float32")}
    np.testing.assert_allclose(result.depth * result.disparity, 216 * 5, rtol=1e-4)
    assert relative_error(doubled.depth[::2, ::2], result.depth) < 0.01
    assert np.median(doubled.disparity) == pytest.approx(2 * np.median(result.disparity), rel=0.01)
    assert (result.uncertainty > 0).all() and not result.unfamiliar


@pytest.mark.parametrize(("engine", "tolerance"), [("onnxruntime", 1e-4), ("openvino", 0.005)])
def test_the_engines_agree_with_pytorch(depth_model, frame, engine, tolerance):
    if not find_spec(engine):
        pytest.skip(f"{engine} is not installed")
    fast, exact = (
        fathomer.load_depth(depth_model, name).predict_batch([frame, frame[::-1]])[1] for name in (engine, "torch")
    )
    assert relative_error(fast.depth, exact.depth) < tolerance


def test_borders_are_unknown_and_strange_frames_are_flagged(model, frame):
    bordered = frame.copy()
    bordered[:, :30] = bordered[90:95, 100:105] = 0
    depth = model.predict(bordered).depth
    assert np.isnan(depth[:, :30]).all() and np.isfinite(depth[:, 30:]).all()
    usual, strange = model.predict(frame), model.predict(np.full_like(frame, (15, 250, 250)))
    assert strange.novelty > 1.3
    assert np.median(strange.uncertainty / strange.depth) > 2 * np.median(usual.uncertainty / usual.depth)


def test_another_shape_needs_its_own_calibration(model, frame, footage):
    for wrong in (frame[:100], np.hstack([frame, frame[::-1, ::-1]])):
        with pytest.raises(InputError, match="cannot be from the calibrated rig"):
            model.predict(wrong)
    assert model.predict(frame[:100], focal_px=216, baseline_mm=5).depth.shape == (100, 240)
    other = model.predict(frame, focal_px=432, baseline_mm=1.5)
    np.testing.assert_allclose(other.depth, 2 * model.predict(frame).depth, rtol=1e-4)  # the baseline plays no part
    np.testing.assert_array_equal(model.predict(np.hstack(eyes_of(footage)[8])).depth, model.predict(frame).depth)


def test_points_distances_and_flying_points():
    depth = np.full((40, 60), 50, np.float32)
    depth[:, 45:] = 90
    camera = Pinhole(focal_px=100, focal_y_px=100, centre_x_px=30, centre_y_px=20)
    result = Prediction(np.zeros((40, 60, 3), np.uint8), depth, depth, depth * 0.02, 0, camera)
    assert result.point((40, 10)).tolist() == pytest.approx([5, -5, 50])
    np.testing.assert_allclose(result.points()[10, 40], [5, -5, 50], atol=1e-3)
    assert result.distance((20, 20), (40, 20)) == pytest.approx((10, 0.2))
    assert np.flatnonzero(~result.reliable().all(axis=0)).tolist() == [44, 45]


def test_steadying_damps_noise_but_follows_a_cut(model, frame, footage):
    rng, cut = np.random.default_rng(0), eyes_of(footage)[0][0]
    frames = [np.clip(frame + rng.normal(0, 1, 3), 10, 255).astype(np.uint8) for _ in range(12)] + [cut]
    plain, steady = (np.array([result.depth for result in model.stream(frames, strength)]) for strength in (0, 0.8))
    assert np.abs(np.diff(steady[:12], axis=0)).mean() < 0.5 * np.abs(np.diff(plain[:12], axis=0)).mean()
    assert relative_error(steady[12], plain[12]) < 0.005


def test_every_output_holds_the_same_depth(model, footage, tmp_path):
    summary = fathomer.depth.predict(
        model, footage, tmp_path, ["npy", "uncertainty", "png", "preview", "ply", "video"], frames="8:10"
    )
    depth = np.load(tmp_path / "00008_depth.npy")
    with Image.open(tmp_path / "00008_depth.png") as png:
        assert (
            np.abs(np.array(png) / float(png.info["steps_per_mm"]) - depth).max() <= 0.51 / summary.png_steps_per_unit
        )
    header, body = (tmp_path / "00008.ply").read_bytes().split(b"end_header\n")
    points = np.frombuffer(body, [("xyz", "<f4", 3), ("rgb", "u1", 3)])
    assert f"vertex {len(points)}".encode() in header and np.median(points["xyz"][:, 2]) == pytest.approx(
        np.median(depth), rel=0.05
    )
    assert (
        len(open_frames(tmp_path / "preview.mp4")) == 2
        and json.loads((tmp_path / "prediction.json").read_text())["unit"] == "mm"
    )


def test_a_packed_video_without_calibration_gives_disparity(footage, tmp_path):
    video = write_video(tmp_path / "a.mp4", map(np.hstack, eyes_of(footage)))
    out = fathomer.depth.train(video, tmp_path / "model", config=TINY_DEPTH, steps=40).path
    assert fathomer.depth.predict(out, video, tmp_path / "out").frames == 12
    assert (
        relative_error(
            np.load(tmp_path / "out" / "000008_disparity.npy"), 1080 / np.load(footage / "depth" / "00008.npy")
        )
        < 0.2
    )
    assert fathomer.load_depth(out).predict(np.full((50, 333, 3), 99, np.uint8)).depth is None
    with pytest.raises(InputError, match="cannot mix"):
        fathomer.depth.train([video, footage], tmp_path / "mixed", steps=1)


def test_raw_frames_in_and_out_after_fine_tuning_and_export(depth_model, tmp_path):
    parts, frames = raw_frames(5)
    write_opencv(write_eyes(tmp_path / "raw", [frame[:2] for frame in frames]) / "calibration.yaml", parts)
    out = fathomer.depth.train(tmp_path / "raw", tmp_path / "model", start_from=depth_model, steps=80).path
    result = fathomer.load_depth(out).predict(frames[3][0])
    assert np.isfinite(result.depth).mean() > 0.99 and relative_error(result.depth, frames[3][2]) < 0.08
    assert fathomer.export(out, tmp_path / "m.onnx").checked_on == "held-out training frames"
    large = cv2.resize(frames[3][0], (640, 512))
    depth, uncertainty, _, novelty = onnxruntime_graph(tmp_path / "m.onnx")(np.stack([255 - large, large, large]))
    assert novelty[0] > 1 > novelty[2] == pytest.approx(result.novelty, abs=0.1)
    assert (
        relative_error(depth[2, ::2, ::2], result.depth) < 0.01
        and relative_error(uncertainty[2, ::2, ::2], result.uncertainty) < 0.05
    )


def test_two_rigs_train_together_and_both_get_true_millimetres(tmp_path):
    rigs = {"narrow": {"focal_px": 170, "baseline_mm": 3.5}, "wide": {"focal_px": 260, "baseline_mm": 8}}
    for seed, (name, rig) in enumerate(rigs.items()):
        fathomer.depth.simulate_stereo(tmp_path / name, 1, 6, (200, 160), seed=seed, **rig)
    quick = {"training": {"learning_rate": 5e-3}, "augmentation": {"warp": 0, "colour": 0, "flip": 0}}
    (tmp_path / "rigs.json").write_text(
        json.dumps(merged(TINY_DEPTH, quick, {"sources": [{"data": name} for name in rigs]}))
    )
    model = fathomer.load_depth(
        fathomer.depth.train([], tmp_path / "model", config=tmp_path / "rigs.json", steps=150).path
    )
    for name in rigs:
        depth = model.predict(
            tmp_path / name / "left" / "00004.png", calibration=tmp_path / name / "calibration.json"
        ).depth
        assert relative_error(depth, np.load(tmp_path / name / "depth" / "00004.npy")) < 0.08
    with pytest.raises(InputError, match="several rigs"):
        model.predict(tmp_path / "wide" / "left" / "00004.png")


def test_int8_and_ensemble_exports_are_checked(depth_model, footage, tmp_path):
    assert 0 < fathomer.export(depth_model, tmp_path / "small.onnx", footage, int8=True).difference < 0.03
    assert fathomer.export([depth_model, depth_model], tmp_path / "two.onnx").difference < 0.005
    assert b"baseline_mm" in (tmp_path / "two.onnx").read_bytes()
    with pytest.raises(InputError, match="exists"):
        fathomer.export(depth_model, tmp_path / "two.onnx")


def test_pruning_makes_a_smaller_model_that_reloads(footage, tmp_path, frame):
    config = merged(TINY_DEPTH, {"network": {"wiring": {"nodes": 8, "neighbours": 4}}})
    fathomer.depth.train(footage, tmp_path / "wide", config=config, steps=10)
    result = fathomer.depth.prune(tmp_path / "wide", footage, tmp_path / "pruned", steps=4)
    assert (
        result.after["nodes"] < result.before["nodes"] == 16
        and result.after["parameters"] < result.before["parameters"]
    )
    depths = [
        fathomer.load_depth(tmp_path / "pruned", engine).predict(frame).depth for engine in ("torch", "onnxruntime")
    ]
    assert relative_error(*depths) < 1e-4
