"""Registering a sequence: each frame to its predecessors, and key frames to places seen before."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, pairwise
from typing import Any

import cv2
import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.concurrency import prefetched, threaded_map
from fathomer.core.progress import tracked
from fathomer.sonar.mapping.registration import (
    Described,
    Registration,
    place_member,
    refine,
    register_described,
    sonar_over_bed,
    working_image,
)
from fathomer.sonar.mapping.rigid import angle_of, moved, rigid, scaling
from fathomer.sonar.matching.matcher import Matcher
from fathomer.sonar.matching.members import DescriptorMember
from fathomer.sonar.patches import band_pass, blur, cut
from fathomer.sonar.recordings.geometry import Fan, FanShape
from fathomer.sonar.recordings.recording import Recording

_LOOK_BACK = 3  # frames, so that one bad frame does not break a sequence
_KEY_OVERLAP = 0.72  # below this, the key frame has been left behind
_NEIGHBOUR_TURNS_DEG = (0, 30, -30)
_LANDMARKS, _CANDIDATES = 3, 2
_DRIFT_SHARE = 0.1  # a revisit that contradicts the track by more than this share of the path is a look-alike


@dataclass(frozen=True)
class Node:
    """One frame. Lengths are working pixels, and a frame's own axes have the sonar at zero."""

    index: int
    shape: FanShape  # at full size
    sonar_px: Array  # in its working image
    anchors: Array  # 2 x 2 points that span the fan, in its own axes


@dataclass(frozen=True)
class Link:
    """A measured motion from one node's axes to another's."""

    start: int
    end: int
    motion: Array
    quality: float
    is_revisit: bool = False


@dataclass
class Track:
    """Nodes, the links between them, and a first guess of each pose within its segment."""

    nodes: list[Node] = field(default_factory=list)
    poses: list[Array] = field(default_factory=list)
    segments: list[int] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    keys: dict[int, tuple[Array, Array | None]] = field(default_factory=dict)  # what describes each key frame, by node

    def expected(self, start: int, end: int) -> Array:
        """The motion between two working images, by the poses so far."""
        between = np.linalg.inv(self.poses[end]) @ self.poses[start]
        return rigid(0, *self.nodes[end].sonar_px) @ between @ rigid(0, *-self.nodes[start].sonar_px)

    def link(self, start: int, end: int, result: Registration, is_revisit: bool = False) -> Link:
        """A registration of working images, as a link."""
        motion = rigid(0, *-self.nodes[end].sonar_px) @ result.motion @ rigid(0, *self.nodes[start].sonar_px)
        return Link(start, end, motion, result.quality, is_revisit)


def _working(index: int, fan: Fan, unit_per_px: float, member: DescriptorMember) -> tuple[Node, Described]:
    """A frame's node, and its image at the common scale, with all that can be computed ahead."""
    scale = fan.unit_per_px / unit_per_px
    image, sonar_px = working_image(fan, scale), moved(scaling(scale), np.array(fan.apex_px))
    frame = Described(image, member, sonar_over_bed(fan, scale))
    _ = frame.places, frame.detail
    return Node(index, fan.shape, sonar_px, _anchors(image, sonar_px)), frame


def _anchors(image: Array, sonar_px: Array) -> Array:
    rows, columns = np.nonzero(image[::8, ::8])
    points = 8.0 * np.c_[columns, rows] if len(rows) > 1 else np.array([[0.0, 0.0], [8.0, 8.0]])
    return points.mean(0) - sonar_px + np.array([[-1, 0], [1, 0]]) * np.linalg.norm(points.std(0))


def _with_step(pair: tuple[Any, Any]) -> tuple[Node, Described, Registration]:
    """The later of two `_working` frames, and how it lies on the earlier one, if there is one."""
    earlier, (node, frame) = pair
    return node, frame, register_described(frame, earlier[1], _NEIGHBOUR_TURNS_DEG) if earlier else Registration(False)


def follow(recording: Recording, matcher: Matcher, unit_per_px: float) -> Track:
    """Link each frame to the one before it and to the current key frame, whose longer reach limits drift."""
    track, member = Track(), place_member(matcher)
    recent: deque[tuple[int, Described]] = deque(maxlen=_LOOK_BACK)
    keys: dict[int, tuple[int, Described]] = {}  # by segment
    frames = prefetched(_working(index, fan, unit_per_px, member) for index, fan in recording.read(recording.indices))
    steps = threaded_map(_with_step, pairwise(chain([None], frames)))
    for node, (entry, frame, step) in enumerate(tracked(steps, "Registering", len(recording))):
        track.nodes.append(entry)
        attempts = (
            (earlier, step if earlier == node - 1 else register_described(frame, other, _NEIGHBOUR_TURNS_DEG))
            for earlier, other in reversed(recent)
        )
        earlier, result = next((attempt for attempt in attempts if attempt[1].ok), (node, None))
        segment = max(track.segments, default=-1) + 1 if result is None else track.segments[earlier]
        track.segments.append(segment)
        if result is None:
            track.poses.append(np.eye(3))
        else:
            track.links.append(track.link(node, earlier, result))
            key, key_frame = keys[segment]
            track.poses.append(track.poses[earlier] @ track.links[-1].motion)
            if key != earlier and (result := refine(frame, key_frame, track.expected(node, key))).ok:
                track.links.append(track.link(node, key, result))
                track.poses[node] = track.poses[key] @ track.links[-1].motion
        recent.append((node, frame))
        if result is None or not result.ok or result.overlap < _KEY_OVERLAP:
            live = {track.segments[n] for n, _ in recent}
            keys = {number: key for number, key in keys.items() if number in live} | {segment: (node, frame)}
            track.keys[node] = frame.image, frame.sonar_px
    track.keys[len(track.nodes) - 1] = frame.image, frame.sonar_px
    return track


def _landmarks(image: Array) -> list[Array]:
    """Patches around the strongest structure."""
    strength = blur(band_pass(image, 3, 12) ** 2, 8) * cv2.erode(np.sign(image), np.ones((25, 25), np.uint8))
    patches = []
    for _ in range(_LANDMARKS):
        x, y = cv2.minMaxLoc(strength)[3]
        patches.append(cut(image, x, y))
        cv2.circle(strength, (x, y), 48, 0, -1)
    return patches


def find_revisits(track: Track, matcher: Matcher) -> Iterator[Link]:
    """Links between key frames whose landmarks the matcher finds alike, or that the track puts close together."""
    keys, member = list(track.keys), place_member(matcher)
    landmarks = np.array([patch for key in keys for patch in _landmarks(track.keys[key][0])])
    scores = matcher.score_all(landmarks, passes=0).probability
    likeness = scores.reshape(len(keys), _LANDMARKS, len(keys), _LANDMARKS).max(axis=3).mean(axis=1)
    middles = np.array([moved(track.poses[key], track.nodes[key].anchors).mean(0) for key in keys])
    path = np.r_[0, np.cumsum(np.linalg.norm(np.diff(middles, axis=0), axis=1))]
    segments = np.array(track.segments)[keys]

    @lru_cache(maxsize=8)
    def described(node: int) -> Described:
        return Described(track.keys[node][0], member, track.keys[node][1])

    for later, node in enumerate(tracked(keys, "Looking for revisits", len(keys))):
        anchors = track.nodes[node].anchors
        reach = np.linalg.norm(anchors[0] - anchors[1])
        slack = _DRIFT_SHARE * (path[later] - path[: max(later - 2, 0)]) + 0.05 * reach
        distances = np.linalg.norm(middles[: len(slack)] - middles[later], axis=1)
        possible = np.flatnonzero((segments[: len(slack)] == segments[later]) & (distances < 0.7 * reach + slack))
        chosen = {
            *possible[np.argsort(-likeness[later, possible])[:_CANDIDATES]],
            *possible[np.argsort(distances[possible])[:1]],
        }
        for earlier in sorted(chosen):
            expected = np.linalg.inv(track.poses[keys[earlier]]) @ track.poses[node]
            turn_deg = np.degrees(angle_of(expected))
            result = register_described(
                described(node), described(keys[earlier]), (turn_deg if abs(turn_deg) > 10 else 0,)
            )
            if result.ok:
                link = track.link(node, keys[earlier], result, is_revisit=True)
                if np.abs(moved(link.motion, anchors) - moved(expected, anchors)).max() < slack[earlier]:
                    yield link
