import cv2
import numpy as np
import pytest

import fathomer
from fathomer.runtime.engine import torch_graph
from fathomer.sonar.data.simulation.recordings import Seabed, SonarPose
from fathomer.sonar.matching.baselines import BASELINES
from fathomer.sonar.matching.evidence import measure_evidence
from fathomer.sonar.networks.evidence import EvidenceNetwork
from fathomer.sonar.patches import cut

SHAPE = (16, 96, 96)


def smooth_noise(rng, across_px, down_px=None):
    noise = [cv2.GaussianBlur(one, (0, 0), across_px, sigmaY=down_px or across_px) for one in rng.normal(size=SHAPE)]
    return noise / np.std(noise)


WITHOUT_EVIDENCE = {
    "blank": lambda rng: np.linspace(0, 255, 16)[:, None, None] * np.ones(SHAPE),
    "saturated": lambda rng: rng.normal(300, 25, SHAPE),
    "uniform noise": lambda rng: rng.integers(0, 256, SHAPE),
    "faint speckle": lambda rng: rng.normal(60, 2, SHAPE),
    "speckle under falling gain": lambda rng: np.linspace(20, 150, 96)[:, None] * rng.rayleigh(0.8, SHAPE),
    "speckle cut by the rim": lambda rng: rng.rayleigh(60, SHAPE) * np.tri(96, k=20),
    "blocks": lambda rng: rng.integers(1, 256, (16, 12, 12)).repeat(8, axis=1).repeat(8, axis=2),
    "coarse blocks": lambda rng: rng.integers(1, 256, (16, 3, 3)).repeat(32, axis=1).repeat(32, axis=2),
    "streaks": lambda rng: 110 + 40 * smooth_noise(rng, 6, 0.7),
    "a grain of 2": lambda rng: 60 * np.hypot(smooth_noise(rng, 2), smooth_noise(rng, 2)),
    "a grain of 5": lambda rng: 110 + 40 * smooth_noise(rng, 5),
    "a grain of 12": lambda rng: 110 + 40 * smooth_noise(rng, 12),
}


def made_up(kind):
    return np.clip(WITHOUT_EVIDENCE[kind](np.random.default_rng(0)), 0, 255).astype(np.uint8)


@pytest.mark.parametrize("kind", WITHOUT_EVIDENCE)
def test_patches_without_evidence_match_neither_each_other_nor_an_object(kind, patches):
    matcher, empty = fathomer.load_matcher(), made_up(kind)
    assert matcher.score_all(empty[:8], empty[8:]).probability.max() < 0.2
    assert matcher.score_all(empty, patches[0]).probability.max() < 0.5


def test_that_holds_for_every_kind_of_member(pair_model):
    empty = np.concatenate([made_up("blank")[[0, 7, 15]], made_up("a grain of 12")[:6]])
    for model in [pair_model, *BASELINES]:
        assert fathomer.load_matcher(model).score(empty, np.roll(empty, 1, axis=0)).probability.max() < 0.2


def test_an_even_texture_matches_itself_under_new_speckle_and_a_shift_but_no_other():
    rng, matcher = np.random.default_rng(1), fathomer.load_matcher()
    texture = 80 * np.exp(0.3 * smooth_noise(rng, 4))
    first, second = (np.clip(texture * rng.gamma(16, 1 / 16, SHAPE), 1, 255).astype(np.uint8) for _ in range(2))
    scores = matcher.score_all(first, np.roll(second, (2, -3), axis=(1, 2))).probability
    assert scores.diagonal().min() > 0.9 and np.mean(scores[~np.eye(16, dtype=bool)] > 0.5) < 0.02


def test_two_views_of_one_piece_of_seabed_match_and_the_rim_is_no_evidence():
    seabed, rng, matcher = Seabed(5), np.random.default_rng(0), fathomer.load_matcher()
    places = [(x, y) for x in (210, 290, 370) for y in (80, 170, 260)]
    pings = [seabed.fan(SonarPose(2, 2, 1), rng).image for _ in range(2)]
    first, second = (np.array([cut(ping, *place) for place in places]) for ping in pings)
    elsewhere, inside = np.roll(second, -4, axis=0), np.tri(96, k=10, dtype=np.uint8)
    assert np.median(matcher.score(first, second).probability) > 0.8
    assert np.median(matcher.score(first, elsewhere).probability) < 0.5
    assert np.median(matcher.score(first * inside, elsewhere * inside).probability) < 0.5


def test_the_bundled_graph_is_the_bundled_weights(patches):
    exact = torch_graph(EvidenceNetwork.bundled(), "cpu")(patches[0])[0]
    np.testing.assert_allclose(measure_evidence(patches[0]), exact, atol=1e-3)
