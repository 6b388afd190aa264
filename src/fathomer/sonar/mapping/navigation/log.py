"""A navigation log, whether it came from a file or from the recording."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.errors import InputError
from fathomer.sonar.mapping.navigation.earth import Projection
from fathomer.sonar.mapping.poses import HEADING, make_poses, position_of
from fathomer.sonar.recordings.fan import Fix

_LONGEST_HOLD_S = 2.0  # a receiver's last fix is repeated until its next; for longer than this, the vehicle is still


@dataclass(frozen=True)
class Reading:
    """One way to understand a log's columns."""

    poses: Array  # rows x 4, with NaN where a row has no position or no heading
    assumption: str = ""  # what it takes the columns to mean, where they do not say


@dataclass(frozen=True)
class NavigationLog:
    """Rows of positions and headings. Columns that do not say what they mean give it several readings."""

    source: str
    readings: list[Reading]
    times_s: Array  # NaN where a row has none
    frames: list[str] | None  # what the rows call their frames, if they do
    projection: Projection | None = None
    doubt: InputError | None = None  # what to raise if the images favour no reading; without it, the first stands

    def on_grid(self, projection: Projection) -> "NavigationLog":
        """For positions that are on this projection: with headings from the grid's north instead of the true north."""
        readings = []
        for reading in self.readings:
            poses, positions = reading.poses.copy(), position_of(reading.poses)
            known = np.flatnonzero(np.isfinite(positions))
            projection.require_true_to_scale(positions[known])
            convergence = projection.convergence_rad(positions[known])
            poses[:, HEADING] -= np.interp(np.arange(len(poses)), known, convergence)
            readings.append(replace(reading, poses=poses))
        return replace(self, readings=readings, projection=projection)


def projected(latitudes_deg: Array, longitudes_deg: Array, crs: str | None) -> tuple[Array, Projection] | None:
    """Points on the named projection or on the site's UTM zone, with NaN where there is no fix. None without any."""
    # Receivers write zeros until they have a fix.
    known = np.isfinite(latitudes_deg + longitudes_deg) & ((latitudes_deg != 0) | (longitudes_deg != 0))
    if not known.any():
        return None
    middle = np.flatnonzero(known)[known.sum() // 2]
    projection = Projection(crs) if crs else Projection.at(latitudes_deg[middle], longitudes_deg[middle])
    points = np.full(len(known), complex(np.nan, np.nan))
    points[known] = projection.from_degrees(latitudes_deg[known], longitudes_deg[known])
    return points, projection


def recorded_log(source: str, fixes: Sequence[Fix | None], times_s: Array, crs: str | None) -> NavigationLog | None:
    """The navigation that came with the frames, as one row for each. None if it holds no position."""

    def column(name: str) -> Array:
        return np.array([None if fix is None else getattr(fix, name) for fix in fixes], float)

    points, projection = column("east_m") + 1j * column("north_m"), Projection(crs) if crs else None
    if on_earth := projected(column("latitude_deg"), column("longitude_deg"), crs):
        points, projection = on_earth
    if not np.isfinite(points).any():
        return None
    poses = make_poses(_without_holds(points, times_s), np.radians(column("heading_deg")))
    log = NavigationLog(source, [Reading(poses)], times_s, frames=None)
    return log if projection is None else log.on_grid(projection)


def _without_holds(points: Array, times_s: Array) -> Array:
    """Positions that glide from one fix to the next, where a slow receiver's were repeated for several pings."""
    points = points.copy()
    changes = np.flatnonzero(np.r_[True, points[1:] != points[:-1]])
    for first, following in pairwise(changes):
        hold_s = times_s[following] - times_s[first]
        if following > first + 1 and 0 < hold_s <= _LONGEST_HOLD_S and np.isfinite(points[following]):
            progress = (times_s[first:following] - times_s[first]) / hold_s
            points[first:following] += progress * (points[following] - points[first])
    return points
