import itertools
import signal
from types import SimpleNamespace

import pytest

import fathomer
from fathomer.core.errors import Interrupted
from fathomer.core.settings import merged
from fathomer.depth.config import PIPELINE
from fathomer.depth.training import tuning
from fathomer.training.options import RecipeOptions
from tests.support import TINY_DEPTH, TINY_SONAR
from tests.training.support import after_each_step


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


@pytest.fixture
def quick_trials(monkeypatch):
    """Trials that train nothing."""
    model = SimpleNamespace(manifest=SimpleNamespace(training={"validation": {"loss": 0.5}}))
    monkeypatch.setattr(tuning, "train", lambda *_, **__: model)
    monkeypatch.setattr(tuning, "latency_ms", lambda _: 1.0)


def test_the_seed_decides_the_candidates(footage, tmp_path, quick_trials):
    first, again, other = (
        fathomer.depth.tune(footage, tmp_path / name, trials=3, seed=seed).trials
        for name, seed in {"first": 1, "again": 1, "other": 2}.items()
    )
    assert first == again != other


@pytest.mark.parametrize("option", [{"start_from": "model"}, {"devices": 2}, {"resume": True}])
def test_options_of_a_single_run_are_refused(footage, option):
    with pytest.raises(fathomer.InputError, match="no such option"):
        fathomer.depth.tune(footage, "study", **option)


def test_a_users_file_is_replaced_only_when_asked(footage, tmp_path, quick_trials):
    (tmp_path / "best.yaml").write_text("mine")
    with pytest.raises(fathomer.InputError, match=r"best\.yaml.*--overwrite"):
        fathomer.depth.tune(footage, tmp_path, trials=1)
    assert [file.name for file in tmp_path.iterdir()] == ["best.yaml"]
    assert "preset: fast" in fathomer.depth.tune(footage, tmp_path, trials=1, overwrite=True).best_config.read_text()


def test_a_study_from_before_the_ledger_goes_on(footage, tmp_path, quick_trials):
    fathomer.depth.tune(footage, tmp_path, trials=1)
    (tmp_path / ".fathomer-results").unlink()
    assert len(fathomer.depth.tune(footage, tmp_path, trials=2).trials) == 2


def test_ctrl_c_leaves_the_trials_so_far(footage, cache, tmp_path, monkeypatch):
    steps = itertools.count(1)
    after_each_step(monkeypatch, lambda *_: signal.raise_signal(signal.SIGINT) if next(steps) == 3 else None)
    with pytest.raises(Interrupted, match="goes on with the study"):
        fathomer.depth.tune(footage, tmp_path, config=TINY_DEPTH, steps=2, trials=5, cache=cache)
    assert (tmp_path / "trials.csv").read_text().count("complete") == 1
    assert (tmp_path / "best.yaml").exists() and list(tmp_path.glob("PARTIAL*"))
