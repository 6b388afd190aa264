"""Where one frame's sonar is in the axes of another."""

from typing import NamedTuple

import numpy as np

from fathomer.core.arrays import Array
from fathomer.sonar.mapping.rigid import angle_of, rigid


class Motion(NamedTuple):
    """The pose of a frame B in the axes and the unit of a frame A.

    >>> Motion(forward=2, turn_deg=90).then(Motion(forward=1)).starboard
    1.0
    """

    forward: float = 0.0
    starboard: float = 0.0
    turn_deg: float = 0.0  # clockwise, seen from above
    scale: float = 1.0  # the length of one unit of B in units of A; 1 if both are in metres

    @property
    def matrix(self) -> Array:
        """3 x 3, from (forward, starboard) points of B to those of A."""
        return rigid(np.radians(self.turn_deg), self.forward, self.starboard) @ np.diag([self.scale, self.scale, 1])

    @classmethod
    def from_matrix(cls, matrix: Array) -> "Motion":
        """The reverse of `matrix`."""
        # Rounding keeps a scale of 1 exact through any number of products.
        scale = round(float(np.hypot(matrix[0, 0], matrix[1, 0])), 12)
        return cls(float(matrix[0, 2]), float(matrix[1, 2]), float(np.degrees(angle_of(matrix))), scale)

    def then(self, other: "Motion") -> "Motion":
        """The pose in A of a frame whose pose in B is `other`."""
        return Motion.from_matrix(self.matrix @ other.matrix)

    def inverse(self) -> "Motion":
        """The pose of A in B."""
        return Motion.from_matrix(np.linalg.inv(self.matrix))


class Prior(NamedTuple):
    """What is known of a motion beforehand. Only motions within these limits are searched, or count as rivals."""

    motion: Motion = Motion()
    reach: float = np.inf  # how far B's sonar may be from there, in A's unit
    turn_deg: float = 180.0  # how far the turn may be from that
    scale_known: bool = True

    def allows(self, motion: Motion) -> bool:
        """Whether a motion's shift and turn are within the limits."""
        distance = np.hypot(motion.forward - self.motion.forward, motion.starboard - self.motion.starboard)
        return bool(distance <= self.reach and abs(self.motion.inverse().then(motion).turn_deg) <= self.turn_deg)
