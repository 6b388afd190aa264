"""Following a sequence with `Odometry`, and keeping what the map needs of it."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from fathomer.core.arrays import Array
from fathomer.sonar.mapping.links import Link
from fathomer.sonar.mapping.motion import Motion, Prior
from fathomer.sonar.mapping.odometry import Odometry
from fathomer.sonar.mapping.poses import LOG_SCALE, make_poses
from fathomer.sonar.mapping.registration.pairwise import register_features
from fathomer.sonar.mapping.sequence import FrameRecord
from fathomer.sonar.mapping.spool import FanSpool
from fathomer.sonar.matching.matcher import Matcher
from fathomer.sonar.recordings.fan import Fan

_SAME_SCALE_SIGMA = 1e-4  # of the log scale between frames with one range setting, which is as good as exact
_NEW_SCALE_SIGMA = 0.01  # and where registration had to find it
_SCALE_DECIMALS = 3  # so that a scale that the solver left at one is exactly one
_CACHED_KEYS = 8  # key frames whose computed features are kept


class Track:
    """Frames, numbered as they arrived, and the links between them."""

    def __init__(self, matcher: Matcher | None, keys: FanSpool) -> None:
        self.keys = keys  # the key frames, in order
        self.records: list[FrameRecord] = []
        self.links: list[Link] = []
        self._odometry = Odometry(matcher)
        self._features = lru_cache(maxsize=_CACHED_KEYS)(lambda key: self._odometry.describe(keys[key]))

    def follow(self, frames: Iterable[tuple[FrameRecord, Fan]]) -> None:
        """Link each frame to those just before it. The last one counts as a key frame, since a loop may end there."""
        last = None
        for record, fan in frames:
            step = self._odometry.update(fan)
            self.records.append(record)
            self.links += [measured_link(link.start, link.end, link.motion, link.covariance) for link in step.links]
            if step.is_key:
                self.keys[step.index] = fan
            last = fan
        if last is not None:
            self.keys[len(self.records) - 1] = last

    def loop_closure(self, start: int, end: int, prior: Prior | None) -> Link | None:
        """The link between two key frames, if they register."""
        result = register_features(self._features(start), self._features(end), prior)
        if result.motion is None or result.covariance is None:
            return None
        return replace(measured_link(start, end, result.motion, result.covariance), is_loop_closure=True)


def measured_link(start: int, end: int, motion: Motion, covariance: Array) -> Link:
    """A registered motion and its covariance, in the order and the units of the pose graph."""
    # From forward, starboard and degrees to starboard, forward, radians and log scale.
    reorder = np.array([[0, 1, 0], [1, 0, 0], [0, 0, np.radians(1)], [0, 0, 0]])
    full = reorder @ covariance @ reorder.T
    full[LOG_SCALE, LOG_SCALE] = (_SAME_SCALE_SIGMA if motion.scale == 1 else _NEW_SCALE_SIGMA) ** 2
    return Link(start, end, as_pose(motion), full)


def as_pose(motion: Motion) -> Array:
    """A registered motion, as the pose graph takes it."""
    return make_poses(complex(motion.starboard, motion.forward), np.radians(motion.turn_deg), np.log(motion.scale))


def as_motion(pose: Array) -> Motion:
    """A motion of the pose graph, as registration takes it."""
    starboard, forward, turn_rad, log_scale = pose.tolist()
    return Motion(forward, starboard, float(np.degrees(turn_rad)), round(float(np.exp(log_scale)), _SCALE_DECIMALS))
