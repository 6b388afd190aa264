"""Made-up tracks and links, for the tests of the pose graph and of navigation."""

import numpy as np

from fathomer.sonar.mapping.links import Link
from fathomer.sonar.mapping.navigation.fixes import Fixes
from fathomer.sonar.mapping.placement.adjustment import Survey
from fathomer.sonar.mapping.poses import between, make_poses

SIGMAS = np.array([0.02, 0.02, 0.002, 1e-4])
REACH_M = 15.0


def circle(frames, radius_m=20.0, share=1.0):
    """A clockwise turn that starts at zero, facing north."""
    angles = np.linspace(0, 2 * np.pi * share, frames)
    return make_poses(radius_m * (1 - np.exp(-1j * angles)), angles)


def link(truth, start, end, error=0.0, sigmas=SIGMAS, is_loop_closure=False):
    return Link(start, end, between(truth[start], truth[end]) + error, np.diag(np.square(sigmas)), is_loop_closure)


def odometry(truth, bias=0.0):
    errors = np.random.default_rng(0).normal(bias, SIGMAS, (len(truth), 4))
    return [link(truth, frame, frame + 1, errors[frame]) for frame in range(len(truth) - 1)]


def fixes_at(poses):
    return Fixes(poses, 0.5, np.radians(1.5))


def survey_of(frames, fixes=None, scale_known=True):
    known = np.broadcast_to(scale_known, frames)
    return Survey(np.full(frames, REACH_M), known, None if fixes is None else fixes_at(fixes))
