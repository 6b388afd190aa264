"""Loop closures between segments, whose places relative to each other are not known at all."""

from collections import Counter, deque
from collections.abc import Iterator

import cv2
import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.progress import tracked
from fathomer.sonar.mapping.links import Link
from fathomer.sonar.mapping.placement.tracking import Track
from fathomer.sonar.patches import band_pass

# Every turn and shift has to be searched, which is slow, so the tries are rationed.
_MOST_FAILURES_IN_A_ROW = 24
_FEWEST_TRIES = 4  # for two segments, however many others there are
_RECENT_SEGMENTS = 3  # of several frames, against whose ends a new segment's start is tried
_THUMBNAIL_SIZE = (48, 32)
_THUMBNAIL_BAND_PX = (0.7, 4.0)


def join_segments(track: Track, segments: Array) -> Iterator[Link | None]:
    """Try the likeliest pairs of key frames until all segments are one, or the tries keep failing.

    `segments` is each frame's. Every try yields its link, or None.
    """
    if segments.max() == 0:
        return
    joined = np.arange(segments.max() + 1)  # for each segment, the first of those that it has been joined to
    most_tries = max(_FEWEST_TRIES, _MOST_FAILURES_IN_A_ROW // segments.max())
    tries: Counter[frozenset[int]] = Counter()
    failures = 0
    pairs = dict.fromkeys(_across_breaks(track, segments) + _look_alikes(track, segments))
    for start, end in tracked(pairs, "Joining segments", len(pairs)):
        both = frozenset((joined[segments[start]], joined[segments[end]]))
        if len(both) == 1 or tries[both] >= most_tries:
            continue
        tries[both] += 1
        link = track.loop_closure(start, end, prior=None)
        yield link
        if link is None:
            failures += 1
        else:
            failures = 0
            joined[joined == max(both)] = min(both)
        if failures == _MOST_FAILURES_IN_A_ROW:
            return


def _across_breaks(track: Track, segments: Array) -> list[tuple[int, int]]:
    """The first key frame of each segment with the last ones of those before it; pairs of large segments first.

    Lone frames are left out, since odometry has tried them against their neighbours.
    """
    sizes = np.bincount(segments)
    keys_of: dict[int, list[int]] = {}
    for key in track.keys:
        keys_of.setdefault(segments[key], []).append(key)
    pairs: list[tuple[int, int]] = []
    recent_ends: deque[int] = deque(maxlen=_RECENT_SEGMENTS)
    for segment, keys in keys_of.items():
        if sizes[segment] > 1:
            pairs += [(end, keys[0]) for end in reversed(recent_ends)]
            recent_ends.append(keys[-1])
    return sorted(pairs, key=lambda pair: -sizes[segments[list(pair)]].min())


def _look_alikes(track: Track, segments: Array) -> list[tuple[int, int]]:
    """Each key frame with the one from another segment that looks most like it; the closest likeness first."""
    keys = np.array(list(track.keys))
    looks = np.array([_thumbnail(fan.image) for fan in track.keys.values()])
    looks -= np.median(looks, axis=0)  # what all frames share is the sonar's own
    looks /= np.linalg.norm(looks, axis=1, keepdims=True) + 1e-6
    scored = []
    for key, look in zip(keys, looks, strict=True):
        likeness = np.where(segments[keys] == segments[key], -np.inf, looks @ look)
        other = keys[likeness.argmax()]
        scored.append((likeness.max(), int(min(key, other)), int(max(key, other))))
    return [(start, end) for _, start, end in sorted(scored, reverse=True)]


def _thumbnail(image: Array) -> Array:
    return band_pass(cv2.resize(image, _THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA), *_THUMBNAIL_BAND_PX).ravel()
