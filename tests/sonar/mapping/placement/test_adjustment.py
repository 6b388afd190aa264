"""The pose graph, and how it treats navigation, on made-up tracks."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import least_squares

from fathomer.sonar.mapping.placement.adjustment import adjust
from fathomer.sonar.mapping.pose_graph import PoseGraph
from fathomer.sonar.mapping.poses import HEADING, LOG_SCALE, compose, make_poses, position_of, wrapped
from tests.sonar.mapping.graphs import SIGMAS, circle, link, odometry, survey_of


def distances(poses, truth):
    return np.abs(position_of(poses) - position_of(truth))


def turns_deg(poses, truth):
    return np.degrees(np.abs(wrapped(poses[:, HEADING] - truth[:, HEADING])))


def test_the_solution_is_the_one_that_a_general_solver_finds():
    truth = circle(8, radius_m=4)
    truth[4:, LOG_SCALE] = 0.3
    links = [*odometry(truth), link(truth, 0, 7, error=SIGMAS), link(truth, 5, 2, error=-SIGMAS)]
    graph = PoseGraph(links)
    expected = least_squares(
        lambda free: graph._link_errors(np.r_[np.zeros(4), free].reshape(-1, 4)).ravel(),
        truth[1:].ravel(),
        x_scale="jac",
    )
    poses = adjust(survey_of(8, scale_known=False), links).poses
    assert distances(poses[1:], expected.x.reshape(-1, 4)).max() < 2e-3


def test_a_loop_closure_takes_out_drift():
    truth = circle(100)
    links = odometry(truth, bias=(0, 0, 0.001, 0))
    drifted = adjust(survey_of(100), links)
    closed = adjust(survey_of(100), [*links, link(truth, 0, 99, is_loop_closure=True)])
    assert distances(drifted.poses, truth).max() > 1.2
    assert distances(closed.poses, truth).max() < 0.4
    assert len(closed.links) == 100


def test_each_link_counts_by_its_covariance_along_each_axis():
    truth = make_poses(np.array([0, 1j]), 0.0)
    sure_of_starboard = link(truth, 0, 1, error=(0, 0.1, 0, 0), sigmas=(0.01, 0.1, 0.01, 1e-4))
    sure_of_forward = link(truth, 0, 1, error=(0.1, 0, 0, 0), sigmas=(0.1, 0.01, 0.01, 1e-4))
    poses = adjust(survey_of(2), [sure_of_starboard, sure_of_forward]).poses
    assert poses[1, :2] == pytest.approx((0.001, 1.001), abs=2e-4)


def test_a_false_loop_closure_is_dropped_and_a_true_one_kept():
    truth = circle(100)
    false = link(truth, 10, 60, error=(6, -4, 0.3, 0), is_loop_closure=True)
    placement = adjust(survey_of(100), [*odometry(truth), link(truth, 0, 99, is_loop_closure=True), false])
    assert [(one.start, one.end) for one in placement.links if one.is_loop_closure] == [(0, 99)]
    assert distances(placement.poses, truth).max() < 0.4


def test_frames_of_unknown_range_take_their_scale_from_those_of_known_range():
    truth = circle(20, share=0.1)
    truth[:10, LOG_SCALE] = np.log(2)
    placement = adjust(survey_of(20, scale_known=np.arange(20) >= 10), odometry(truth))
    assert np.exp(placement.poses[:, LOG_SCALE]) == pytest.approx([2] * 10 + [1] * 10, rel=0.01)
    assert distances(placement.poses, truth).max() < 0.4


def test_a_stated_range_that_the_links_contradict_gives_way_to_the_first():
    truth = circle(9, share=0.1)
    truth[4:, LOG_SCALE] = np.log(0.5)
    placement = adjust(survey_of(9, scale_known=np.arange(9) != 4), odometry(truth))
    assert np.flatnonzero(placement.misstated).tolist() == [5, 6, 7, 8]
    assert np.exp(placement.poses[:, LOG_SCALE]) == pytest.approx([1] * 4 + [0.5] * 5, rel=0.01)
    assert distances(placement.poses, truth).max() < 0.2


def test_unlinked_frames_are_separate_segments_that_start_at_zero():
    truth = circle(6, share=0.1)
    placement = adjust(survey_of(6), [link(truth, 0, 1), link(truth, 1, 3), link(truth, 4, 5)])
    assert placement.segments.tolist() == [0, 0, 1, 0, 2, 2]
    assert np.abs(placement.poses[[0, 2, 4]]).max() < 1e-9


def test_links_that_say_no_motion_are_dropped_and_navigation_stands():
    truth = circle(12)
    still = [replace(link(truth, frame, frame + 1), motion=np.zeros(4)) for frame in range(11)]
    placement = adjust(survey_of(12, fixes=truth), still)
    assert placement.links == [] and placement.navigated.all() and not placement.segments.any()
    assert distances(placement.poses, truth).max() < 1e-9


@pytest.mark.parametrize("bias", [(0, -0.4, 0, 0), (0, 0, 0.03, 0), (0.3, 0.3, -0.02, 0)])
def test_many_small_confident_errors_cannot_pull_a_frame_from_its_fix(bias):
    truth = circle(300)
    links = [link(truth, frame, frame + 1, bias, sigmas=SIGMAS / 20) for frame in range(299)]
    placement = adjust(survey_of(300, fixes=truth), links)
    assert len(placement.links) < 30
    assert distances(placement.poses, truth).max() < 1 and turns_deg(placement.poses, truth).max() < 4


def test_a_slow_confident_drift_stays_within_the_bound():
    truth = circle(300, radius_m=40)
    links = [link(truth, frame, frame + 1, (0, 0.05, 0.002, 0), sigmas=SIGMAS / 50) for frame in range(299)]
    poses = adjust(survey_of(300, fixes=truth), links).poses
    assert distances(poses, truth).max() <= 1.75 and turns_deg(poses, truth).max() <= 5.25


def test_links_smooth_noisy_fixes_and_bridge_their_gaps():
    truth = compose(make_poses(512_000 + 6_400_000j, 2.0), circle(200))
    fixes = truth + np.random.default_rng(1).normal(0, (0.3, 0.3, 0.015, 0), (200, 4))
    fixes[80:120] = np.nan
    placement = adjust(survey_of(200, fixes=fixes), odometry(truth))
    assert placement.navigated.all() and len(placement.links) == 199
    assert distances(placement.poses, truth).max() < 0.3


def test_positions_alone_orient_a_long_track_but_not_a_short_one():
    truth = compose(make_poses(100 + 50j, 2.5), circle(50, share=0.3))
    fixes = truth * (1, 1, np.nan, 1)
    placement = adjust(survey_of(50, fixes=fixes), odometry(truth))
    assert placement.navigated.all() and turns_deg(placement.poses, truth).max() < 1.5
    assert not adjust(survey_of(3, fixes=fixes[:3]), odometry(truth[:3])).navigated.any()
