"""Following the sonar's motion one ping at a time."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from fathomer.core.arrays import Array, PathLike
from fathomer.core.errors import InputError
from fathomer.sonar.mapping.motion import Motion, Prior
from fathomer.sonar.mapping.registration.contest import Attempt, FramePair
from fathomer.sonar.mapping.registration.features import FrameFeatures
from fathomer.sonar.mapping.registration.pairwise import (
    ANY_SCALE,
    FINE,
    GLANCE,
    Registration,
    open_prior,
    register_features,
    remeasure,
)
from fathomer.sonar.mapping.registration.proposals import PlaceMatcher
from fathomer.sonar.mapping.registration.sensor_pattern import SensorPattern
from fathomer.sonar.mapping.rigid import moved
from fathomer.sonar.matching.matcher import Matcher
from fathomer.sonar.recordings.fan import Fan
from fathomer.sonar.recordings.fan_maker import FanMaker

_LOOK_BACK = 3  # pings, so that a bad one or two do not break a sequence
_KEY_OVERLAP = 0.72  # below this, the key frame has been left behind
_KEY_INTERVAL = 4  # every so many pings are also measured against the key frame, whose longer reach limits drift
_LEARNING_STEP_PX = 16.0  # working pixels that the scene must move before the sensor's pattern learns from a ping


class _Search(NamedTuple):
    """Where and how to look for a ping in an earlier one."""

    attempt: Attempt
    reach_share: float  # of the range
    turn_deg: float


# Neighbouring pings are mostly so alike that one coarse resolution settles it.
_OBVIOUS = GLANCE._replace(weighed_px=(4,), least_evidence=13.0, least_lead=2.0, most_candidates=3)
_USUAL = _Search(_OBVIOUS, reach_share=0.2, turn_deg=15)
_FAINT = _Search(GLANCE, reach_share=0.2, turn_deg=15)
_SPARSE = _Search(FINE._replace(most_candidates=5), reach_share=0.15, turn_deg=12)
_WIDE = _Search(GLANCE, reach_share=0.8, turn_deg=45)
_USUAL_RANGE_CHANGE = _Search(ANY_SCALE._replace(scales=(1 / 2, 2 / 3, 3 / 2, 2)), reach_share=0.15, turn_deg=5)
_ANY_RANGE_CHANGE = _Search(ANY_SCALE, reach_share=0.2, turn_deg=10)


@dataclass(frozen=True)
class Link:
    """A measured motion between two pings, which are known by their `Step.index`."""

    start: int
    end: int
    motion: Motion  # the pose of the end in the axes of the start
    covariance: Array  # 3 x 3, of forward, starboard and turn_deg
    quality: float
    overlap: float

    @classmethod
    def of(cls, start: int, end: int, result: Registration) -> "Link":
        """From a registration that is `ok`."""
        assert result.motion is not None and result.covariance is not None
        return cls(start, end, result.motion, result.covariance, result.quality, result.overlap)


@dataclass(frozen=True)
class Step:
    """What one ping adds to the track."""

    index: int  # the number of pings before it
    time_s: float | None
    segment: int
    pose: Motion  # in the axes and the unit of its segment's first ping
    links: tuple[Link, ...]  # to the ping that it joined, and at times to the key frame as well
    features: FrameFeatures  # compact
    is_key: bool  # whether later pings are measured against it

    @property
    def ok(self) -> bool:
        """Whether it joined an earlier ping. If not, it is the origin of a new segment."""
        return bool(self.links)

    @property
    def motion(self) -> Motion | None:
        """From the ping that it joined, which is the one before unless that was a bad one."""
        return self.links[0].motion if self.ok else None

    @property
    def covariance(self) -> Array | None:
        """3 x 3, of that motion's forward, starboard and turn_deg."""
        return self.links[0].covariance if self.ok else None


@dataclass(frozen=True)
class _Ping:
    """A recent ping, with all that has been computed from it."""

    step: Step
    features: FrameFeatures
    key: "_Ping | None"  # its key frame; None if it is one


class Odometry:
    """Takes pings one at a time and gives the sonar's pose at each, in constant memory.

    `options` are the `Geometry` of pings that come as arrays. With a `matcher`, its place descriptors propose a
    motion for a ping that the usual search cannot join. `quick` leaves out the slow searches, which join sparse
    scenes, long jumps and odd changes of range, and which take some tenths of a second for a ping that fits none.

    >>> from fathomer.sonar import open_recording, simulate_survey
    >>> odometry = Odometry()
    >>> steps = [odometry.update(fan) for fan in open_recording(simulate_survey("dive", 2, share_of_loop=0.025))]
    >>> [step.ok for step in steps], round(steps[1].pose.forward, 1)
    ([False, True], 0.6)
    """

    def __init__(self, matcher: Matcher | None = None, *, quick: bool = False, **options: Any) -> None:
        if quick and matcher is not None:
            raise InputError("matcher and quick", "only the slow searches use a matcher", "Leave one of them out")
        self._fans = FanMaker(**options)
        self._places = None if matcher is None else PlaceMatcher(matcher)
        self.quick = quick  # it may be changed between pings
        self._pattern = SensorPattern()
        self._recent: deque[_Ping] = deque(maxlen=_LOOK_BACK)
        self._last_learned: Step | None = None
        self._pings = self._segments = 0

    def describe(self, fan: Fan) -> FrameFeatures:
        """A frame's features, without what this recording has shown to be fixed to the sensor."""
        return FrameFeatures(fan, self._pattern)

    def update(self, ping: Array | Fan | PathLike | Any, time_s: float | None = None) -> Step:
        """Add the next ping, which may also be a sonar driver's ROS message."""
        fan = self._fans.fan(ping, time_s)
        features = self.describe(fan)
        joined = self._join(features)
        current = self._first_of_segment(fan, features) if joined is None else self._next(fan, features, *joined)
        self._learn(current)
        self._recent.append(current)
        self._pings += 1
        return current.step

    def _join(self, features: FrameFeatures) -> tuple[_Ping, Link] | None:
        for earlier, search in self._searches(features):
            a = earlier.features
            prior = open_prior(a, features)._replace(reach=search.reach_share * a.reach, turn_deg=search.turn_deg)
            proposals = self._proposals(a, features, prior) if search is _WIDE else []
            result = register_features(a, features, prior, [search.attempt], proposals)
            if result.ok:
                return earlier, Link.of(earlier.step.index, self._pings, result)
        return None

    def _searches(self, features: FrameFeatures) -> Iterator[tuple[_Ping, _Search]]:
        """The quickest and likeliest come first."""
        if not self._recent:
            return
        previous, *older = reversed(self._recent)
        # A ping that joined nothing may be a bad one, so the latest that did is searched as thoroughly.
        latest_good = [] if previous.step.ok else [ping for ping in older if ping.step.ok][:1]
        references = [*latest_good, previous]
        for earlier in references:
            yield earlier, _USUAL
        for earlier in references:
            if earlier.features.shape != features.shape:
                yield earlier, _USUAL_RANGE_CHANGE
        for earlier in reversed(self._recent):
            yield earlier, _FAINT
        if self.quick:
            return
        for earlier in references:
            yield earlier, _SPARSE
            yield earlier, _WIDE
            yield earlier, _ANY_RANGE_CHANGE

    def _proposals(self, a: FrameFeatures, b: FrameFeatures, prior: Prior) -> list[Motion]:
        return [] if self._places is None else self._places.proposals(a, b, prior)

    def _first_of_segment(self, fan: Fan, features: FrameFeatures) -> _Ping:
        step = Step(self._pings, fan.time_s, self._segments, Motion(), (), features.compact(), is_key=True)
        self._segments += 1
        return _Ping(step, features, key=None)

    def _next(self, fan: Fan, features: FrameFeatures, earlier: _Ping, link: Link) -> _Ping:
        key = earlier.key or earlier
        links, pose = [link], earlier.step.pose.then(link.motion)
        from_key = key.step.pose.inverse().then(pose)
        share_on_key = key.features.shows(moved(from_key.matrix, features.outline)).mean()
        is_key = bool(share_on_key < _KEY_OVERLAP) or link.motion.scale != 1
        is_due = is_key or (self._pings - key.step.index) % _KEY_INTERVAL == 0
        if is_due and key is not earlier:
            result = remeasure(key.features, features, from_key)
            if result.ok:
                links.append(Link.of(key.step.index, self._pings, result))
                pose = key.step.pose.then(links[-1].motion)
            else:
                is_key = True
        step = Step(self._pings, fan.time_s, key.step.segment, pose, tuple(links), features.compact(), is_key)
        return _Ping(step, features, key=None if is_key else key)

    def _learn(self, ping: _Ping) -> None:
        """Show the ping to the sensor's pattern, if the sonar is known to have moved since the last that it saw."""
        last = self._last_learned
        if last is None or last.segment != ping.step.segment:
            self._last_learned = ping.step
            return
        motion = last.pose.inverse().then(ping.step.pose)
        if FramePair(last.features, ping.features).gap_px(motion, Motion(scale=motion.scale)) > _LEARNING_STEP_PX:
            self._pattern.learn(ping.features.shape, ping.features.scene())
            self._last_learned = ping.step
