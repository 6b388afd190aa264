import tracemalloc

import cv2
import numpy as np
import pytest
import torch

import fathomer
from fathomer import InputError
from fathomer.sonar.bundle import BUNDLED
from fathomer.sonar.matching import matcher as matcher_module
from fathomer.sonar.matching.baselines import BASELINES


def test_monte_carlo_dropout_repeats_by_seed_whatever_the_batch(pair_model, patches):
    matcher = fathomer.load_matcher(pair_model)
    scores, alone, other = matcher.score(*patches), matcher.score(*patches[:, 9:10]), matcher.score(*patches, seed=1)
    assert alone.std == pytest.approx(scores.std[9:10], rel=1e-3) and not np.allclose(other.std, scores.std)
    assert (scores.std > 0).all() and not matcher.score(*patches, passes=0).std.any()
    assert matcher.score_all(*patches).probability.diagonal() == pytest.approx(scores.probability, abs=1e-5)


def test_pytorch_scores_alike_and_leaves_the_random_state_alone(pair_model, patches):
    state = torch.get_rng_state()
    exact = fathomer.load_matcher(pair_model, "bundled", engine="torch").score(*patches)
    assert torch.equal(torch.get_rng_state(), state)
    scores = fathomer.load_matcher(pair_model, "bundled").score(*patches)
    np.testing.assert_allclose([scores.probability, scores.std], [exact.probability, exact.std], atol=1e-4)


def test_an_ensemble_averages_and_adds_its_spread(pair_model, patches):
    one, two = fathomer.load_matcher(pair_model).score(*patches), fathomer.load_matcher().score(*patches)
    both = fathomer.load_matcher(pair_model, "bundled").score(*patches)
    assert both.probability == pytest.approx((one.probability + two.probability) / 2)
    disagreement = (one.probability - two.probability) ** 2 / 4
    assert both.std**2 == pytest.approx((one.std**2 + two.std**2) / 2 + disagreement, abs=1e-6)


def test_the_bundled_matcher_is_small_symmetric_and_takes_any_patch(patches):
    matcher = fathomer.load_matcher()
    assert sum(file.stat().st_size for file in BUNDLED.rglob("*") if file.is_file()) < 5e6
    scores = matcher.score(*patches)
    assert scores.probability.dtype == scores.std.dtype == np.float32 and (scores.std > 0).all()
    np.testing.assert_array_equal(scores.probability, matcher.score(*patches[::-1]).probability)
    deep = [np.dstack([patch.repeat(2, 0).repeat(2, 1) * np.uint16(257)] * 3) for patch in patches[0]]
    assert matcher.score(deep, list(patches[1])).probability == pytest.approx(scores.probability, abs=1e-4)
    assert matcher.score([], []).probability.shape == (0,)
    assert matcher.score_all([], patches[0]).probability.shape == (0, 12)
    trained_on = fathomer.info("bundled")["training"]["training_classes"].split(", ")
    assert not {"valve", "shampoo-bottle", "standing-bottle"} & set(trained_on)


@pytest.mark.parametrize("name", BASELINES)
def test_baselines_prefer_a_patch_to_another(name, patches):
    matcher = fathomer.load_matcher(name)
    same, other = matcher.score(patches[0], patches[0]), matcher.score(patches[0], patches[0][::-1, ::-1].copy())
    assert same.raw.mean() > other.raw.mean() + 0.3 and same.probability.mean() > other.probability.mean()


def test_band_pass_is_the_correlation_of_a_difference_of_gaussians(patches):
    a, b = patches[:, 0].astype(np.float32)
    bands = [(cv2.GaussianBlur(one, (0, 0), 3) - cv2.GaussianBlur(one, (0, 0), 12)).ravel() for one in (a, b)]
    raw = fathomer.load_matcher("band-pass").score(*patches[:, :1]).raw
    assert raw[0] == pytest.approx(np.corrcoef(bands)[0, 1], abs=1e-4)


@pytest.mark.parametrize("models", [["bundled"], ["band-pass"], ["bundled", "orb"]])
def test_all_pairs_in_blocks_equal_each_pair_alone(models, patches, monkeypatch):
    monkeypatch.setattr(matcher_module, "_BLOCK", 3)
    matcher, a, b = fathomer.load_matcher(models), patches[0, :4], patches[1, :7]
    grid, alone = matcher.score_all(a, b), matcher.score(a.repeat(7, axis=0), np.tile(b, (4, 1, 1)))
    np.testing.assert_allclose([grid.probability.ravel(), grid.std.ravel()], [alone.probability, alone.std], atol=1e-4)
    assert (grid.raw is None) == (len(models) > 1)


def test_all_pairs_need_little_more_memory_than_their_result(patches):
    matcher, many = fathomer.load_matcher(), np.tile(patches[0], (250, 1, 1))
    tracemalloc.start()
    scores = matcher.score_all(many)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * 3 * scores.probability.nbytes


def test_too_many_pairs_are_refused_before_any_work(patches):
    with pytest.raises(InputError, match=r"30,000 x 30,000 patches.*limit"):
        fathomer.load_matcher().score_all(np.broadcast_to(patches[0, 0], (30_000, 96, 96)))
