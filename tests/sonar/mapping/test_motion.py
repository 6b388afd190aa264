import numpy as np
import pytest

from fathomer.sonar.mapping.motion import Motion, Prior
from fathomer.sonar.mapping.rigid import moved, ransac, rigid


def test_a_clockwise_turn_takes_what_is_ahead_to_starboard():
    assert moved(Motion(1, 2, 90, scale=2).matrix, np.array([3, 0])) == pytest.approx([1, 8])


def test_motions_compose_and_invert():
    motion = Motion(3, -1, 140, 0.5)
    assert motion.then(motion.inverse()) == pytest.approx(Motion(), abs=1e-9)
    assert Motion.from_matrix(motion.matrix) == pytest.approx(motion)


def test_a_scale_of_one_stays_exact():
    pose = Motion()
    for _ in range(500):
        pose = pose.then(Motion(0.3, 0.1, 1.7))
    assert pose.scale == 1


def test_a_prior_measures_turns_the_short_way_round():
    prior = Prior(Motion(5, 0, 175), reach=1, turn_deg=10)
    assert prior.allows(Motion(5.5, 0.5, -178))
    assert not prior.allows(Motion(5, 0, 160))
    assert not prior.allows(Motion(7, 0, 175))


def test_ransac_keeps_exactly_the_matches_of_one_motion():
    a, b = np.random.default_rng(0).uniform(0, 500, (2, 100, 2))
    b[:30] = moved(rigid(2.0, 40, -7), a[:30])
    assert np.flatnonzero(ransac(a, b, tolerance_px=1)).tolist() == list(range(30))
