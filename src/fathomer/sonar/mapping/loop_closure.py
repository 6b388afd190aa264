"""Links between key frames that show the same place, which join segments and take out drift.

Each search yields once for every registration that it tries: the link, or None.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

from fathomer.core.arrays import Array
from fathomer.core.progress import tracked
from fathomer.sonar.mapping.adjustment import Placement, Survey
from fathomer.sonar.mapping.motion import Prior
from fathomer.sonar.mapping.navigation.fixes import MOST_SIGMAS
from fathomer.sonar.mapping.pairwise import register_features
from fathomer.sonar.mapping.pose_graph import Link, members_of
from fathomer.sonar.mapping.poses import HEADING, LOG_SCALE, between, displacement, on_map
from fathomer.sonar.mapping.tracking import Track, as_motion, measured_link
from fathomer.sonar.patches import band_pass

# Joining segments means searching every turn and shift, which is slow, so the tries are rationed.
_TRIES_FOR_TWO_SEGMENTS = 4
_MOST_FAILURES_IN_A_ROW = 24
_THUMBNAIL_SIZE = (48, 32)

_NEIGHBOURS = 16  # the key frames around each one, of which some are tried
_TRIES_FOR_A_LONE_FRAME = 6  # one with hardly a link, as in a sparse harbour, where few pairs register
_MOST_VIEW_DISTANCE = 0.7  # between the middles of two fans, as a share of their reach
_TURN_COST = 0.1  # the share of the reach that a radian of turn counts for, since a turned view looks different
_DRIFT_SHARE = 0.05  # of the path between two frames
_SEARCH_SHARE = (0.04, 0.5)  # the least and the most that is searched around a pose, as shares of the reach
_CACHED_KEYS = 8


def _linker(track: Track) -> Callable[[int, int, Prior | None], Link | None]:
    """A function that registers two key frames. It keeps what it has computed of the last few."""
    features = lru_cache(maxsize=_CACHED_KEYS)(track.keys.__getitem__)

    def link(start: int, end: int, prior: Prior | None) -> Link | None:
        result = register_features(features(start), features(end), prior)
        if result.motion is None or result.covariance is None:
            return None
        return measured_link(start, end, result.motion, result.covariance, is_loop_closure=True)

    return link


def join_segments(track: Track, survey: Survey, placement: Placement) -> Iterator[Link | None]:
    """Try the likeliest pairs of key frames from different segments, until all are one or the tries keep failing."""
    segments, register = placement.segments, _linker(track)
    joined = DisjointSet(segments.tolist())
    tries: Counter[frozenset[int]] = Counter()
    failures = 0
    pairs = list(dict.fromkeys([*_across_breaks(track, segments), *_look_alikes(track, segments)]))
    for start, end in tracked(pairs, "Joining segments", len(pairs)):
        both = frozenset((joined[segments[start]], joined[segments[end]]))
        if len(both) == 1 or tries[both] >= _TRIES_FOR_TWO_SEGMENTS:
            continue
        tries[both] += 1
        link = register(start, end, None)
        yield link
        if link is None:
            failures += 1
        else:
            failures = 0
            joined.merge(*both)
        if failures == _MOST_FAILURES_IN_A_ROW:
            return


def _across_breaks(track: Track, segments: Array) -> list[tuple[int, int]]:
    """Each segment's first key frame with the last one of an earlier segment that is no smaller; large ones first."""
    sizes, pairs = np.bincount(segments), []
    earlier: list[int] = []  # the last key frames of ever smaller and later segments
    seen = set()
    for key in sorted(track.keys):
        segment = segments[key]
        while earlier and sizes[segments[earlier[-1]]] < sizes[segment]:
            passed = earlier.pop()
            if segment not in seen:
                pairs.append((passed, key))
        if earlier and segment not in seen:
            pairs.append((earlier[-1], key))
        seen.add(segment)
        earlier.append(key)
    return sorted(pairs, key=lambda pair: -min(sizes[segments[pair[0]]], sizes[segments[pair[1]]]))


def _look_alikes(track: Track, segments: Array) -> list[tuple[int, int]]:
    """Each key frame with the one from another segment that looks most like it; the closest likeness first."""
    keys = np.array(sorted(track.keys))
    if len(set(segments[keys])) < 2:
        return []
    small = [cv2.resize(track.keys[key].image, _THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA) for key in keys]
    looks = np.array([band_pass(image, 0.7, 4.0).ravel() for image in small])
    looks -= np.median(looks, axis=0)  # what all frames share is the sonar's own
    looks /= np.linalg.norm(looks, axis=1, keepdims=True) + 1e-6
    scored = []
    for key, look in zip(keys, looks, strict=True):
        likeness = np.where(segments[keys] == segments[key], -np.inf, looks @ look)
        other = keys[likeness.argmax()]
        scored.append((likeness.max(), int(min(key, other)), int(max(key, other))))
    return [(start, end) for _, start, end in sorted(scored, reverse=True)]


def close_loops(track: Track, survey: Survey, placement: Placement) -> Iterator[Link | None]:
    """Try key frames that the poses so far put over the same ground, and search only as far as those may be wrong."""
    register, poses = _linker(track), placement.poses
    reach = survey.reach * np.exp(poses[:, LOG_SCALE])
    travelled = np.zeros(len(poses))
    for frames in members_of(placement.segments):
        travelled[frames[1:]] = np.cumsum(displacement(poses[frames[:-1]], poses[frames[1:]], survey.reach[frames[1:]]))

    pairs = list(_overlapping(track, survey, placement))
    for start, end in tracked(pairs, "Closing loops", len(pairs)):
        motion, fixes = as_motion(between(poses[start], poses[end])), survey.fixes
        if fixes is not None and fixes.complete[[start, end]].all():
            turn_rad = MOST_SIGMAS * np.sqrt(2) * fixes.sigma_rad
            distance = MOST_SIGMAS * np.sqrt(2) * fixes.sigma_m + turn_rad * np.hypot(motion.forward, motion.starboard)
        else:
            drift = _DRIFT_SHARE * (travelled[end] - travelled[start])
            turn_rad = float(np.clip(drift / reach[start], *_SEARCH_SHARE))
            distance = turn_rad * survey.reach[start]
        yield register(start, end, Prior(motion, float(distance), float(np.degrees(turn_rad))))


def _overlapping(track: Track, survey: Survey, placement: Placement) -> Iterator[tuple[int, int]]:
    """For each key frame, a few earlier ones that see nearly the same, and have no link to it yet."""
    linked: dict[int, set[int]] = defaultdict(set)
    for link in track.links:
        linked[link.start].add(link.end)
        linked[link.end].add(link.start)
    keys = np.array(sorted(track.keys))
    for members in members_of(placement.segments[keys]):
        for key, neighbours in _earlier_neighbours(keys[members], survey, placement):
            untried = [other for other in neighbours if other not in linked[key]]
            if len(linked[key]) > 1 and untried:
                # The nearest is the likeliest to register, and the oldest takes out the most drift.
                untried = sorted({untried[0], min(untried)})
            for other in untried[:_TRIES_FOR_A_LONE_FRAME]:
                yield other, key


def _earlier_neighbours(keys: Array, survey: Survey, placement: Placement) -> Iterator[tuple[int, list[int]]]:
    """Each key frame of a segment, with the earlier ones that look at the same ground, most alike first."""
    poses = placement.poses[keys]
    reach = survey.reach[keys] * np.exp(poses[:, LOG_SCALE])
    middles = on_map(poses, 0.5j * survey.reach[keys])
    facing = _TURN_COST * np.median(reach) * np.exp(1j * poses[:, HEADING])
    views = np.c_[middles.real, middles.imag, facing.real, facing.imag]
    tree = KDTree(views)
    for position, view in enumerate(views):
        _, nearest = tree.query(view, k=_NEIGHBOURS, distance_upper_bound=_MOST_VIEW_DISTANCE * reach[position])
        yield int(keys[position]), keys[nearest[nearest < position]].tolist()
