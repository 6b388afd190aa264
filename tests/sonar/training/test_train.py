import csv
import shutil

import numpy as np
import pytest
import torch

import fathomer
from fathomer import InputError
from fathomer.core.settings import merged
from fathomer.runtime.model_folder import ModelFolder
from fathomer.sonar.config import PIPELINE, PRESETS
from fathomer.sonar.data.pairs import read_pairs
from fathomer.sonar.networks.pair import PairNetwork
from fathomer.sonar.training.pair_job import PairJob
from fathomer.training.options import RecipeOptions
from tests.support import TINY_SONAR


def test_a_new_matcher_that_has_only_warped_copies_says_so(survey, tmp_path):
    config, state = {"training": {"validations": 1}}, torch.get_rng_state()
    model = fathomer.sonar.train(survey, tmp_path, steps=2, frames=":2", config=config)
    assert "only of warped copies" in model.manifest.training["verdict"]
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ("call", "option"),
    [
        ("train", {"fov_deg": 130}),
        ("train", {"pairs_key": "x"}),
        ("tune", {"fov_deg": 130}),
        ("tune", {"start_from": "bundled"}),
        ("tune", {"devices": 2}),
    ],
)
def test_an_option_without_effect_is_refused(call, option, pairs_file, tmp_path):
    with pytest.raises(InputError, match=next(iter(option))):
        getattr(fathomer.sonar, call)(pairs_file, tmp_path / "out", steps=1, **option)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("preset", "config", "steps", "least_auc"),
    [
        ("fast", {"network": {"filters": 8}, "training": {"batch_size": 16}}, 120, 0.9),
        ("cnn-two-channel", {"network": {"filters": 4, "dense": 32}, "training": {"batch_size": 32}}, 200, 0.8),
    ],
)
def test_a_matcher_trained_from_scratch_ranks_held_out_pairs_well(preset, config, steps, least_auc, labelled, tmp_path):
    config = merged(config, {"training": {"validations": 1}})
    areas = []
    for length in (1, steps):
        model = fathomer.sonar.train(labelled, tmp_path / str(length), preset=preset, config=config, steps=length)
        areas.append(fathomer.sonar.evaluate(labelled, fathomer.load_matcher(model.path), passes=0).model.auc)
    assert areas[1] > max(least_auc, areas[0] + 0.1)


@pytest.mark.slow
@pytest.mark.parametrize("preset", [*PRESETS, "wired"])
def test_every_preset_trains_scores_and_exports_as_pytorch_does(preset, pairs_file, patches, tmp_path):
    config = {"training": {"batch_size": 8, "validations": 1}}
    if preset == "wired":
        preset, config = "cnn-siamese", merged(config, {"network": {"trunk": "wired"}})
    out = fathomer.sonar.train(pairs_file, tmp_path / "model", preset=preset, config=config, steps=3).path
    exact = fathomer.load_matcher(out, engine="torch").score(*patches, passes=3)
    fast = fathomer.load_matcher(out, engine="onnxruntime").score(*patches, passes=3)
    np.testing.assert_allclose([fast.probability, fast.std], [exact.probability, exact.std], atol=2e-3)
    assert fathomer.export(out, tmp_path / "m.onnx").difference < 0.005


@pytest.mark.slow
def test_descriptors_learn_from_a_teacher_and_fine_tune_without_it(pairs_file, tmp_path):
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    shape = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 32], depths=[1, 1], layer_type="basic")
    transformers.ResNetModel(shape).save_pretrained(tmp_path / "teacher")
    config = {
        "network": {"teacher": str(tmp_path / "teacher")},
        "groups": {"lessons": 256},
        "training": {"validations": 2},
    }
    model = fathomer.sonar.train(pairs_file, tmp_path / "a", config=config, steps=40)
    with (model.path / "log.csv").open() as file:
        early, late = (float(row["train_teacher"]) for row in csv.DictReader(file))
    assert late < 0.9 * early
    assert str(tmp_path) not in (model.path / "model.json").read_text()
    shutil.rmtree(tmp_path / "teacher")
    tuned = fathomer.sonar.train(pairs_file, tmp_path / "b", start_from=model.path, steps=1)
    assert "train_taught" in (tuned.path / "log.csv").read_text()
    refit = fathomer.sonar.train(pairs_file, tmp_path / "c", start_from=model.path, refit=True, steps=1)
    with (refit.path / "log.csv").open() as file:  # its own map is the target
        assert float(next(csv.DictReader(file))["train_teacher"]) < 0.5 * late


def test_shared_patches_are_paired_by_class_and_warp(pairs_file):
    config, parts = PIPELINE.configure(RecipeOptions(preset="cnn-siamese")), read_pairs(pairs_file)
    data = parts["train"]
    batch = PairJob(PairNetwork(config.network), config, data, parts["validation"], None).load(np.arange(0, 896, 7))
    class_of = {patch.tobytes(): name for patch, name in zip(data.patches, data.classes, strict=True)}
    first, second = np.array([class_of[patch.numpy().tobytes()] for patch in batch["patches"]])[batch["pairs"].T]
    same_warp = (batch["warps"][batch["pairs"][:, 0]] == batch["warps"][batch["pairs"][:, 1]]).all(1).numpy()
    assert len(batch["patches"]) == 48 and len(first) == 128 and 20 < batch["matches"].sum() < 100
    np.testing.assert_array_equal(batch["matches"], (first == second) & same_warp)


def test_a_distance_reaches_the_user_as_a_probability(pairs_file, patches, tmp_path):
    config = merged(TINY_SONAR, {"network": {"comparison": "contrastive", "dense": 8, "pooling": "flatten"}})
    model = fathomer.sonar.train(pairs_file, tmp_path, preset="densenet-two-channel", config=config, steps=10)
    matcher = fathomer.load_matcher(model.path)
    same, other = matcher.score(patches[0], patches[0]), matcher.score(*patches)
    assert same.raw.max() < 1e-3 < other.raw.min() and (same.probability > other.probability).all()


def test_a_refit_trains_on_the_validation_part_and_keeps_its_parents_calibration(pair_model, pairs_file, tmp_path):
    parent, parts = ModelFolder.open(pair_model).manifest, read_pairs(pairs_file)
    config = {"training": {"batch_size": 8}}
    refit = fathomer.sonar.train(
        pairs_file, tmp_path, start_from=pair_model, refit=True, config=config, steps=4
    ).manifest
    assert refit.training["training_pairs"] == len(parts["train"].pairs) + len(parts["validation"].pairs)
    assert refit.training["training_classes"] == parent.training["training_classes"]  # here, both parts have all
    assert refit.details["calibration"] == parent.details["calibration"] and refit.training["best_step"] == 4
    assert "says nothing about unseen" in refit.training["verdict"] and "band-pass" in parent.training["verdict"]


def test_a_refit_needs_a_model_to_start_from(pairs_file, tmp_path):
    with pytest.raises(InputError, match="--from"):
        fathomer.sonar.train(pairs_file, tmp_path, refit=True, steps=1)
