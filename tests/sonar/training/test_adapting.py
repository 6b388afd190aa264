"""Adapting to a recording without labels, on the simulated seabed."""

import numpy as np
import pytest
from safetensors.numpy import load_file

import fathomer
from fathomer.runtime.bundled import model_path
from fathomer.runtime.model_folder import WEIGHTS, ModelFolder
from fathomer.sonar.training.adapting import check
from fathomer.sonar.training.adapting.landmarks import landmark_pairs

START = ModelFolder.open(model_path("bundled"))


def changed_weights(model):
    own, starts = load_file(model.path / WEIGHTS), load_file(START.path / WEIGHTS)
    return {name for name in own if not np.array_equal(own[name], starts[name])}


def test_only_a_gain_on_many_landmarks_is_clear():
    rng = np.random.default_rng(0)
    is_match, landmarks = np.arange(3000) < 1000, np.arange(3000) % 20
    start = rng.normal(size=3000) + 1.5 * is_match
    assert check.compare(start, start + is_match, is_match, landmarks).is_clear_gain
    assert not check.compare(start, 3 * start + 1, is_match, landmarks).is_clear_gain
    on_two = check.compare(start, start + 9 * is_match * (landmarks < 2), is_match, landmarks)
    assert on_two.adapted > on_two.start + 0.04 and not on_two.is_clear_gain


def test_what_cannot_be_checked_keeps_the_start_and_spends_no_budget(survey, tmp_path):
    model = fathomer.sonar.train(survey, tmp_path, start_from="bundled", minutes=60, frames=":2")
    assert "could not be checked" in model.manifest.training["verdict"] and model.manifest.training["steps"] == 1
    assert not changed_weights(model)
    assert model.manifest.details["calibration"] == START.manifest.details["calibration"]


@pytest.fixture(scope="module")
def dive(tmp_path_factory):
    return fathomer.sonar.simulate_survey(tmp_path_factory.mktemp("dive"), 22, share_of_loop=0.16)


@pytest.mark.slow
def test_landmarks_are_views_of_one_place(dive):
    _, held_out = landmark_pairs([fathomer.sonar.open_recording(dive)])
    correlation = fathomer.load_matcher("band-pass").members[0].score(held_out.patches, held_out.pairs).raw
    assert check.refound(correlation, held_out.labels) > 0.6


@pytest.mark.slow
def test_training_that_does_harm_leaves_the_start(dive, tmp_path):
    config = {"training": {"validations": 1, "learning_rate": 3.0}}
    model = fathomer.sonar.train(dive, tmp_path, start_from="bundled", steps=4, config=config)
    figures = model.manifest.training["validation"]
    assert figures["refound"] < figures["refound_by_start"] and not changed_weights(model)
    assert "starting model is kept" in (tmp_path / "report.html").read_text()


@pytest.mark.slow
def test_a_model_that_is_kept_still_finds_and_registers(dive, tmp_path, monkeypatch):
    monkeypatch.setattr(check, "_CLEAR_GAIN", -1)
    model = fathomer.sonar.train(
        dive, tmp_path, start_from="bundled", steps=30, config={"training": {"validations": 1}}
    )
    changed = changed_weights(model)
    assert changed and not any(name.startswith(("places.", "descriptors.fine")) for name in changed)
    before, after = (
        fathomer.sonar.find(0, dive, matcher=fathomer.load_matcher(path), box="276,75,50,50", frames=":5")
        for path in (START.path, model.path)
    )
    assert after.found and after.probability == pytest.approx(before.probability, abs=0.1)
