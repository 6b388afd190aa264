"""From tracks to targets and hits, and how probable each is.

Among many looks, one will resemble the query by chance. So a best logit loses an allowance that grows with the number
of looks that it is the best of: the frames of the recording for a target, and the views of its track for a hit.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fathomer.core.arrays import Array
from fathomer.sonar.details import Logistic
from fathomer.sonar.mapping.navigation.navigator import Navigation
from fathomer.sonar.recordings.fan import Point
from fathomer.sonar.search.candidates import Candidate
from fathomer.sonar.search.following import Course
from fathomer.sonar.search.results import Hit, Target
from fathomer.sonar.search.tracks import Track, map_place, offset_of

_ALLOWANCE_PER_E_FOLD = 0.1  # of logit
_OWN_VIEW_SHARE = 0.15  # of a hit's logit; the rest is its track's
_FARTHEST_BELOW_TRACK = 4.0  # in logit, where a view that only the odometry found counts as lying


def _probability(logit: float) -> float:
    return float(Logistic()(float(logit)))


def _allowance(looks: int) -> float:
    return _ALLOWANCE_PER_E_FOLD * math.log(looks)


@dataclass(frozen=True)
class Sighting:
    """A hit, and where it is in the fan, which for a frame that was turned upright is not where the user sees it."""

    hit: Hit
    centre_px: Point


@dataclass(frozen=True)
class Assessor:
    """Describes the tracks of one search."""

    course: Course
    navigation: Navigation
    to_given: Sequence[Array]  # for each frame, the 3 x 3 matrix from its fan's pixels to the user's

    def found_probability(self, candidates: Sequence[Candidate]) -> float:
        """That the recording shows the object, other than where an example was cut."""
        best = max((candidate.logit for candidate in candidates if not candidate.is_query), default=-np.inf)
        return _probability(best - _allowance(len(self.course.records)))

    def target_probability(self, track: Track) -> float:
        """That a track is the query's kind of object."""
        allowance = 0.0 if track.is_query else _allowance(len(self.course.records))
        return _probability(track.best.logit - allowance)

    def sightings(self, track: Track, number: int) -> list[Sighting]:
        """A track's views. They show one object, so they share most of their probability."""
        seen = track.seen_logits()
        shared = track.best.logit
        if not track.is_query:
            shared = max(shared - _allowance(len(seen)), float(np.median(seen)))
        sightings = []
        for view in track.views.values():
            own_lead = max(view.logit - shared, -_FARTHEST_BELOW_TRACK)
            hit = self._hit(view, _probability(shared + _OWN_VIEW_SHARE * own_lead), number)
            sightings.append(Sighting(hit, view.centre_px))
        return sightings

    def _time_s(self, frame: int) -> float | None:
        time_s = float(self.navigation.times_s[frame])
        return None if math.isnan(time_s) else time_s

    def _hit(self, view: Candidate, probability: float, number: int) -> Hit:
        record = self.course.records[view.frame]
        x_px, y_px, _ = (self.to_given[view.frame] @ (*view.centre_px, 1)).tolist()
        offset, slope = offset_of(view.centre_px, record), probability * (1 - probability)
        return Hit(
            record.index,
            record.name,
            x_px,
            y_px,
            starboard_m=offset.real if record.scale_known else None,
            ahead_m=offset.imag if record.scale_known else None,
            plane=record.plane if record.scale_known else None,
            probability=probability,
            std=min(slope * view.logit_std, math.sqrt(slope)),  # no probability can spread more than that
            time_s=self._time_s(view.frame),
            target=number,
        )

    def target(self, track: Track, number: int) -> Target:
        """A track's row."""
        records, first, last = self.course.records, min(track.views), max(track.views)
        best = records[track.best.frame]
        offset = offset_of(track.best.centre_px, best)
        east_m, north_m, latitude_deg, longitude_deg = self._position(track)
        return Target(
            target=number,
            probability=self.target_probability(track),
            is_query=track.is_query,
            views=len(track.views),
            first_frame=records[first].index,
            last_frame=records[last].index,
            first_time_s=self._time_s(first),
            last_time_s=self._time_s(last),
            best_frame=best.index,
            bearing_deg=math.degrees(math.atan2(offset.real, offset.imag)),
            range_m=abs(offset) if best.scale_known else None,
            size_m=track.best.size if best.scale_known else None,
            range_px=abs(offset) / best.shape.unit_per_px,
            size_px=track.best.size / best.shape.unit_per_px,
            east_m=east_m,
            north_m=north_m,
            latitude_deg=latitude_deg,
            longitude_deg=longitude_deg,
        )

    def _position(self, track: Track) -> tuple[float | None, float | None, float | None, float | None]:
        """East, north, latitude and longitude, as far as the navigation gives them."""
        fixes, projection = self.navigation.fixes, self.navigation.projection
        place = None if fixes is None else map_place(track, self.course, fixes)
        if place is None:
            return None, None, None, None
        if projection is None:
            return place.real, place.imag, None, None
        latitudes, longitudes = projection.to_degrees(np.array([place]))
        return place.real, place.imag, float(latitudes[0]), float(longitudes[0])
