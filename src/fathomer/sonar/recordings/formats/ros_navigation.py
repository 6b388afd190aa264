"""The vehicle's navigation in a ROS bag, at the times of the sonar's frames."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.progress import log
from fathomer.io.bags import Bag
from fathomer.io.frames import frame_interval_s
from fathomer.sonar.recordings.fan import Fix

_ODOMETRY, _SATELLITE_FIX, _IMU = "nav_msgs/msg/Odometry", "sensor_msgs/msg/NavSatFix", "sensor_msgs/msg/Imu"
_LONGEST_GAP_S, _LONGEST_GAP_INTERVALS = 2.0, 3  # across a gap longer than both, nothing is interpolated
_LEAST_COVERAGE = 0.5  # of the frames: a diving vehicle has satellites only at the surface, and odometry throughout
_LEAST_SPREAD_M = 3.0  # of a track about its middle, for the satellites to show which way the odometry's axes point
_METRES_PER_DEGREE = 111_200.0  # of latitude; only directions are taken from it
_UNKNOWN = (np.nan, np.nan)


def bag_fixes(bag: Bag, times_s: Array, topic: str | None) -> list[Fix | None]:
    """Each frame's fix, from the named topic or else from the bag's only Odometry and NavSatFix topics."""
    topics = {kind: bag.topics_of([kind]) for kind in (_ODOMETRY, _SATELLITE_FIX, _IMU)}
    if topic is not None:
        topic = bag.one_topic([_ODOMETRY, _SATELLITE_FIX], topic, what="navigation")
        topics[_SATELLITE_FIX] = []
        topics[bag.topics[topic].type] = [topic]
    odometry = _sampled(bag, topics[_ODOMETRY], _odometry_pose, times_s, columns=4)
    satellites = _sampled(bag, topics[_SATELLITE_FIX], _place_on_earth, times_s, columns=3)
    east_north, directions = odometry[:, :2], odometry[:, 2:]
    latitudes, longitudes = satellites[:, 0], np.degrees(np.arctan2(satellites[:, 1], satellites[:, 2]))

    unknown = np.full((len(times_s), 2), np.nan)
    if np.isfinite(latitudes).sum() < _LEAST_COVERAGE * np.isfinite(east_north[:, 0]).sum():
        return _fixes(east_north, unknown, _headings_deg(directions))
    if np.isnan(latitudes).all():
        return [None] * len(times_s)
    if np.isnan(directions).all():
        directions = _sampled(bag, topics[_IMU], _imu_direction, times_s, columns=2)
    headings_deg = _headings_deg(directions) + _turn_to_north_deg(east_north, latitudes, longitudes)
    return _fixes(unknown, np.column_stack([latitudes, longitudes]), headings_deg)


def _fixes(east_north: Array, latitude_longitude: Array, headings_deg: Array) -> list[Fix | None]:
    names = "east_m", "north_m", "latitude_deg", "longitude_deg", "heading_deg"
    fixes = []
    for values in np.column_stack([east_north, latitude_longitude, headings_deg % 360]).tolist():
        known = {name: value for name, value in zip(names, values, strict=True) if np.isfinite(value)}
        fixes.append(Fix(**known) if known else None)
    return fixes


def _sampled(
    bag: Bag, topics: list[str], values_of: Callable[[Any], tuple[float, ...]], times_s: Array, columns: int
) -> Array:
    """Some values of the one topic of a type, interpolated to these times. NaN where they are not known."""
    sampled = np.full((len(times_s), columns), np.nan)
    if len(topics) > 1:
        log.warning("%s: none of %s is used. Name one with --navigation-topic.", bag.path, ", ".join(topics))
    if len(topics) != 1:
        return sampled
    rows = [(time_s, *values_of(message)) for time_s, message in bag.messages(topics[0]) if message is not None]
    table = np.reshape(rows, (-1, 1 + columns))
    for column in range(columns):
        known = table[np.isfinite(table[:, [0, 1 + column]]).all(axis=1)]
        known = known[np.argsort(known[:, 0])]
        if len(known) > 1:
            covered = _is_covered(times_s, known[:, 0])
            sampled[covered, column] = np.interp(times_s[covered], known[:, 0], known[:, 1 + column])
    return sampled


def _is_covered(times_s: Array, known_s: Array) -> Array:
    """Which times lie in a short gap between known times, or within half an interval of one."""
    interval_s = frame_interval_s(known_s)
    after = np.searchsorted(known_s, times_s).clip(1, len(known_s) - 1)
    since_s, until_s = times_s - known_s[after - 1], known_s[after] - times_s
    is_short_gap = since_s + until_s <= max(_LONGEST_GAP_S, _LONGEST_GAP_INTERVALS * interval_s)
    is_between = (since_s >= 0) & (until_s >= 0)
    return (is_between & is_short_gap) | (np.minimum(np.abs(since_s), np.abs(until_s)) <= interval_s / 2)


def _east_north(message: Any, x: float, y: float) -> tuple[float, float]:
    """By ROS's convention x is east and y north, unless the frame's name says north-east-down."""
    is_ned = "ned" in re.split(r"[\W_]", message.header.frame_id.lower())
    return (y, x) if is_ned else (x, y)


def _forward(quaternion: Any) -> tuple[float, float]:
    """The x and y of the vehicle's own x axis. A direction interpolates across north, which an angle does not."""
    x, y, z, w = quaternion.x, quaternion.y, quaternion.z, quaternion.w
    if not any((x, y, z, w)):
        return _UNKNOWN
    return w * w + x * x - y * y - z * z, 2 * (w * z + x * y)


def _odometry_pose(message: Any) -> tuple[float, ...]:
    pose = message.pose.pose
    return *_east_north(message, pose.position.x, pose.position.y), *_east_north(message, *_forward(pose.orientation))


def _imu_direction(message: Any) -> tuple[float, ...]:
    has_orientation = message.orientation_covariance[0] != -1
    return _east_north(message, *_forward(message.orientation)) if has_orientation else _UNKNOWN


def _place_on_earth(message: Any) -> tuple[float, ...]:
    """The latitude, and the longitude's sine and cosine, which interpolate across the date line."""
    if message.status.status < 0 or message.latitude == message.longitude == 0:
        return np.nan, *_UNKNOWN
    longitude_rad = np.radians(message.longitude)
    return message.latitude, np.sin(longitude_rad), np.cos(longitude_rad)


def _headings_deg(directions: Array) -> Array:
    return np.degrees(np.arctan2(directions[:, 0], directions[:, 1]))


def _turn_to_north_deg(east_north: Array, latitudes: Array, longitudes: Array) -> float:
    """What to add to the odometry's headings, whose axes often point where the vehicle did when it was started."""
    both = np.isfinite(east_north).all(axis=1) & np.isfinite(latitudes)
    if not both.any():
        return 0.0
    # With north real and east imaginary, the angle of a complex number is its compass bearing.
    eastings = np.unwrap(longitudes[both], period=360) * np.cos(np.radians(latitudes[both].mean()))
    on_earth = _METRES_PER_DEGREE * (latitudes[both] + 1j * eastings)
    reckoned = east_north[both, 1] + 1j * east_north[both, 0]
    if min(on_earth.std(), reckoned.std()) < _LEAST_SPREAD_M:
        return 0.0
    return float(np.angle(np.vdot(reckoned - reckoned.mean(), on_earth - on_earth.mean()), deg=True))
