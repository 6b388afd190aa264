import json
import shutil
import sys
from importlib.util import find_spec

import numpy as np
import pytest

import fathomer
from fathomer import InputError
from fathomer.core.settings import merged
from fathomer.io.images import resize, write_image
from tests.depth.inference.support import relative_error
from tests.support import TINY_DEPTH, eyes_of, write_video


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


def test_steadying_damps_noise_but_follows_a_cut(model, frame, footage):
    rng, cut = np.random.default_rng(0), eyes_of(footage)[0][0]
    frames = [np.clip(frame + rng.normal(0, 1, 3), 10, 255).astype(np.uint8) for _ in range(12)] + [cut]
    plain, steady = (np.array([result.depth for result in model.stream(frames, strength)]) for strength in (0, 0.8))
    assert np.abs(np.diff(steady[:12], axis=0)).mean() < 0.5 * np.abs(np.diff(plain[:12], axis=0)).mean()
    assert relative_error(steady[12], plain[12]) < 0.005


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"calibraton": "rig.yaml"}, "Use calibration"),
        ({"baseline_mm": 4}, "baseline"),
        ({"calibration_size": "240x192"}, "calibration.size"),
        ({"frames": ":2"}, "no effect"),
        ({"swap_eyes": True}, "one eye"),
        ({"time_offset": 1}, "no such option"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(model, frame, options, message):
    with pytest.raises(InputError, match=message):
        model.predict(frame, **options)


def test_one_intensity_scale_serves_a_batch_or_a_stream(model, frame):
    expected = model.predict(frame).depth
    overshooting = frame / 255
    overshooting[0, 0] = 1.01
    assert relative_error(model.predict(overshooting).depth, expected) < 1e-3
    deep = (frame * (1023 / 255)).round().astype(np.uint16)
    hot, dim = deep.copy(), deep // 5
    hot[0, 0] = 1024
    for results in (model.predict_batch([dim, hot, deep]), list(model.stream([dim, hot, deep]))):
        levels = [result.image.mean() / frame.mean() for result in results]
        assert levels == pytest.approx([0.2, 1, 1], abs=0.01)


def test_a_video_gives_times_and_images_do_not(model, frame, footage, tmp_path):
    video = write_video(tmp_path / "a.mp4", [frame] * 3)
    assert [result.time_s for result in model.stream(video, frames="1:")] == pytest.approx([0.04, 0.08])
    assert next(model.stream(footage / "left")).time_s is None


def test_a_users_mask_hides_depth_and_changes_no_other(model, frame, tmp_path):
    mask = np.ones((96, 120), bool)
    mask[:, 100:] = False
    write_image(tmp_path / "mask.png", mask * np.uint8(255))
    for given in (mask, mask.astype(np.uint8), tmp_path / "mask.png"):
        result = model.predict(frame, mask=given)
        assert np.isnan(result.depth[:, 200:]).all() and np.isnan(result.uncertainty[:, 200:]).all()
        np.testing.assert_array_equal(result.depth[:, :200], model.predict(frame).depth[:, :200])
    cropped = model.predict(frame, mask=mask, crop="100,0,120,96", focal_px=216, baseline_mm=5)
    assert np.flatnonzero(np.isnan(cropped.depth[50])).tolist() == list(range(100, 120))
    for wrong, message in ((mask[:20], "shape"), (mask & False, "every pixel")):
        with pytest.raises(InputError, match=message):
            model.predict(frame, mask=wrong)


def test_a_model_that_needs_transformers_predicts_without_it_beside_a_gpu(model, frame, tmp_path, monkeypatch):
    folder = shutil.copytree(model.folder.path, tmp_path / "model")
    manifest = json.loads((folder / "model.json").read_text())
    manifest["config"]["network"]["pretrained"] = "facebook/dinov2-small"
    manifest["details"]["pretrained_config"] = {"hidden_size": 384}
    (folder / "model.json").write_text(json.dumps(manifest))
    monkeypatch.setattr("fathomer.runtime.engine.has_cuda", lambda: True)
    monkeypatch.setitem(sys.modules, "transformers", None)
    np.testing.assert_array_equal(fathomer.load_depth(folder).predict(frame).depth, model.predict(frame).depth)


@pytest.mark.slow
def test_two_rigs_train_together_and_both_get_true_millimetres(tmp_path):
    rigs = {"narrow": {"focal_px": 170, "baseline_mm": 3.5}, "wide": {"focal_px": 260, "baseline_mm": 8}}
    for seed, (name, rig) in enumerate(rigs.items()):
        fathomer.depth.simulate_stereo(tmp_path / name, 1, 6, (200, 160), seed=seed, **rig)
    quick = {"training": {"learning_rate": 5e-3, "validations": 4, "hold_out_until": 0.25}}
    quick["augmentation"] = {"warp": 0, "colour": 0, "flip": 0}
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


@pytest.mark.slow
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
