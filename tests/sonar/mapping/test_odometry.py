import gc
import weakref

import numpy as np
import pytest

from fathomer.sonar import Motion, Odometry, open_recording
from fathomer.sonar.data.simulation.recordings import loop_poses
from fathomer.sonar.data.simulation.sensor import GEOMETRY, SimulatedSonar
from tests.sonar.mapping.simulated import FLAWED, fans, gap, pings, true_motion

POSES = loop_poses(80)[:10]


def followed(frames, **options):
    odometry = Odometry(**options)
    return [odometry.update(frame) for frame in frames]


def test_arrays_give_poses_in_metres_with_their_times():
    odometry = Odometry(**GEOMETRY.given())
    steps = [odometry.update(ping, time_s=n / 10) for n, ping in enumerate(pings(POSES))]
    assert [step.ok for step in steps] == [False] + [True] * 9
    assert steps[0].pose == Motion() and steps[0].covariance is None
    assert steps[-1].time_s == 0.9
    assert gap(fans(POSES[:1])[0], steps[-1].pose, true_motion(POSES[0], POSES[-1])) < 0.04
    assert steps[-1].motion == pytest.approx(true_motion(*POSES[-2:]), abs=0.1)
    assert np.linalg.eigvalsh(steps[-1].covariance).min() > 0
    assert any(link.end - link.start > 1 for step in steps for link in step.links)


def test_a_bad_ping_starts_a_segment_and_the_next_returns_to_the_track():
    frames = pings(POSES[:5])
    frames[2] = np.random.default_rng(0).integers(1, 255, frames[2].shape, np.uint8)
    steps = followed(frames, **GEOMETRY.given())
    assert [step.segment for step in steps] == [0, 0, 1, 0, 0]
    assert steps[3].links[0].start == 1
    assert steps[4].pose == pytest.approx(true_motion(POSES[0], POSES[4]), abs=0.1)


def test_an_unstated_change_of_range_is_found_and_the_track_goes_on():
    frames = [fan.image for fan in fans(POSES[:2]) + fans(POSES[2:4], SimulatedSonar(far_m=10))]
    frames[2:] = [image.repeat(2, axis=0).repeat(2, axis=1) for image in frames[2:]]
    steps = followed(frames)
    assert [step.motion.scale for step in steps[1:]] == [1, pytest.approx(0.5, rel=0.01), 1]
    assert steps[-1].pose.forward * GEOMETRY.metres_per_px == pytest.approx(
        true_motion(POSES[0], POSES[3]).forward, abs=0.1
    )


def test_a_sonar_that_has_learned_its_pattern_still_sees_that_it_hovers():
    frames = fans(POSES[:7] + POSES[6:7] * 12, FLAWED)
    odometry = Odometry()
    steps = [odometry.update(fan) for fan in frames]
    assert all(step.ok for step in steps[1:])
    assert max(gap(frames[0], step.pose, steps[6].pose) for step in steps[7:]) < 0.015

    # Ringing, which no single frame gives away, has been learned.
    def ringing(features):
        detail = features.detail(2 * features.unit_per_px)
        return detail.power[-45:].sum() / detail.inside[-45:].sum()

    assert ringing(odometry.describe(frames[0])) < 0.8 * ringing(Odometry().describe(frames[0]))


def test_old_pings_are_let_go():
    odometry = Odometry()
    kept = [weakref.ref(odometry.update(fan).features) for fan in fans(loop_poses(80)[:16])]
    gc.collect()
    assert all(reference() is None for reference in kept[:8])


@pytest.mark.slow
def test_a_real_run_is_followed_through_its_changes_of_range(real):
    steps = followed(open_recording(real / "sonar/oculus-seabed/images", fov_deg=130))
    assert all(step.ok for step in steps[1:15] + steps[28:])
    scales = {step.index: step.motion.scale for step in steps[1:15] + steps[28:] if step.motion.scale != 1}
    assert scales == pytest.approx({7: 0.5, 37: 2, 38: 0.5, 41: 2, 60: 2}, rel=0.02)
