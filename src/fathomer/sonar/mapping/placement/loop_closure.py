"""Loop closures within a segment, between key frames that lie over the same ground. They take out drift."""

from collections import defaultdict
from collections.abc import Iterator

import cv2
import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.progress import tracked
from fathomer.sonar.mapping.links import Link, members_of
from fathomer.sonar.mapping.motion import Prior
from fathomer.sonar.mapping.navigation.fixes import MOST_SIGMAS
from fathomer.sonar.mapping.placement.adjustment import Placement, Survey
from fathomer.sonar.mapping.placement.tracking import Track, as_motion
from fathomer.sonar.mapping.pose_graph import components
from fathomer.sonar.mapping.poses import HEADING, LOG_SCALE, between, displacement, on_map, path_lengths

_EXACT_KD_TREE = 4  # FLANN_INDEX_KDTREE_SINGLE
_NEIGHBOURS = 16  # the key frames around each one, of which some are tried
_MOST_LONE_FRAMES = 3  # so few frames in a row are placed mainly by navigation, as in a sparse harbour
_TRIES_FOR_A_LONE_FRAME = 6  # since few pairs register there
_LOOP_DETOUR = 1.5  # a path is a loop if it is this many times as long as the way straight back
_MOST_VIEW_DISTANCE = 0.7  # between the middles of two fans, as a share of their reach
_TURN_COST = 0.1  # the share of the reach that a radian of turn counts for, since a turned view looks different
_DRIFT_SHARE = 0.05  # of the path between two frames
_SEARCH_SHARE = (0.04, 0.5)  # the least and the most that is searched around a pose, as shares of the reach


def close_loops(track: Track, survey: Survey, placement: Placement) -> Iterator[Link | None]:
    """Try key frames that the poses so far put over the same ground. Every try yields its link, or None."""
    travelled = np.zeros(len(placement.poses))
    for frames in members_of(placement.segments):
        travelled[frames] = path_lengths(placement.poses[frames], survey.reach[frames])
    pairs = list(_overlapping(track, survey, placement, travelled))
    for start, end in tracked(pairs, "Closing loops", len(pairs)):
        prior = _search_window(start, end, travelled[end] - travelled[start], survey, placement.poses)
        yield track.loop_closure(start, end, prior)


def _search_window(start: int, end: int, path_length: float, survey: Survey, poses: Array) -> Prior:
    """The motion that the poses give, and how wrong it may be: by the errors of two fixes, or else by drift."""
    motion, fixes = as_motion(between(poses[start], poses[end])), survey.fixes
    if fixes is not None and np.isfinite(fixes.poses[[start, end]]).all():
        sigmas = MOST_SIGMAS * np.sqrt(2)
        turn_rad = sigmas * fixes.sigma_rad
        distance = sigmas * fixes.sigma_m + turn_rad * np.hypot(motion.forward, motion.starboard)
    else:
        drift = _DRIFT_SHARE * path_length / np.exp(poses[start, LOG_SCALE])
        distance = survey.reach[start] * np.clip(drift / survey.reach[start], *_SEARCH_SHARE)
        turn_rad = distance / survey.reach[start]
    return Prior(motion, float(distance), float(np.degrees(turn_rad)))


def _overlapping(track: Track, survey: Survey, placement: Placement, travelled: Array) -> Iterator[tuple[int, int]]:
    """For each key frame, a few earlier ones that see nearly the same, and have no link to it yet."""
    linked: dict[int, set[int]] = defaultdict(set)
    for link in track.links:
        linked[link.start].add(link.end)
        linked[link.end].add(link.start)
    labels = components(len(travelled), placement.links)
    connected = np.bincount(labels)[labels]
    keys = np.array(list(track.keys))
    for members in members_of(placement.segments[keys]):
        for key, neighbours in _earlier_neighbours(keys[members], survey, placement):
            untried = [other for other in neighbours if other not in linked[key]]
            if connected[key] <= _MOST_LONE_FRAMES:
                chosen = untried[:_TRIES_FOR_A_LONE_FRAME]
            else:
                direct = displacement(placement.poses[untried], placement.poses[key], survey.reach[key])
                looped = np.array(untried, int)[travelled[key] - travelled[untried] > _LOOP_DETOUR * direct].tolist()
                # The nearest is the likeliest to register, and the oldest takes out the most drift.
                chosen = sorted({looped[0], min(looped)}) if looped else []
            for other in chosen:
                yield other, key


def _earlier_neighbours(keys: Array, survey: Survey, placement: Placement) -> Iterator[tuple[int, list[int]]]:
    """Each key frame of a segment, with the earlier ones that look at the same ground, most alike first."""
    poses = placement.poses[keys]
    reach = survey.reach[keys] * np.exp(poses[:, LOG_SCALE])
    middles = on_map(poses, 0.5j * survey.reach[keys])
    facing = _TURN_COST * np.median(reach) * np.exp(1j * poses[:, HEADING])
    middles -= middles.mean()  # eastings and northings are too long for float32
    views = np.c_[middles.real, middles.imag, facing.real, facing.imag].astype(np.float32)
    # SciPy's tree takes longer to import than a short run takes to register.
    tree = cv2.flann_Index(views, {"algorithm": _EXACT_KD_TREE})
    all_nearest, squared_distances = tree.knnSearch(views, min(_NEIGHBOURS, len(views)))
    for position, nearest in enumerate(all_nearest):
        is_near = squared_distances[position] < (_MOST_VIEW_DISTANCE * reach[position]) ** 2
        yield int(keys[position]), keys[nearest[is_near & (nearest < position)]].tolist()
