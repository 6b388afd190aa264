import json
import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest

import fathomer
from fathomer import InputError
from fathomer.depth.data.overlay import Overlay
from fathomer.io.images import resize
from fathomer.runtime.engine import onnxruntime_graph
from tests.depth.inference.support import relative_error
from tests.support import raw_frames, write_eyes, write_opencv


def awkward_frames(frame):
    """With a noisy round border and a black spot inside; with lettering; and plain, at twice the size."""
    y, x = np.indices(frame.shape[:2])
    bordered, outside = frame.copy(), np.hypot(x - 120, y - 96) > 110
    bordered[outside] = np.random.default_rng(0).normal(9, 2, (outside.sum(), 3)).clip(0)
    bordered[90:100, 100:110] = 0
    return [bordered, lettered(frame), resize(frame, (480, 384))]


def lettered(frame):
    return cv2.putText(frame.copy(), "DOE, Jane", (20, 30), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 255, 255), 2)


@pytest.fixture
def model_with_overlay(depth_model, frame, tmp_path):
    folder = Path(shutil.copytree(depth_model, tmp_path / "Patient Doe"))
    place = np.zeros(frame.shape[:2], np.uint8)
    place[12:38, 15:120] = 1
    manifest = json.loads((folder / "model.json").read_text())
    manifest["details"]["rigs"][0]["overlay"] = Overlay.of(place, lettered(frame)).model_dump()
    (folder / "model.json").write_text(json.dumps(manifest))
    return folder


@pytest.mark.parametrize("exporter", ["tracing", pytest.param("torch.export", marks=pytest.mark.slow)])
def test_an_export_gives_what_predict_gives_and_names_no_file(request, exporter, model_with_overlay, frame, footage):
    if exporter == "torch.export":
        request.getfixturevalue("without_tracing")
    file = fathomer.export(model_with_overlay, "depth.onnx", footage).path
    model, graph = fathomer.load_depth(model_with_overlay), onnxruntime_graph(file)
    hidden_shares = []
    for image in awkward_frames(frame):
        depth, uncertainty, disparity, _ = (output[0] for output in graph(image[None]))
        result = model.predict(image)
        hidden_shares.append(np.isnan(result.depth).mean())
        # OpenCV resizes in fixed point, so some of the network's input pixels differ by one grey level.
        assert np.mean(np.abs(depth / result.depth - 1) > 0.01) < 0.01
        np.testing.assert_allclose(depth, result.depth, rtol=0.03)  # NaN must meet NaN
        np.testing.assert_allclose(disparity, result.disparity, rtol=0.03)
        assert relative_error(uncertainty, result.uncertainty) < 0.02
    assert hidden_shares == pytest.approx([0.22, 0.06, 0], abs=0.01)
    for private in ("Patient", "footage", ".png", ".py", sys.prefix, str(Path(fathomer.__file__).parent)):
        assert private.encode() not in file.read_bytes()
    assert json.loads(onnx.load(file).metadata_props[0].value)["rig"]["baseline_mm"] == 5


@pytest.mark.slow
def test_int8_and_ensemble_exports_are_checked(depth_model, footage, tmp_path):
    assert 0 < fathomer.export(depth_model, tmp_path / "small.onnx", footage, int8=True).difference < 0.03
    assert fathomer.export([depth_model, depth_model], tmp_path / "two.onnx").difference < 0.005
    assert b"baseline_mm" in (tmp_path / "two.onnx").read_bytes()
    with pytest.raises(InputError, match="exists"):
        fathomer.export(depth_model, tmp_path / "two.onnx")


@pytest.mark.slow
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
