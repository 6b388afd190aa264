"""A navigation log, whether it came from a file or from the recording."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.sonar.mapping.navigation.earth import Projection
from fathomer.sonar.mapping.poses import HEADING, make_poses, position_of
from fathomer.sonar.recordings.fan import Fix

_LONGEST_HOLD_S = 2.0  # a receiver's last fix is repeated until its next; for longer than this, the vehicle is still
_FAR_M = 100_000  # a track this far from its origin, as on UTM, does not pass through it
_WILD_M = 5_000  # a fix is false if it is this far from the middle of the track,
_WILD_SPREADS = 100  # and this many times as far as most are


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
    return without_false_fixes(points), projection


def without_false_fixes(points: Array) -> Array:
    """Positions with gaps in place of what a receiver writes when it has no fix: zeros, or a point far from all."""
    gap = complex(np.nan, np.nan)
    if (np.abs(points) > _FAR_M).any():
        points = np.where(points == 0, gap, points)
    known = points[np.isfinite(points)]
    if not len(known):
        return points
    distances = np.abs(points - complex(np.median(known.real), np.median(known.imag)))
    is_wild = distances > max(_WILD_M, _WILD_SPREADS * np.nanmedian(distances))
    if is_wild.any():
        log.warning("%d fixes lie kilometres from all the others, and are left out.", is_wild.sum())
    return np.where(is_wild, gap, points)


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
    result = NavigationLog(source, [Reading(poses)], times_s, frames=None)
    return result if projection is None else result.on_grid(projection)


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
