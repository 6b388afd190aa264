"""Following the sonar through a recording, so that a place in one frame can be found in the next."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from fathomer.core.arrays import Array
from fathomer.sonar.mapping.odometry import Odometry
from fathomer.sonar.mapping.placement.tracking import as_pose, measured_link
from fathomer.sonar.mapping.pose_graph import Link
from fathomer.sonar.mapping.poses import make_poses
from fathomer.sonar.mapping.sequence import FrameRecord
from fathomer.sonar.recordings.fan import Fan

# A failed registration takes longer than a search, and a folder of unrelated frames has nothing else. So after
# each failure in a row the odometry rests for this many frames. One bad frame costs no rest.
_RESTS = (0, 8, 32, 64)
_JOINS_OF_A_SEQUENCE = 2  # until so many frames have joined, the odometry's slow searches are left out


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


class Follower:
    """Runs `Odometry` on frames as they pass, where they form a sequence, and records their `course`."""

    def __init__(self) -> None:
        self.course = Course()
        self._odometry: Odometry | None = None
        self._odometry_start = 0  # the frame that it was given first
        self._segment_starts: dict[int, int] = {}  # by the odometry's own number
        self._joins = self._failures = self._frames_to_rest = 0

    def passing(self, frames: Iterable[tuple[FrameRecord, Fan]]) -> Iterator[tuple[FrameRecord, Fan]]:
        """The same frames, each once it has its pose."""
        for record, fan in frames:
            segment, pose = self._locate(fan, frame=len(self.course.records))
            self.course.records.append(record)
            self.course.segments.append(segment)
            self.course.poses.append(pose)
            yield record, fan

    def _locate(self, fan: Fan, frame: int) -> tuple[int, Array]:
        if self._frames_to_rest:
            self._frames_to_rest -= 1
            return frame, make_poses(0j, 0.0)
        if self._odometry is None:
            self._odometry, self._odometry_start, self._segment_starts = Odometry(quick=True), frame, {}
        step, start = self._odometry.update(fan), self._odometry_start
        for link in step.links:
            self.course.links.append(measured_link(start + link.start, start + link.end, link.motion, link.covariance))
        segment = self._segment_starts.setdefault(step.segment, frame)
        if step.ok:
            self._joins, self._failures = self._joins + 1, 0
            self._odometry.quick = self._joins < _JOINS_OF_A_SEQUENCE
        elif step.index > 0:
            self._rest()
        return segment, as_pose(step.pose)

    def _rest(self) -> None:
        self._frames_to_rest = _RESTS[min(self._failures, len(_RESTS) - 1)]
        self._failures += 1
        if self._frames_to_rest:
            self._odometry, self._joins = None, 0
