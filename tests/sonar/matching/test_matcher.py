import csv
import itertools
import shutil

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

import fathomer
from fathomer.core.settings import merged
from fathomer.runtime.engine import onnxruntime_graph
from fathomer.sonar.bundle import BUNDLED
from fathomer.sonar.config import PIPELINE, PRESETS, NetworkSettings
from fathomer.sonar.data.pairs import read_pairs
from fathomer.sonar.data.simulation import Seabed, SonarPose
from fathomer.sonar.details import dropout_masks
from fathomer.sonar.evaluation.metrics import auc, auc_interval, calibration_error
from fathomer.sonar.networks.dropout import Dropout, SampledDropout
from fathomer.sonar.networks.pair import PairNetwork
from fathomer.sonar.patches import cut
from fathomer.sonar.training.pair_job import PairJob
from fathomer.training.options import RecipeOptions
from tests.support import TINY_SONAR


@pytest.fixture(scope="module")
def patches(pairs_file):
    part = read_pairs(pairs_file, ["test"])["test"]
    return part.patches[part.pairs[::20][:12].T]


@pytest.mark.parametrize(
    ("preset", "count"),
    [("densenet-two-channel", 51_430), ("densenet-siamese", 16_725_485), ("vgg-siamese", 3_281_840)],
)
def test_the_papers_parameter_counts_as_keras_counts(preset, count):
    network = PairNetwork(PIPELINE.configure(RecipeOptions.of({"preset": preset})).network)
    assert sum(values.numel() for values in network.state_dict().values() if values.is_floating_point()) == count


@pytest.mark.parametrize(
    ("trunk", "comparison"),
    list(itertools.product(["densenet", "vgg", "cnn", "wired"], ["two-channel", "siamese", "contrastive"])),
)
def test_sampling_all_passes_at_once_equals_one_pass_at_a_time(trunk, comparison):
    torch.manual_seed(0)
    settings = NetworkSettings(
        trunk=trunk, comparison=comparison, filters=4, growth=3, dense=8, dropout=0.5, trunk_dropout=0.3
    )
    network, (a, b) = PairNetwork(settings).eval(), torch.rand(2, 3, 1, 96, 96)
    masks = [torch.from_numpy(mask) for mask in dropout_masks(network.dropout_layers(), 2, 0)]
    rows = []
    network.trunk.register_forward_pre_hook(lambda _, inputs: rows.append(len(inputs[0])))
    together = network(a, b, SampledDropout(masks)).view(3, 3)
    assert rows == [3 if comparison == "two-channel" else 6]
    torch.testing.assert_close(together[:, 0], network(a, b))
    torch.testing.assert_close(together[:, 2], network(a, b, SampledDropout([mask[2:] for mask in masks])))


def test_training_dropout_drops_its_rate_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = Dropout(True)(torch.ones(8, 9, 30, 30).contiguous(memory_format=torch.channels_last), 0.4)
    assert ((dropped == 0).float().mean().item(), dropped.mean().item()) == pytest.approx((0.4, 1), abs=0.02)


def test_contrastive_loss_is_equation_2():
    network = PairNetwork(NetworkSettings(comparison="contrastive", dense=4))
    assert network.loss(torch.tensor([0.4, 0.4, 1.5]), torch.tensor([True, False, False])).item() == pytest.approx(
        (0.08 + 0.18) / 3
    )


def test_monte_carlo_dropout_repeats_by_seed_whatever_the_batch(pair_model, patches):
    matcher = fathomer.load_matcher(pair_model)
    scores, alone, other = (matcher.score(*patches), matcher.score(*patches[:, 9:10]), matcher.score(*patches, seed=1))
    assert alone.std == pytest.approx(scores.std[9:10], rel=1e-3) and not np.allclose(other.std, scores.std)
    assert (scores.std > 0).all() and not matcher.score(*patches, passes=0).std.any()
    exact = fathomer.load_matcher(pair_model, engine="torch").score(*patches)
    np.testing.assert_allclose([scores.probability, scores.std], [exact.probability, exact.std], atol=1e-4)
    assert matcher.score_all(*patches).probability.diagonal() == pytest.approx(scores.probability, abs=1e-5)


def test_an_ensemble_averages_and_adds_its_spread_and_exports(pair_model, patches, tmp_path):
    one, two, both = (
        fathomer.load_matcher(models).score(*patches) for models in (pair_model, "bundled", [pair_model, "bundled"])
    )
    assert both.probability == pytest.approx((one.probability + two.probability) / 2)
    assert both.std**2 == pytest.approx(
        (one.std**2 + two.std**2) / 2 + (one.probability - two.probability) ** 2 / 4, abs=1e-6
    )
    fathomer.export([pair_model, "bundled"], tmp_path / "m.onnx")
    np.testing.assert_allclose(
        onnxruntime_graph(tmp_path / "m.onnx")(*patches), [both.probability, both.std], atol=1e-4
    )


def test_the_bundled_matcher_is_small_symmetric_and_takes_any_patch(patches):
    matcher = fathomer.load_matcher()
    assert sum(file.stat().st_size for file in BUNDLED.rglob("*") if file.is_file()) < 5e6
    scores = matcher.score(*patches)
    assert scores.probability.dtype == scores.std.dtype == np.float32 and (scores.std > 0).all()
    np.testing.assert_array_equal(scores.probability, matcher.score(*patches[::-1]).probability)
    assert matcher.score_all(*patches).probability.diagonal() == pytest.approx(scores.probability, abs=1e-4)
    deep = [np.dstack([patch.repeat(2, 0).repeat(2, 1) * np.uint16(257)] * 3) for patch in patches[0]]
    assert matcher.score(deep, list(patches[1])).probability == pytest.approx(scores.probability, abs=1e-4)
    assert matcher.score([], []).probability.shape == (0,)
    assert not {"valve", "shampoo-bottle", "standing-bottle"} & set(
        fathomer.info("bundled")["training"]["training_classes"].split(", ")
    )


def test_two_views_of_one_piece_of_seabed_match_and_the_rim_is_no_evidence():
    seabed, rng, matcher = Seabed(5), np.random.default_rng(0), fathomer.load_matcher()
    first, second = (seabed.fan(SonarPose(2, 2, 1), rng).image for _ in range(2))
    places = [(x, y) for x in (210, 290, 370) for y in (80, 170, 260)]
    views = [[cut(image, *place) for place in places] for image in (first, second)]
    assert np.median(matcher.score(*views).probability) > 0.8
    assert np.median(matcher.score(views[0], views[1][4:] + views[1][:4]).probability) < 0.5
    rim = np.tri(96, k=10, dtype=np.uint8)
    assert (
        np.median(
            matcher.score([v * rim for v in views[0]], [v * rim for v in views[1][4:] + views[1][:4]]).probability
        )
        < 0.5
    )


@pytest.mark.parametrize("name", ["correlation", "band-pass", "sift", "orb"])
def test_baselines_prefer_a_patch_to_another(name, patches):
    matcher = fathomer.load_matcher(name)
    same, other = (matcher.score(patches[0], patches[0]), matcher.score(patches[0], patches[0][::-1, ::-1].copy()))
    assert same.raw.mean() > other.raw.mean() + 0.3 and same.probability.mean() > other.probability.mean()


def test_metrics_against_scikit_learn_and_by_hand():
    rng = np.random.default_rng(0)
    labels = rng.random(2000) < 0.4
    scores = np.round(rng.normal(labels, 1), 1)
    assert auc(labels, scores) == pytest.approx(roc_auc_score(labels, scores))
    assert calibration_error(np.array([True, False, True, True]), np.array([0.55, 0.55, 0.95, 0.95])) == pytest.approx(
        0.05
    )
    independent = np.arange(4000).reshape(-1, 2)
    copies = auc_interval(labels[:40].repeat(50), scores[:40].repeat(50), independent[:40].repeat(50, 0))
    assert np.ptp(copies) > 3 * np.ptp(auc_interval(labels, scores, independent))


def test_the_bundled_matcher_on_d_rebuilt(real):
    result = fathomer.sonar.evaluate(real / "sonar" / "watertank" / "test-pairs.csv")
    assert result.pairs == 7440 and result.others["band-pass"].auc == pytest.approx(0.950, abs=0.001)
    assert result.model.auc > result.others["band-pass"].auc


def test_a_recording_without_labels_adapts_the_bundled_matcher(survey, tmp_path):
    model = fathomer.sonar.train(
        survey, tmp_path, start_from="bundled", steps=4, frames=":3", config={"training": {"validations": 1}}
    )
    assert model.manifest.training["validation"]["auc"] > 0.9 and model.manifest.details["windows"] is not None


@pytest.mark.slow
@pytest.mark.parametrize("preset", [*PRESETS, "wired"])
def test_every_preset_trains_scores_and_exports_as_pytorch_does(preset, pairs_file, patches, tmp_path):
    config = {"training": {"batch_size": 8, "validations": 1}}
    if preset == "wired":
        preset, config = "cnn-siamese", merged(config, {"network": {"trunk": "wired"}})
    out = fathomer.sonar.train(pairs_file, tmp_path / "model", preset=preset, config=config, steps=3).path
    exact, fast = (
        fathomer.load_matcher(out, engine=engine).score(*patches, passes=3) for engine in ("torch", "onnxruntime")
    )
    np.testing.assert_allclose([fast.probability, fast.std], [exact.probability, exact.std], atol=2e-3)
    assert fathomer.export(out, tmp_path / "m.onnx").difference < 0.005


@pytest.mark.slow
def test_descriptors_learn_from_a_teacher_and_fine_tune_without_it(pairs_file, tmp_path):
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    shape = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 32], depths=[1, 1], layer_type="basic")
    transformers.ResNetModel(shape).save_pretrained(tmp_path / "teacher")
    config = {"network": {"teacher": str(tmp_path / "teacher")}, "groups": {"lessons": 256}}
    model = fathomer.sonar.train(pairs_file, tmp_path / "a", config=config | {"training": {"validations": 2}}, steps=40)
    with (model.path / "log.csv").open() as file:
        early, late = (float(row["train_teacher"]) for row in csv.DictReader(file))
    assert late < 0.9 * early
    shutil.rmtree(tmp_path / "teacher")
    tuned = fathomer.sonar.train(pairs_file, tmp_path / "b", start_from=model.path, steps=1)
    assert "train_taught" in (tuned.path / "log.csv").read_text()


def test_shared_patches_are_paired_by_class_and_warp(pairs_file):
    config, parts = PIPELINE.configure(RecipeOptions.of({"preset": "cnn-siamese"})), read_pairs(pairs_file)
    data = parts["train"]
    batch = PairJob(PairNetwork(config.network), config, data, parts["validation"], None).load(np.arange(0, 896, 7))
    known = {patch.tobytes(): name for patch, name in zip(data.patches, data.classes, strict=True)}
    first, second = np.array([known[patch.numpy().tobytes()] for patch in batch["patches"]])[batch["pairs"].T]
    same_warp = (batch["warps"][batch["pairs"][:, 0]] == batch["warps"][batch["pairs"][:, 1]]).all(1).numpy()
    assert len(batch["patches"]) == 48 and len(first) == 128 and 20 < batch["matches"].sum() < 100
    np.testing.assert_array_equal(batch["matches"], (first == second) & same_warp)


def test_a_distance_reaches_the_user_as_a_probability(pairs_file, patches, tmp_path):
    config = merged(TINY_SONAR, {"network": {"comparison": "contrastive", "dense": 8, "pooling": "flatten"}})
    matcher = fathomer.load_matcher(
        fathomer.sonar.train(pairs_file, tmp_path, preset="densenet-two-channel", config=config, steps=10).path
    )
    same, other = matcher.score(patches[0], patches[0]), matcher.score(*patches)
    assert same.raw.max() < 1e-3 < other.raw.min() and (same.probability > other.probability).all()
