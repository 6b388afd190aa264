"""Following the sonar's motion one ping at a time."""

from collections import deque
from dataclasses import dataclass
from typing import Any

from fathomer.core.arrays import Array
from fathomer.sonar.mapping.features import FrameFeatures
from fathomer.sonar.mapping.motion import Motion, Prior
from fathomer.sonar.mapping.pairwise import ANY_SCALE, FINE, GLANCE, Registration, follow_up, register_features
from fathomer.sonar.matching.matcher import Matcher
from fathomer.sonar.recordings.fan import Fan

_LOOK_BACK = 3  # frames, so that one bad frame does not break a sequence
_KEY_OVERLAP = 0.72  # below this, the key frame has been left behind
_NEAR_SHARE, _NEAR_TURN_DEG = 0.2, 15.0  # of the range, and of the turn, from one ping to the next as a rule


@dataclass(frozen=True)
class Link:
    """A measured motion between two pings, which are known by their `Step.index`."""

    start: int
    end: int
    motion: Motion  # the pose of the end in the axes of the start
    covariance: Array  # 3 x 3, of forward, starboard and turn_deg
    quality: float
    overlap: float


@dataclass(frozen=True)
class Step:
    """What one ping adds to the track."""

    index: int  # the number of pings before it
    time_s: float | None
    ok: bool  # whether it joined an earlier ping; if not, it starts a new segment
    segment: int
    pose: Motion  # in the axes and the unit of its segment's first ping
    motion: Motion | None  # from the ping that it joined, which is the one before unless that was a bad one
    covariance: Array | None  # 3 x 3, of that motion's forward, starboard and turn_deg
    links: tuple[Link, ...]  # to that ping, and perhaps to the key frame
    features: FrameFeatures
    is_key: bool  # whether later pings are measured against it


@dataclass(frozen=True)
class _Ping:
    step: Step
    features: FrameFeatures
    key: "tuple[Step, FrameFeatures]"


class Odometry:
    """Takes pings one at a time and gives the sonar's pose at each, in constant memory."""

    def __init__(self, matcher: Matcher | None = None, **options: Any) -> None:
        self._recent: deque[_Ping] = deque(maxlen=_LOOK_BACK)
        self._pings = self._segments = 0

    def describe(self, fan: Fan) -> FrameFeatures:
        """A frame's features, without what this recording has shown to be fixed to the sensor."""
        return FrameFeatures(fan)

    def update(self, ping: Fan, time_s: float | None = None) -> Step:
        """Add the next ping."""
        features, index = self.describe(ping), self._pings
        self._pings += 1
        earlier, result = self._join(features)
        if earlier is None:
            step = Step(index, time_s, False, self._segments, Motion(), None, None, (), features.compact(), True)
            self._segments += 1
            self._recent.append(_Ping(step, features, (step, features)))
            return step
        links = [_link(earlier.step.index, index, result)]
        pose = earlier.step.pose.then(links[0].motion)
        key, key_features = earlier.key
        if key is not earlier.step:
            result = follow_up(key_features, features, key.pose.inverse().then(pose))
            if result.ok:
                links.append(_link(key.index, index, result))
                pose = key.pose.then(links[1].motion)
        is_key = result.overlap < _KEY_OVERLAP or links[0].motion.scale != 1
        step = Step(
            index,
            time_s,
            True,
            key.segment,
            pose,
            links[0].motion,
            links[0].covariance,
            tuple(links),
            features.compact(),
            is_key,
        )
        self._recent.append(_Ping(step, features, (step, features) if is_key else earlier.key))
        return step

    def _join(self, features: FrameFeatures) -> tuple[_Ping | None, Registration]:
        for attempts, widening in (((GLANCE, ANY_SCALE), 1), ((GLANCE,), 3), ((FINE,), 1)):
            for earlier in reversed(self._recent):
                a = earlier.features
                prior = Prior(
                    Motion(),
                    widening * _NEAR_SHARE * a.reach,
                    widening * _NEAR_TURN_DEG,
                    a.scale_known and features.scale_known,
                )
                result = register_features(a, features, prior, attempts)
                if result.ok:
                    return earlier, result
        return None, Registration(ok=False)


def _link(start: int, end: int, result: Registration) -> Link:
    assert result.motion is not None and result.covariance is not None
    return Link(start, end, result.motion, result.covariance, result.quality, result.overlap)
