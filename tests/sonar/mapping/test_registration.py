"""Search, registration and mosaics, on the simulated seabed."""

import itertools

import cv2
import numpy as np
import pytest

from fathomer.sonar import register
from fathomer.sonar.data.simulation import Seabed, SonarPose
from fathomer.sonar.mapping.rigid import moved, turn_about


@pytest.fixture(scope="module")
def seabed():
    return Seabed(2)


def world(pose, starboard, ahead):
    return complex(pose.x_m, pose.y_m) + complex(starboard, ahead) * np.exp(-1j * pose.heading_rad)


@pytest.mark.parametrize("turn_deg", [0, 12, 100])
def test_register_recovers_a_known_motion_under_new_speckle(seabed, turn_deg, tmp_path):
    rng = np.random.default_rng(0)
    a, b = (seabed.fan(SonarPose(1, 2, 0.5), rng).image for _ in range(2))
    motion = turn_about(np.radians(turn_deg), np.array([290, 200]))
    motion[:2, 2] += 14.3, -9.6
    result = register(a, cv2.warpAffine(b, motion[:2], b.shape[::-1]), tmp_path)
    points = np.array([(200.0, 100), (380, 300)])
    assert result.ok and np.abs(moved(result.matrix, points) - moved(motion, points)).max() < 0.5
    assert (tmp_path / "registration.png").exists()


@pytest.mark.parametrize("relief", [0, 1])
def test_steps_are_as_long_as_they_were_with_or_without_shadows(relief):
    bed, rng = Seabed(2), np.random.default_rng(0)
    bed.height *= relief
    fans = [bed.fan(SonarPose(0, 0.6 * step - 4, 0), rng) for step in range(13)]
    apex = np.array(fans[0].apex_px)
    steps = [moved(register(a, b).matrix, apex)[1] - apex[1] for a, b in itertools.pairwise(fans)]
    assert np.mean(steps) * fans[0].unit_per_px == pytest.approx(0.6, rel=0.005 - 0.0015 * relief)


def test_unrelated_and_featureless_frames_do_not_register(seabed):
    rng = np.random.default_rng(0)
    a, b = seabed.fan(SonarPose(0, 0, 0), rng).image, Seabed(3).fan(SonarPose(0, 0, 0), rng).image
    speckle = [(rng.rayleigh(50, a.shape).clip(1, 255) * (a > 0)).astype(np.uint8) for _ in range(2)]
    for pair in ((a, b), speckle, (np.sign(a) * 80,) * 2, (a * 0, a), (a[:9, :9], a)):
        result = register(*pair)
        assert not result.ok and result.matrix is None
