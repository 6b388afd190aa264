import numpy as np
import pytest

import fathomer
from fathomer.runtime.engine import runs_int8
from tests.support import TINY_PAPER

pytestmark = pytest.mark.skipif(not runs_int8(), reason="needs OpenVINO and a CPU with VNNI")


@pytest.fixture
def train(footage, tmp_path, monkeypatch):
    monkeypatch.setattr("fathomer.depth.training.job.LARGE_GRAPH_BYTES", 0)
    return lambda **length: fathomer.depth.train(
        footage, tmp_path, preset="paper-ssim", config=TINY_PAPER, overwrite=True, **length
    )


def change(folder, footage):
    usual, exact = (
        fathomer.load_depth(folder.path, engine).predict(footage / "left" / "00001.png").depth
        for engine in ("auto", "onnxruntime")
    )
    return np.nanmedian(np.abs(usual / exact - 1))


def test_a_large_model_predicts_with_its_copy_only_if_that_passed_its_check(train, footage, monkeypatch):
    monkeypatch.setattr("fathomer.runtime.engine.has_cuda", lambda: False)
    passed = train(steps=10)
    assert "depth-int8.onnx" in passed.manifest.checksums and 0 < change(passed, footage) < 0.005
    monkeypatch.setattr("fathomer.depth.training.int8_copy._MOST_CHANGE", (0, 0))
    failed = train(steps=10, seed=1)
    assert "depth-int8.onnx" not in failed.manifest.checksums and change(failed, footage) == 0


def test_a_short_time_budget_is_not_spent_on_a_copy(train):
    assert "depth-int8.onnx" not in train(minutes=0.05).manifest.checksums
