"""Simulated frames and their true motions, for the tests of registration."""

from functools import cache

import numpy as np

from fathomer.sonar import Motion
from fathomer.sonar.data.simulation.recordings import Seabed
from fathomer.sonar.data.simulation.sensor import SimulatedSonar
from fathomer.sonar.mapping.registration.features import FrameFeatures
from fathomer.sonar.mapping.rigid import moved

FLAWLESS, FLAWED = SimulatedSonar(), SimulatedSonar(artefacts=True, grid=True)

seabed = cache(Seabed)


def fans(poses, sonar=FLAWLESS, scene="objects", seed=2):
    rng = np.random.default_rng(seed)
    return [seabed(seed, scene).fan(pose, rng, sonar) for pose in poses]


def pings(poses, sonar=FLAWLESS):
    rng = np.random.default_rng(2)
    return [seabed(2, "objects").ping(pose, rng, sonar) for pose in poses]


def true_motion(a, b):
    offset = complex(b.y_m - a.y_m, b.x_m - a.x_m) * np.exp(-1j * a.heading_rad)
    return Motion(offset.real, offset.imag, np.degrees(b.heading_rad - a.heading_rad))


def gap(fan, one, other):
    """The mean distance between the places that two motions give to a fan's pixels."""
    points = FrameFeatures(fan).outline
    return np.linalg.norm(moved(one.matrix, points) - moved(other.matrix, points), axis=1).mean()
