"""Reading a navigation file. What its header states is believed, and what it leaves open gives several readings."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from itertools import product
from typing import NamedTuple

import numpy as np

from fathomer.core.arrays import Array, PathLike
from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.io.csv_files import Header, Row, read_table
from fathomer.io.frames import in_seconds
from fathomer.sonar.mapping.navigation.earth import Projection
from fathomer.sonar.mapping.navigation.log import NavigationLog, Reading, projected, without_false_fixes
from fathomer.sonar.mapping.poses import make_poses

_SIDE_WORDS = ("dir", "direction", "hem", "hemisphere", "ref", "ns", "ew")
_COLUMNS = {
    "file": ("filename", "image", "image_name", "frame_name"),
    "frame": ("frame_index", "frame_idx", "frame_number", "frame_no", "ping"),
    "index": ("step", "step_idx"),  # of the frame, unless the rows have times
    "time": ("t", "seconds"),
    "timestamp": ("stamp", "unix_time", "epoch"),
    "datetime": ("utc", "utc_time", "time_utc"),
    "east": ("easting", "eastings", "e", "x_east", "y_east", "east_x", "easting_x", "utm_e", "utm_east", "utm_easting"),
    "north": (
        *("northing", "northings", "n", "y_north", "x_north", "north_y", "northing_y"),
        *("utm_n", "utm_north", "utm_northing"),
    ),
    "latitude": ("lat", "gps_lat", "gps_latitude", "field.latitude"),
    "longitude": ("lon", "long", "lng", "gps_lon", "gps_longitude", "field.longitude"),
    "latitude_side": ("n_s", *map("_".join, product(("lat", "latitude"), _SIDE_WORDS))),
    "longitude_side": ("e_w", *map("_".join, product(("lon", "long", "longitude"), _SIDE_WORDS))),
    "x": ("pos_x", "position_x", "tx"),
    "y": ("pos_y", "position_y", "ty"),
    "heading": ("hdg", "true_heading", "heading_true", "gyro_heading"),
    "compass": ("compass_heading", "azimuth", "bearing"),
    "yaw": (),
    **{f"quat_{axis}": (f"q{axis}", f"orientation_{axis}") for axis in "xyzw"},
}
_METRES = {
    **dict.fromkeys(("m", "metre", "metres", "meter", "meters"), 1.0),
    **dict.fromkeys(("ft", "feet"), 0.3048),
    **{"km": 1000.0, "cm": 0.01, "mm": 0.001},
}
_DEGREES = {
    **dict.fromkeys(("deg", "degree", "degrees", "\N{DEGREE SIGN}", "dd", "t", "true", "deg_t", "deg_true"), 1.0),
    **dict.fromkeys(("rad", "radian", "radians"), 180 / np.pi),
}
_SECONDS = {**dict.fromkeys(("s", "sec", "secs", "seconds", "utc"), 1.0), "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_TIME_COLUMNS = ("time", "timestamp", "datetime")
_UNITS = {
    **dict.fromkeys(("east", "north", "x", "y"), _METRES),
    **dict.fromkeys(("latitude", "longitude", "heading", "compass", "yaw"), _DEGREES),
    **dict.fromkeys(_TIME_COLUMNS, _SECONDS),
}
_YAW_COLUMNS = ("yaw", "quat_w")
_X_EAST, _X_NORTH = "x is east", "x is north"
_MOST_RADIANS = 4 * np.pi  # unwrapped angles can pass a full turn; larger numbers are all but surely degrees


class _Choice(NamedTuple):
    """One way to understand some columns."""

    values: Array
    assumption: str = ""


def read_navigation(path: PathLike, crs: str | None = None) -> NavigationLog:
    """The log in a CSV file. `crs` names the projection of its east and north, or the one for its latitudes.

    >>> from pathlib import Path
    >>> _ = Path("track.csv").write_text("Frame;Easting (m);Northing (m);Heading (deg)\\n0;10,5;20;180\\n")
    >>> read_navigation("track.csv").readings[0].poses.round(2).tolist()
    [[10.5, 20.0, 3.14, 0.0]]
    """
    rows = read_table(path, _COLUMNS, ("east", "north"), ("latitude", "longitude"), ("x", "y"), units=_UNITS)
    header = rows[0].header
    frames = _frame_cells(rows)
    positions, projection = _positions(rows, crs)
    direction, angles = _angles(rows)

    readings = []
    for position, angle in product(positions, angles):
        for heading in _headings(direction, np.radians(angle.values), position):
            assumptions = [one.assumption for one in (position, angle, heading) if one.assumption]
            readings.append(Reading(make_poses(position.values, heading.values), " and ".join(assumptions)))
    doubt = _doubt(header, direction, positions, angles)
    result = NavigationLog(str(path), readings, _times_s(rows, needed=frames is None), frames, doubt=doubt)
    return result if projection is None else result.on_grid(projection)


def _numbers(rows: list[Row], column: str) -> Array:
    """A column, with NaN for its gaps."""
    return np.array([row.optional_number(column) for row in rows], float)


def _first_present(header: Header, *columns: str) -> str | None:
    return next((column for column in columns if column in header.written), None)


def _frame_cells(rows: list[Row]) -> list[str] | None:
    header = rows[0].header
    column = _first_present(header, "file", "frame")
    if column is None and _first_present(header, *_TIME_COLUMNS) is None:
        column = _first_present(header, "index")
    return None if column is None else [row.cells.get(column, "") for row in rows]


def _times_s(rows: list[Row], needed: bool) -> Array:
    """The rows' times, from numbers or ISO dates. Unless they are `needed`, other forms are passed over."""
    header = rows[0].header
    failure = None
    for column in [column for column in _TIME_COLUMNS if column in header.written]:
        try:
            return in_seconds(np.array([_time_s(row, column) for row in rows], float))
        except InputError as error:
            failure = error
    if failure is not None and needed:
        raise failure
    return np.full(len(rows), np.nan)


def _time_s(row: Row, column: str) -> float | None:
    cell = row.cells.get(column, "")
    if ":" not in cell:
        return row.optional_number(column)
    try:
        moment = datetime.fromisoformat(cell)
    except ValueError:
        raise row.error(f"the time {cell!r} is not clear", "Write seconds, or 2017-09-26T20:07:41.8Z") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _positions(rows: list[Row], crs: str | None) -> tuple[list[_Choice], Projection | None]:
    """The positions as east + i north, and their projection."""
    latitudes = np.array([_signed_degrees(row, "latitude", "N", "S") for row in rows], float)
    longitudes = np.array([_signed_degrees(row, "longitude", "E", "W") for row in rows], float)
    for row, latitude, longitude in zip(rows, latitudes, longitudes, strict=True):
        if abs(latitude) > 90 or abs(longitude) > 360:
            raise row.error(f"latitude {latitude:g}, longitude {longitude:g} is not on Earth", "Write decimal degrees")
    if on_earth := projected(latitudes, longitudes, crs):
        return [_Choice(on_earth[0])], on_earth[1]

    projection = Projection(crs) if crs else None
    named = without_false_fixes(_numbers(rows, "east") + 1j * _numbers(rows, "north"))
    if np.isfinite(named).any():
        return [_Choice(named)], projection
    unnamed = without_false_fixes(_numbers(rows, "x") + 1j * _numbers(rows, "y"))
    if not np.isfinite(unnamed).any():
        raise InputError(rows[0].path, "no row holds a position", "Check the file")
    return [_Choice(unnamed, _X_EAST), _Choice(unnamed.imag + 1j * unnamed.real, _X_NORTH)], projection


def _signed_degrees(row: Row, column: str, positive: str, negative: str) -> float | None:
    """A latitude or a longitude, whose hemisphere may follow it as a letter, in its cell or in another column."""
    cell, side = row.cells.get(column, ""), row.cells.get(f"{column}_side", "")[:1].upper()
    if lettered := re.fullmatch(rf"(.*\d)\W*([{positive}{negative}])", cell.upper()):
        cell, side = lettered.groups()
    value = replace(row, cells={column: cell}).optional_number(column)
    if value is None or not side:
        return value
    if side not in (positive, negative) or (value < 0 and side == positive):
        raise row.error(f"the {column} {value:g} cannot be in the hemisphere {side}")
    return -abs(value) if side == negative else value


def _angles(rows: list[Row]) -> tuple[str | None, list[_Choice]]:
    """The column that gives the direction, and its angles in degrees."""
    header = rows[0].header
    column = _first_present(header, "heading", "compass", "yaw", "quat_w")
    if column is None:
        unread = f" These columns were not read: {', '.join(header.unread)}." if header.unread else ""
        log.warning("%s has no column heading_deg, so only its positions are used.%s", header.path, unread)
        return None, [_Choice(np.full(len(rows), np.nan))]
    if column == "quat_w":
        x, y, z, w = (_numbers(rows, f"quat_{axis}") for axis in "xyzw")
        return column, [_Choice(np.degrees(np.arctan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)))]
    values = _without_placeholders(_numbers(rows, column))
    if column in header.units:
        return column, [_Choice(values)]
    name = header.written[column]
    return column, [_Choice(values, f"{name} is in degrees"), _Choice(np.degrees(values), f"{name} is in radians")]


def _without_placeholders(angles_deg: Array) -> Array:
    """With gaps for numbers such as -999. An angle may pass a full turn only in a series that gets there smoothly."""
    steps = np.diff(angles_deg[np.isfinite(angles_deg)])
    is_unwrapped = (np.abs(steps) < 180).all() and (np.abs(angles_deg) <= 360).any()
    return angles_deg if is_unwrapped else np.where(np.abs(angles_deg) > 360, np.nan, angles_deg)


def _headings(column: str | None, angles_rad: Array, position: _Choice) -> list[_Choice]:
    """Headings clockwise from north. A yaw, unlike a heading, runs from the first axis towards the second."""
    if column not in _YAW_COLUMNS or position.assumption == _X_NORTH:
        return [_Choice(angles_rad)]
    if position.assumption == _X_EAST:
        return [_Choice(np.pi / 2 - angles_rad)]
    return [
        _Choice(np.pi / 2 - angles_rad, "yaw runs from east to north"),
        _Choice(angles_rad, "yaw runs from north to east"),
    ]


def _doubt(header: Header, direction: str | None, positions: list[_Choice], angles: list[_Choice]) -> InputError | None:
    """Why the first reading cannot be taken on trust, if it cannot."""
    unsettled = "and the images do not settle it"
    if len(positions) > 1:
        cause = f"x could be east or north, {unsettled}"
        return InputError(header.path, cause, "Name the columns east_m and north_m")
    if len(angles) > 1 and not (np.abs(angles[0].values) > _MOST_RADIANS).any():
        cause = f"{direction} could be in degrees or radians, {unsettled}"
        return InputError(header.path, cause, f"Name the column {direction}_deg or {direction}_rad")
    axes = [column for column in header.written if column in ("east", "north")]
    if direction in _YAW_COLUMNS and axes[:1] != ["east"]:
        cause = f"the yaw could run from east to north or from north to east, {unsettled}"
        return InputError(header.path, cause, "Give a column heading_deg, clockwise from north")
    return None
