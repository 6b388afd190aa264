"""When a motion is believed."""

from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
import pytest

from fathomer.sonar import FanMaker, Motion
from fathomer.sonar.data.simulation.recordings import SonarPose
from fathomer.sonar.data.simulation.sensor import GEOMETRY, SimulatedSonar, with_grid
from fathomer.sonar.mapping.motion import Prior
from fathomer.sonar.mapping.registration.features import FrameFeatures
from fathomer.sonar.mapping.registration.pairwise import register_features
from tests.sonar.mapping.simulated import FLAWED, fans, gap, pings, seabed, true_motion

NEARBY = Prior(reach=2, turn_deg=12)


def registered(a, b, prior=NEARBY):
    return register_features(FrameFeatures(a), FrameFeatures(b), prior)


def painted(paint, seed):
    """A fan of fresh speckle over whatever `paint` draws on plain bed."""
    [fan] = fans([SonarPose(0, 0, 0)])
    scene = np.full(fan.image.shape, 60, np.float32)
    paint(scene)
    speckle = np.random.default_rng(seed).gamma(16, 1 / 16, scene.shape)
    image = (cv2.GaussianBlur(scene, (0, 0), 1.5) * speckle).clip(1, 255).astype(np.uint8)
    return replace(fan, image=image * (fan.image > 0))


@pytest.mark.parametrize("scene", ["objects", "harbour"])
def test_a_hovering_sonar_is_still_whatever_its_artefacts(scene):
    a, b = fans([SonarPose(0, -8, 1.5)] * 2, FLAWED, scene)
    result = registered(a, b)
    assert result.ok and gap(a, result.motion, Motion()) < 0.02


@pytest.mark.parametrize("thickness_px", [None, 1, 3])
def test_what_is_fixed_to_the_sensor_does_not_join_unrelated_frames(thickness_px):
    frames = fans([SonarPose(0, -6, 3), SonarPose(-6, 0, 4.7)], SimulatedSonar(artefacts=True), "harbour")
    if thickness_px:
        frames = [with_grid(fan, thickness_px=thickness_px) for fan in frames]
    assert not registered(*frames).ok


def test_a_short_step_under_artefacts_is_not_drawn_towards_no_motion():
    poses = SonarPose(0, 0, 0), SonarPose(0.03, 0.06, 0.004)
    a, b = fans(poses, FLAWED)
    assert gap(a, registered(a, b).motion, true_motion(*poses)) < 0.015


def test_a_bare_wall_does_not_pin_the_motion_along_it():
    def wall(scene):
        cv2.line(scene, (0, 230), (560, 120), 220, 7)

    assert not registered(painted(wall, 0), painted(wall, 1)).ok


def test_an_endless_row_of_piles_fits_several_motions_so_none_is_believed():
    def pier(shift_px):
        def paint(scene):
            for y in range(shift_px, 450, 30):
                cv2.circle(scene, (265, y), 3, 250, -1)
                cv2.circle(scene, (300, y), 3, 250, -1)

        return paint

    result = registered(painted(pier(0), 0), painted(pier(12), 1))
    assert not result.ok and result.rival_evidence > 10


def test_only_motions_within_the_prior_are_found():
    poses = SonarPose(0, 0, 0), SonarPose(0, 3, 0)
    a, b = fans(poses)
    assert not registered(a, b, Prior(reach=1, turn_deg=5)).ok
    assert registered(a, b, Prior(Motion(forward=2.5), reach=1, turn_deg=5)).forward == pytest.approx(3, abs=0.03)


@pytest.mark.parametrize("relief", [0, 1])
def test_steps_are_as_long_as_they_were_with_or_without_shadows(relief, monkeypatch):
    bed = seabed(2, "objects")
    monkeypatch.setattr(bed, "height", relief * bed.height)
    frames = fans([SonarPose(0, 0.6 * step - 4, 0) for step in range(13)])
    steps = [registered(a, b).forward for a, b in pairwise(frames)]
    assert np.mean(steps) == pytest.approx(0.6, rel=0.005 - 0.002 * relief)


@pytest.mark.parametrize("altitude_m", [2.5, None])
def test_the_covariance_is_about_as_large_as_the_errors(altitude_m):
    poses = [SonarPose(0.05 * n**2 - 5, 0.3 * n, 1 + 0.04 * n) for n in range(13)]
    maker = FanMaker(**GEOMETRY.updated(altitude_m=altitude_m).given())
    features = [FrameFeatures(maker.fan(ping)) for ping in pings(poses)]
    squares = []
    for (a, b), ends in zip(pairwise(features), pairwise(poses), strict=True):
        result = register_features(a, b, NEARBY)
        error = np.subtract(result.motion, true_motion(*ends))[:3]
        squares.append(error @ np.linalg.solve(result.covariance, error))
    assert 0.5 < np.mean(squares) < 5  # of chi-squared with three degrees of freedom, it is 3
