"""Joining the candidates that show one object, and following it through the frames in which no peak found it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from fathomer.core.arrays import Array
from fathomer.sonar.mapping.navigation.fixes import Fixes
from fathomer.sonar.mapping.poses import axes_of, on_map, position_of
from fathomer.sonar.mapping.sequence import FrameRecord
from fathomer.sonar.recordings.fan import Point
from fathomer.sonar.search.candidates import Candidate
from fathomer.sonar.search.following import Course

_SAME_PLACE_SHARE = 0.4  # of the query's extent
_NAVIGATION_SIGMAS = 3.0  # by which two sightings of one object may differ on the map


@dataclass
class Track:
    """One object's views, by frame. A view that only the odometry found has a logit of minus infinity."""

    views: dict[int, Candidate]
    best: Candidate

    @property
    def is_query(self) -> bool:
        """Whether an example was cut from one of its views."""
        return any(view.is_query for view in self.views.values())

    def seen_logits(self) -> list[float]:
        """Those of the views that the matcher found."""
        return [view.logit for view in self.views.values() if np.isfinite(view.logit)]


def offset_of(centre_px: Point, record: FrameRecord) -> complex:
    """A pixel of a frame's fan as starboard + i forward of the sonar, in the frame's units."""
    (x, y), (apex_x, apex_y) = centre_px, record.shape.apex_px
    return complex(x - apex_x, apex_y - y) * record.shape.unit_per_px


def _pixel_of(offset: complex, record: FrameRecord) -> Point:
    (apex_x, apex_y), in_pixels = record.shape.apex_px, offset / record.shape.unit_per_px
    return apex_x + in_pixels.real, apex_y - in_pixels.imag


def _shows(record: FrameRecord, offset: complex) -> bool:
    outline = np.column_stack([record.outline.real, record.outline.imag]).astype(np.float32)
    return cv2.pointPolygonTest(outline, (offset.real, offset.imag), measureDist=False) > 0


class TrackBuilder:
    """Joins candidates by the places that the odometry gives them."""

    def __init__(self, candidates: Sequence[Candidate], course: Course, query_extent: float) -> None:
        self._candidates, self._course = candidates, course
        self._poses, self._segments = np.array(course.poses), np.array(course.segments)
        frames = np.array([candidate.frame for candidate in candidates], int)
        offsets = np.array([offset_of(one.centre_px, course.records[one.frame]) for one in candidates], complex)
        self._places = on_map(self._poses[frames], offsets)
        self._reaches = _SAME_PLACE_SHARE * query_extent * np.abs(axes_of(self._poses[frames]))
        self._candidate_segments = self._segments[frames]

    def tracks(self, least: int) -> list[Track]:
        """From the best down: every track that is likelier the object than not, and `least` if there are so many."""
        free = np.ones(len(self._candidates), bool)
        tracks: list[Track] = []
        for seed in np.argsort([-candidate.logit for candidate in self._candidates], kind="stable"):
            if len(tracks) >= least and self._candidates[seed].logit <= 0:
                break
            if free[seed]:
                joined = self._at_same_place(seed, free)
                free[joined] = False
                tracks.append(self._track(seed, joined))
        return tracks

    def _at_same_place(self, seed: int, free: Array) -> Array:
        rows = np.flatnonzero(free & (self._candidate_segments == self._candidate_segments[seed]))
        return rows[np.abs(self._places[rows] - self._places[seed]) <= self._reaches[rows]]

    def _track(self, seed: int, joined: Array) -> Track:
        best = self._candidates[seed]
        worst_first = sorted((self._candidates[row] for row in joined), key=lambda one: (one.is_query, one.logit))
        track = Track({view.frame: view for view in worst_first}, best)
        if best.logit > 0:
            self._follow(track, complex(self._places[seed]))
        return track

    def _follow(self, track: Track, place: complex) -> None:
        """From each view, add the frames before and after it for as long as they show the object's place.

        Where the matcher is in doubt, the odometry's position is the better one.
        """
        segment, visited = self._segments[track.best.frame], set()
        for start in list(track.views):
            for direction in (-1, 1):
                frame = start if direction < 0 else start + 1
                while frame not in visited:
                    centre_px = self._pixel_in(frame, segment, place)
                    if centre_px is None:
                        break
                    visited.add(frame)
                    view = track.views.get(frame) or replace(track.best, frame=frame, logit=-np.inf, is_query=False)
                    track.views[frame] = view if view.logit > 0 else replace(view, centre_px=centre_px)
                    frame += direction

    def _pixel_in(self, frame: int, segment: int, place: complex) -> Point | None:
        """Where a frame shows a place of a segment, if it does."""
        if not 0 <= frame < len(self._segments) or self._segments[frame] != segment:
            return None
        pose, record = self._poses[frame], self._course.records[frame]
        offset = complex((place - position_of(pose)) / axes_of(pose))
        return _pixel_of(offset, record) if _shows(record, offset) else None


def map_place(track: Track, course: Course, fixes: Fixes) -> complex | None:
    """East + i north of an object: the median over its views that have a fix and a known scale."""
    usable = [
        view
        for view in track.views.values()
        if course.records[view.frame].scale_known and np.isfinite(fixes.poses[view.frame]).all()
    ]
    if not usable:
        return None
    offsets = np.array([offset_of(view.centre_px, course.records[view.frame]) for view in usable])
    places = on_map(fixes.poses[[view.frame for view in usable]], offsets)
    return complex(np.median(places.real), np.median(places.imag))


def merged_on_map(tracks: Sequence[Track], course: Course, fixes: Fixes, query_extent: float) -> list[Track]:
    """Join tracks that the navigation puts at one place, such as those of two passes. The best come first."""
    kept: list[tuple[Track, complex | None]] = []
    for track in tracks:
        place = map_place(track, course, fixes)
        range_m = abs(offset_of(track.best.centre_px, course.records[track.best.frame]))
        error_m = np.hypot(fixes.sigma_m, range_m * fixes.sigma_rad)
        reach_m = max(_SAME_PLACE_SHARE * query_extent, _NAVIGATION_SIGMAS * error_m)
        for earlier, earlier_place in kept:
            is_near = place is not None and earlier_place is not None and abs(place - earlier_place) < reach_m
            # Two things that one frame shows apart are two objects, however near they are.
            if is_near and earlier.views.keys().isdisjoint(track.views):
                earlier.views |= track.views
                break
        else:
            kept.append((track, place))
    return [track for track, _ in kept]
