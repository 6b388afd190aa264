import csv
import shutil
import signal

import pytest
import safetensors.torch
import torch
from filelock import FileLock

import fathomer
from fathomer.core.errors import InputError, Interrupted, TrainingError
from fathomer.core.settings import merged
from fathomer.depth.training.job import DepthJob
from fathomer.runtime.model_folder import ModelFolder
from tests.support import TINY_DEPTH, TINY_PAPER


def at_step(monkeypatch, step, action):
    """Pass that step's losses through `action`."""
    losses = DepthJob.losses

    def patched(self, batch, position):
        terms = losses(self, batch, position)
        return action(terms) or terms if position.step == step else terms

    monkeypatch.setattr(DepthJob, "losses", patched)


def state(folder):
    return torch.load(folder / "checkpoint.pt", weights_only=True)


@pytest.mark.parametrize(
    ("preset", "config"),
    [("paper", TINY_PAPER), ("fast", merged(TINY_DEPTH, {"training": {"average": 0.9, "freeze_statistics": 0.6}}))],
)
def test_resume_after_ctrl_c_is_exact(footage, tmp_path, monkeypatch, preset, config):
    options = {"preset": preset, "config": config, "steps": 8, "cache": tmp_path / "cache"}
    fathomer.depth.train(footage, tmp_path / "whole", **options)
    with monkeypatch.context() as patch, pytest.raises(Interrupted, match="--resume"):
        at_step(patch, 4, lambda _: signal.raise_signal(signal.SIGINT))
        fathomer.depth.train(footage, tmp_path / "parts", **options)
    assert ModelFolder.open(tmp_path / "parts").manifest.training["steps"] == 4
    fathomer.depth.train(footage, tmp_path / "parts", resume=True)
    whole, parts = state(tmp_path / "whole"), state(tmp_path / "parts")
    assert any("discriminator" in name for name in whole["state_dict"]) == (preset == "paper")
    torch.testing.assert_close(parts["state_dict"], whole["state_dict"], rtol=0, atol=0)
    torch.testing.assert_close(
        parts["optimizer_states"][0]["state"], whole["optimizer_states"][0]["state"], rtol=0, atol=0
    )


def test_nan_stops_training_and_keeps_the_last_good_weights(footage, tmp_path, monkeypatch):
    at_step(monkeypatch, 6, lambda terms: {name: term * torch.nan for name, term in terms.items()})
    with pytest.raises(TrainingError, match="stopped being a number at step 7"):
        fathomer.depth.train(footage, tmp_path, config=TINY_DEPTH, steps=10)
    assert all(
        values.isfinite().all() for values in safetensors.torch.load_file(tmp_path / "weights.safetensors").values()
    )
    assert fathomer.info(tmp_path)["training"]["best_step"] == 5


def test_the_best_weights_are_kept_and_a_collapse_stops_the_run(footage, tmp_path, monkeypatch):
    scores = iter([0.3, 0.1, 0.2, 0.99])
    monkeypatch.setattr(DepthJob, "score", lambda *_: dict.fromkeys(("loss", "median_error"), next(scores)))
    with pytest.raises(TrainingError, match="collapsed"):
        fathomer.depth.train(footage, tmp_path, config=merged(TINY_DEPTH, {"training": {"validations": 5}}), steps=125)
    assert fathomer.info(tmp_path)["training"]["best_step"] == 50


def test_a_full_disk_leaves_the_checkpoint_and_the_model(footage, depth_model, tmp_path, monkeypatch):
    out = shutil.copytree(depth_model, tmp_path / "model")
    before = {name: (out / name).read_bytes() for name in ("checkpoint.pt", "weights.safetensors")}

    def full(_, file):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(torch, "save", full)
        fathomer.depth.train(footage, out, resume=True, steps=84)
    assert before == {name: (out / name).read_bytes() for name in before}
    assert fathomer.depth.train(footage, out, resume=True, steps=84).manifest.training["steps"] == 84


def test_a_model_is_neither_overwritten_nor_written_twice(footage, depth_model, tmp_path):
    with pytest.raises(InputError, match="already holds a model"):
        fathomer.depth.train(footage, depth_model, steps=1)
    with pytest.raises(InputError, match="other settings"):
        fathomer.depth.train(footage, depth_model, resume=True, seed=5)
    with FileLock(tmp_path / ".lock"), pytest.raises(InputError, match="another run"):
        fathomer.depth.train(footage, tmp_path, steps=1)


def test_a_time_budget_runs_the_whole_schedule(footage, tmp_path):
    fathomer.depth.train(footage, tmp_path, config=TINY_DEPTH, minutes=0.01)
    with (tmp_path / "log.csv").open() as file:
        assert len(list(csv.DictReader(file))) >= 1
    assert '"complete"' in (tmp_path / "run.json").read_text()
    assert (tmp_path / "report.html").exists() and not (tmp_path / ".fathomer-cache").exists()
