"""Following a sequence with `Odometry`, and keeping what the map needs of it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from fathomer.core.arrays import Array
from fathomer.sonar.mapping.features import FrameFeatures
from fathomer.sonar.mapping.motion import Motion
from fathomer.sonar.mapping.odometry import Odometry
from fathomer.sonar.mapping.pose_graph import Link
from fathomer.sonar.mapping.poses import LOG_SCALE, make_poses
from fathomer.sonar.mapping.sequence import FrameRecord
from fathomer.sonar.mapping.spool import Spool
from fathomer.sonar.matching.matcher import Matcher
from fathomer.sonar.recordings.fan import Fan

_SAME_SCALE_SIGMA = 1e-4  # of the log scale between frames with one range setting, which is as good as exact
_NEW_SCALE_SIGMA = 0.01  # and where registration had to find it


@dataclass
class Track:
    """Frames, numbered as they arrived, and the links between them."""

    keys: Spool[FrameFeatures]  # the key frames, for loop closures
    records: list[FrameRecord] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)


def follow(frames: Iterable[tuple[FrameRecord, Fan]], matcher: Matcher | None, keys: Spool[FrameFeatures]) -> Track:
    """Link each frame to those just before it. The key frames, and the last frame, go into `keys`."""
    track, odometry = Track(keys), Odometry(matcher)
    for record, fan in frames:
        step = odometry.update(fan)
        track.records.append(record)
        track.links += [measured_link(link.start, link.end, link.motion, link.covariance) for link in step.links]
        if step.is_key:
            track.keys[step.index] = step.features.compact()
    if track.records:
        track.keys[step.index] = step.features.compact()
    return track


def measured_link(start: int, end: int, motion: Motion, covariance: Array, is_loop_closure: bool = False) -> Link:
    """A registered motion and its covariance, in the order and the units of the pose graph."""
    reorder = np.array([[0, 1, 0], [1, 0, 0], [0, 0, np.radians(1)], [0, 0, 0]])
    full = reorder @ covariance @ reorder.T
    full[LOG_SCALE, LOG_SCALE] = (_SAME_SCALE_SIGMA if motion.scale == 1 else _NEW_SCALE_SIGMA) ** 2
    pose = make_poses(complex(motion.starboard, motion.forward), np.radians(motion.turn_deg), np.log(motion.scale))
    return Link(start, end, pose, full, is_loop_closure)


def as_motion(pose: Array) -> Motion:
    """A motion of the pose graph, as registration takes it."""
    starboard, forward, turn_rad, log_scale = pose.tolist()
    return Motion(forward, starboard, float(np.degrees(turn_rad)), float(np.exp(log_scale)))
