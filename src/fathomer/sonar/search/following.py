"""Following the sonar through a recording, so that a place in one frame can be found in the next."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from fathomer.core.arrays import Array
from fathomer.sonar.mapping.links import Link
from fathomer.sonar.mapping.odometry import Odometry
from fathomer.sonar.mapping.placement.tracking import as_pose, measured_link
from fathomer.sonar.mapping.poses import between, compose, displacement, make_poses
from fathomer.sonar.mapping.sequence import FrameRecord
from fathomer.sonar.recordings.fan import Fan

# A failed registration takes longer than a search, and a folder of unrelated frames has nothing else. So after
# each failure in a row the odometry rests for this many frames. One bad frame costs no rest.
_RESTS = (0, 8, 32, 64)
_JOINS_OF_A_SEQUENCE = 2  # until so many frames have joined, the odometry's slow searches are left out

# One that succeeds is slow too. So while the sonar moves steadily, only every few frames are registered, and the poses
# between them are interpolated. Lengths are shares of the sonar's range.
_LONGEST_STRIDE = 4  # frames
_LONGEST_STEP = 0.13  # which the odometry's quickest search still reaches
_STEADY_ACCELERATION = 0.006  # in a frame, squared. The longest stride's middle is then off by twice this at most.


@dataclass
class Course:
    """Where the sonar was for each frame that was searched. Poses compare only within a segment."""

    records: list[FrameRecord] = field(default_factory=list)
    segments: list[int] = field(default_factory=list)  # each is known by its first frame
    poses: list[Array] = field(default_factory=list)  # as in `mapping/poses.py`
    links: list[Link] = field(default_factory=list)

    def first(self, count: int) -> "Course":
        """Of the first frames only."""
        links = [link for link in self.links if link.end < count]
        return Course(self.records[:count], self.segments[:count], self.poses[:count], links)


class _Pace:
    """How many frames may pass from one registration to the next."""

    def __init__(self) -> None:
        self.stride = 1
        self._speed: Array | None = None  # the latest motion in one frame
        self._steady_steps = 0  # in a row

    def note(self, motion: Array, frames: int, reach: float) -> None:
        """Take in the motion over the last so many frames."""
        speed, earlier = motion / frames, self._speed
        is_steady = earlier is not None and displacement(earlier, speed, reach) < frames * _STEADY_ACCELERATION * reach
        self._speed, self._steady_steps = speed, self._steady_steps + 1 if is_steady else 0
        step = max(float(displacement(np.zeros(4), speed, reach)) / reach, _LONGEST_STEP / _LONGEST_STRIDE)
        self.stride = max(min(self._steady_steps, int(_LONGEST_STEP / step)), 1)


class Follower:
    """Runs `Odometry` on frames as they pass, where they form a sequence, and records their `course`."""

    def __init__(self) -> None:
        self.course = Course()
        self._odometry, self._pace = Odometry(quick=True), _Pace()
        self._registered: list[int] = []  # the frames that this odometry was given
        self._joins = self._failures = self._frames_to_rest = 0

    def passing(self, frames: Iterable[tuple[FrameRecord, Fan]]) -> Iterator[tuple[FrameRecord, Fan]]:
        """The same frames. Each is a segment of its own until its pose is known, which may be a few frames later."""
        skipped: tuple[int, Fan] | None = None
        for frame, (record, fan) in enumerate(frames):
            if skipped and skipped[1].shape != fan.shape:  # the range has changed
                self._register(*skipped)
                self._pace = _Pace()
            skipped = None
            self.course.records.append(record)
            self.course.segments.append(frame)
            self.course.poses.append(make_poses(0j, 0.0))
            if self._frames_to_rest:
                self._frames_to_rest -= 1
            elif self._registered and frame - self._registered[-1] < self._pace.stride:
                skipped = frame, fan
            else:
                self._register(frame, fan)
            yield record, fan
        if skipped:
            self._register(*skipped)

    def _register(self, frame: int, fan: Fan) -> None:
        step, course = self._odometry.update(fan), self.course
        self._registered.append(frame)
        if not step.ok:
            if step.index > 0:
                self._rest()
            return
        for link in step.links:
            course.links.append(measured_link(self._registered[link.start], frame, link.motion, link.covariance))
        joined = self._registered[step.links[0].start]
        course.segments[frame], course.poses[frame] = course.segments[joined], as_pose(step.pose)
        self._joins, self._failures = self._joins + 1, 0
        self._odometry.quick = self._joins < _JOINS_OF_A_SEQUENCE
        if step.links[0].motion.scale == 1:
            self._interpolate(joined, frame)
        else:
            self._pace = _Pace()  # and the frames between stay alone, since it is not known where the range changed

    def _interpolate(self, start: int, end: int) -> None:
        course = self.course
        motion = between(course.poses[start], course.poses[end])
        self._pace.note(motion, end - start, course.records[end].reach)
        for frame in range(self._registered[-2] + 1, end):  # those that were just skipped
            course.segments[frame] = course.segments[start]
            course.poses[frame] = compose(course.poses[start], motion * (frame - start) / (end - start))

    def _rest(self) -> None:
        self._frames_to_rest = _RESTS[min(self._failures, len(_RESTS) - 1)]
        self._failures += 1
        self._pace = _Pace()
        if self._frames_to_rest:
            self._odometry, self._registered, self._joins = Odometry(quick=True), [], 0
