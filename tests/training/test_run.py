import json
import logging
import os
import random
import shutil
import signal
import warnings
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

import fathomer
from fathomer import InputError
from fathomer.core.settings import merged
from fathomer.depth.config import PIPELINE
from fathomer.training.options import RecipeOptions
from tests.support import TINY_DEPTH
from tests.training.support import files_holding, log_of

# A tiny `fast` run of release 0.1: 40 steps with averaged weights on the `footage` fixture, as the source "jane-doe".
RELEASED_RUN = Path(__file__).parent.parent / "stored" / "depth-run-v1"


def weights_of(folder):
    return safetensors.torch.load_file(folder / "weights.safetensors")


def test_options_lie_over_the_file_and_the_file_over_the_preset(tmp_path):
    file = tmp_path / "settings.yaml"
    file.write_text("training: {epochs: 3, seed: 1, batch_size: 2}\nsources: [{data: a, calibration: rig.yaml}]")
    config = PIPELINE.configure(RecipeOptions(config=file, steps=7))
    assert config.training.model_dump().items() >= {"minutes": None, "epochs": None, "steps": 7, "seed": 1}.items()
    assert config.training.learning_rate == 6e-4 and config.inputs() == [tmp_path / "a", tmp_path / "rig.yaml"]


def test_options_that_would_have_no_effect_are_refused(train, footage, depth_model, monkeypatch):
    with pytest.raises(InputError, match=r"--encoder.*no effect"):
        train("a", start_from=depth_model, encoder="facebook/dinov2-base")
    with pytest.raises(InputError, match=r"wiring.*cannot be changed"):
        train("a", start_from=depth_model, config={"network": {"wiring": {"seed": 9}}})
    with pytest.raises(InputError, match=r"--frames.*no effect"):
        fathomer.depth.train([], "a", config={"sources": [{"data": str(footage)}]}, frames=":3")
    with pytest.raises(InputError, match=r"only the paper recipe.*loss\.consistency"):
        train("a", config={"loss": {"consistency": 1}})
    for name, value in {"STEP_NUM_TASKS": 2, "NNODES": 1, "PROCID": 0, "LOCALID": 0}.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    with pytest.raises(InputError, match=r"--devices.*slurm has started 2"):
        train("a", devices=4)
    assert not Path("a").exists()


def test_the_two_eye_model_is_no_model_to_start_from(train, footage):
    with pytest.raises(InputError, match="this is a stereo model"):
        train("a", start_from="bundled-stereo")
    with pytest.raises(InputError, match="this is a stereo model"):
        fathomer.depth.prune("bundled-stereo", footage, "a")


def test_a_released_run_resumes(footage, tmp_path):
    out = shutil.copytree(RELEASED_RUN, tmp_path / "model")
    shutil.copytree(footage, "jane-doe")
    model = fathomer.depth.train([], out, resume=True, steps=42)
    assert [row["step"] for row in log_of(out)] == [20, 40, 42] and model.manifest.training["best_step"] == 42
    torch.testing.assert_close(weights_of(out), weights_of(RELEASED_RUN), atol=0.05, rtol=0.1)
    assert files_holding("jane-doe", RELEASED_RUN) == ["model.json", "run.json"] and not files_holding("jane-doe", out)


def test_a_released_model_is_fine_tuned_and_exported_without_its_sources(footage, cache, tmp_path):
    out = tmp_path / "tuned"
    fathomer.depth.train(footage, out, start_from=RELEASED_RUN, steps=1, cache=cache)
    before, after = weights_of(RELEASED_RUN), weights_of(out)
    assert 0 < max((after[name] - before[name]).abs().max() for name in before if name.endswith("weight")) < 1e-3
    assert "started from the model depth-run-v1" in (out / "report.html").read_text()
    fathomer.export(RELEASED_RUN, out / "exported.onnx")
    assert not files_holding("jane-doe", out)


@pytest.mark.slow
def test_no_file_of_a_model_an_export_or_a_study_names_a_source_or_an_encoder(footage, dinov2_folder, tmp_path):
    private = tmp_path / "private"
    shutil.copytree(footage, private / "jane-doe")
    encoder = shutil.copytree(dinov2_folder, private / "jane-doe-encoder")
    settings = merged(TINY_DEPTH, {"sources": [{"data": "jane-doe"}], "network": {"pretrained": str(encoder)}})
    (private / "settings.json").write_text(json.dumps(settings))
    out, options = tmp_path / "out", {"config": private / "settings.json", "steps": 1}
    fathomer.depth.train([], out / "model", **options)
    fathomer.depth.train([], out / "model", **options | {"steps": 2, "resume": True})
    fathomer.export(out / "model", out / "model.onnx")
    study = fathomer.depth.tune([], out / "study", trials=1, **options)
    assert not files_holding("jane-doe", out)
    with pytest.raises(InputError, match=r"--encoder.*Give it again"):
        fathomer.depth.train(footage, out / "best", config=study.best_config, steps=1)


def process_state():
    loggers = ["lightning", "lightning.pytorch", "lightning.fabric", "optuna", "fathomer", None]
    return {
        "warnings": list(warnings.filters),
        "levels": [logging.getLogger(name).level for name in loggers],
        "environment": dict(os.environ),
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "random": (random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()),
        "torch": (torch.get_num_threads(), torch.backends.cudnn.benchmark, torch.is_grad_enabled()),
    }


def test_training_and_tuning_leave_the_process_as_it_was(footage, depth_model, cache, tmp_path):
    pytest.importorskip("optuna.storages._rdb.storage")  # as they load, libraries set up their own logs and filters
    before = process_state()
    fathomer.depth.tune(footage, tmp_path, config=TINY_DEPTH, steps=1, trials=1, cache=cache)
    fathomer.load_depth(depth_model, "torch")
    assert process_state() == before
    assert "PYTORCH_ENABLE_MPS_FALLBACK" not in os.environ
