import pytest

import fathomer
from fathomer.core.settings import merged
from fathomer.depth.config import PIPELINE
from fathomer.depth.training import tuning
from fathomer.training.options import RecipeOptions
from tests.support import TINY_DEPTH, TINY_SONAR


def test_a_study_goes_on_and_its_result_trains(footage, tmp_path, cli):
    options = {"config": TINY_DEPTH, "steps": 2, "latency_weight": 0.5}
    first = fathomer.depth.tune(footage, tmp_path, trials=1, **options)
    study = fathomer.depth.tune(footage, tmp_path, trials=2, sampler="population", **options)
    assert len(study.trials) == 2 and first.trials[0] in study.trials
    assert (first.trials[0]["seed"], first.trials[0]["nodes"]) == (2, 4)  # the preset's own wiring comes first
    values = [trial["loss"] * trial["latency_ms"] ** 0.5 for trial in study.trials]
    assert values == sorted(values) and (tmp_path / "trials.png").exists()
    assert PIPELINE.configure(RecipeOptions.of({"config": study.best_config})).training.minutes == 10
    assert cli("depth", "train", footage, "--out", "best", "--config", study.best_config, "--steps", 1).status == 0
    assert fathomer.load_depth("best").folder.manifest.wirings[0].nodes == study.trials[0]["nodes"]
    with pytest.raises(fathomer.InputError, match="other settings"):
        fathomer.depth.tune(footage, tmp_path, config=TINY_DEPTH, steps=3)


def test_graphs_already_tried_are_skipped(footage, tmp_path, monkeypatch):
    def complete_graphs(trial, base):
        return {"network": {"wiring": {"seed": trial.suggest_int("seed", 1, 9999), "nodes": 5, "neighbours": 4}}}

    monkeypatch.setattr(tuning, "suggest", complete_graphs)
    monkeypatch.setattr("fathomer.training.tuning._MOST_REPEATS", 5)
    assert len(fathomer.depth.tune(footage, tmp_path, config=TINY_DEPTH, steps=1, trials=3).trials) == 1


def test_sonar_workers_share_a_database_and_poor_trials_stop(pairs_file, tmp_path, monkeypatch):
    config = merged(TINY_SONAR, {"training": {"validations": 4}})
    options = {
        "preset": "densenet-two-channel",
        "config": config,
        "steps": 4,
        "storage": f"sqlite:///{tmp_path}/shared.db",
    }
    fathomer.sonar.tune(pairs_file, tmp_path / "one", trials=1, **options)
    monkeypatch.setattr("optuna.Trial.should_prune", lambda self: True)
    study = fathomer.sonar.tune(pairs_file, tmp_path / "two", trials=2, **options)
    assert [trial["state"] for trial in study.trials] == ["complete", "stopped early"]
