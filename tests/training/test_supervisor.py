import shutil
import signal
import time

import pytest
import safetensors.torch
import torch

import fathomer
from fathomer.core.errors import Interrupted, TrainingError
from fathomer.core.settings import merged
from fathomer.depth.training.job import DepthJob
from fathomer.runtime.model_folder import ModelFolder
from tests.support import TINY_DEPTH, TINY_PAPER
from tests.training.support import after_each_step, at_step, log_of, outcome_of


def state(folder):
    return torch.load(folder / "checkpoint.pt", weights_only=True)


@pytest.mark.parametrize(
    ("preset", "config", "stop"),
    [
        pytest.param("paper", TINY_PAPER, signal.SIGINT, marks=pytest.mark.slow),
        ("fast", merged(TINY_DEPTH, {"training": {"freeze_statistics": 0.7, "hold_out_until": 0.5}}), signal.SIGTERM),
    ],
)
def test_a_stopped_run_says_so_and_resumes_exactly(train, tmp_path, monkeypatch, preset, config, stop):
    whole, parts = tmp_path / "whole", tmp_path / "parts"
    train(whole, preset=preset, config=config, steps=8)
    with monkeypatch.context() as patch, pytest.raises(Interrupted, match="--resume"):
        at_step(patch, 4, lambda _: signal.raise_signal(stop))
        train(parts, preset=preset, config=config, steps=8)
    assert ModelFolder.open(parts).manifest.training["steps"] == 4
    assert "was interrupted" in (parts / "report.html").read_text() and list(parts.glob("PARTIAL*"))
    train(parts, config=None, resume=True)
    assert "was interrupted" not in (parts / "report.html").read_text() and not list(parts.glob("PARTIAL*"))
    assert any("discriminator" in name for name in state(whole)["state_dict"]) == (preset == "paper")
    for part in (lambda saved: saved["state_dict"], lambda saved: saved["optimizer_states"][0]["state"]):
        torch.testing.assert_close(part(state(parts)), part(state(whole)), rtol=0, atol=0)


def test_nan_stops_training_and_keeps_the_last_good_weights(train, tmp_path, monkeypatch):
    at_step(monkeypatch, 6, lambda terms: {name: term * torch.nan for name, term in terms.items()})
    with pytest.raises(TrainingError, match="stopped being a number at step 7"):
        train(tmp_path, steps=10)
    weights = safetensors.torch.load_file(tmp_path / "weights.safetensors")
    assert all(values.isfinite().all() for values in weights.values())
    assert fathomer.info(tmp_path)["training"]["best_step"] == 5
    assert "This run failed: the loss stopped being a number" in (tmp_path / "report.html").read_text()


def test_the_best_weights_are_kept_and_a_collapse_stops_the_run(train, tmp_path, monkeypatch):
    scores = iter([0.95, 0.1, 0.2, 0.99])
    monkeypatch.setattr(DepthJob, "score", lambda *_: dict.fromkeys(("loss", "median_error"), next(scores)))
    monkeypatch.setattr("fathomer.depth.training.job._SETTLING_STEPS", 4)
    with pytest.raises(TrainingError, match=r"collapsed \(99% off both eyes at step 8"):
        train(tmp_path, {"validations": 5, "hold_out_until": 1}, steps=10)
    assert fathomer.info(tmp_path)["training"]["best_step"] == 4


def test_a_run_ends_by_training_on_its_held_out_pairs_and_reports_the_error_from_before(train, tmp_path, monkeypatch):
    drawn, batch = [], DepthJob.batch

    def watched(job, indices, noise):
        drawn.append(max(indices) >= job.examples)
        return batch(job, indices, noise)

    monkeypatch.setattr(DepthJob, "batch", watched)
    record = train(
        tmp_path, {"validations": 4, "hold_out_until": 0.5, "statistics_batches": 0}, steps=16
    ).manifest.training
    assert not any(drawn[:10]) and any(drawn[10:])
    log = log_of(tmp_path)
    assert ["validation_loss" in row for row in log] == [True, True, False, False] and record["best_step"] == 16
    assert record["validation"]["loss"] == pytest.approx(log[1]["validation_loss"])
    assert record["refitted"]["loss"] == pytest.approx(log[3]["refitted_loss"])


def test_a_full_disk_leaves_the_checkpoint_and_the_model(train, depth_model, tmp_path, monkeypatch):
    out = shutil.copytree(depth_model, tmp_path / "model")
    before = {name: (out / name).read_bytes() for name in ("checkpoint.pt", "weights.safetensors")}

    def full(_, file):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(torch, "save", full)
        train(out, resume=True, steps=82)
    assert before == {name: (out / name).read_bytes() for name in before}
    assert train(out, resume=True, steps=82).manifest.training["steps"] == 82


def test_a_time_budget_is_kept_and_runs_the_whole_schedule_across_a_stop(train, tmp_path, monkeypatch):
    """On a clock that moves only in training steps, by two seconds each."""
    now, shares = [time.time()], []

    def tick(position, _):
        now[0] += 2
        shares.append(position.share)
        if len(shares) == 9:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(time, "time", lambda: now[0])
    after_each_step(monkeypatch, tick)
    with pytest.raises(Interrupted):
        train(tmp_path, {"validations": 4}, minutes=1, started=now[0] - 10)  # start-up took ten seconds
    now[0] += 1000  # which is not counted
    train(tmp_path, {"validations": 4}, minutes=1, resume=True)
    log = log_of(tmp_path)
    assert outcome_of(tmp_path) == "complete" and [row["seconds"] for row in log] == pytest.approx([22, 34, 46, 58])
    assert len(shares) == 24 and shares[0] == 0 and shares[-1] > 0.95 and shares == sorted(shares)
    last_rate = state(tmp_path)["optimizer_states"][0]["param_groups"][0]["lr"]
    assert last_rate < 0.02 * fathomer.load_depth(tmp_path).folder.manifest.config["training"]["learning_rate"]


def test_validation_and_freezing_use_the_statistics_of_the_present_weights(train, tmp_path, monkeypatch):
    """Every running mean is put far off after each step, as weights that move fast put them a little off."""
    networks = []
    monkeypatch.setattr(DepthJob, "collapse", lambda *_: None)
    load = DepthJob.load
    monkeypatch.setattr(DepthJob, "load", lambda job, indices: networks.append(job.network) or load(job, indices))

    def spoil(position, _):
        for layer in networks[-1].modules():
            if isinstance(layer, torch.nn.BatchNorm2d) and layer.training:
                layer.running_mean.data -= 30

    after_each_step(monkeypatch, spoil)
    errors = {}
    for batches in (16, 0):
        settings = {"validations": 3, "average": 0, "freeze_statistics": 0.5, "hold_out_until": 1}
        train(tmp_path / str(batches), settings | {"statistics_batches": batches}, steps=6)
        errors[batches] = [row["validation_median_error"] for row in log_of(tmp_path / str(batches))]
    assert max(errors[16]) < 0.4 and min(errors[0]) > 0.6
