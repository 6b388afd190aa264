"""The navigation's pose for each frame, and what counts as contradicting it."""

from dataclasses import dataclass

import numpy as np

from fathomer.core.arrays import Array
from fathomer.sonar.mapping.links import Link
from fathomer.sonar.mapping.poses import HEADING, LOG_SCALE, POSITION, between, position_of, wrapped

MOST_SIGMAS = 3.5
"""No frame is placed further from its fix than this many standard errors."""


@dataclass(frozen=True)
class Fixes:
    """Where the navigation puts the sonar."""

    poses: Array  # frames x 4, with NaN for a position or heading that is not known
    sigma_m: float
    sigma_rad: float

    @property
    def complete(self) -> Array:
        """Which frames have both a position and a heading."""
        return np.isfinite(self.poses.sum(axis=1))

    def weights(self, frames: Array) -> Array:
        """The weights of these frames' fixes in a pose graph."""
        weights = np.zeros((len(frames), 4))
        weights[:, :LOG_SCALE] = 1 / self.sigma_m, 1 / self.sigma_m, 1 / self.sigma_rad
        return np.where(np.isfinite(self.poses[frames]), weights, 0)

    def strayed(self, poses: Array) -> Array:
        """Frames x 4: which parts of these poses are too far from their fix."""
        distances = np.abs(position_of(poses) - position_of(self.poses))
        turns = np.abs(wrapped(poses[:, HEADING] - self.poses[:, HEADING]))
        strayed = np.zeros(poses.shape, bool)
        strayed[distances > MOST_SIGMAS * self.sigma_m, POSITION] = True
        strayed[turns > MOST_SIGMAS * self.sigma_rad, HEADING] = True
        return strayed

    def misfits(self, starts: Array, ends: Array, motions: Array) -> Array:
        """How far motions are from those between the fixes, in the navigation's standard errors. NaN without fixes."""
        expected = between(self.poses[starts], self.poses[ends])
        offset = position_of(expected)
        # In these axes the real part is along the step. The imaginary part, across it, also feels the heading's error.
        gap = (position_of(motions) - offset) * np.exp(-1j * np.angle(offset))
        along = gap.real**2 / (2 * self.sigma_m**2)
        across = gap.imag**2 / (2 * self.sigma_m**2 + np.abs(offset * self.sigma_rad) ** 2)
        turn = wrapped(motions[..., HEADING] - expected[..., HEADING]) ** 2 / (2 * self.sigma_rad**2)
        return np.sqrt(along + across + turn)

    def contradict(self, link: Link) -> bool:
        """Whether the fixes at a link's two ends rule it out."""
        return bool(self.misfits(np.array(link.start), np.array(link.end), link.motion) > MOST_SIGMAS)
