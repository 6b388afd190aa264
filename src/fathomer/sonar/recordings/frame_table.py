"""The table beside a recording's images that gives each frame its own geometry, time and navigation."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self, cast, get_args

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.io.csv_files import MissingColumnsError, Row, read_table, write_table
from fathomer.io.files import IMAGE_SUFFIXES, children
from fathomer.io.frames import Frames, in_seconds
from fathomer.io.image_files import ImageFiles
from fathomer.sonar.recordings.fan import Fan, Fix, Unit
from fathomer.sonar.recordings.options import Geometry

TABLE_NAME = "frames.csv"
TABLE_SUFFIXES = (".csv", ".tsv", ".txt")

_GEOMETRY_NUMBERS = ("fov_deg", "near_m", "far_m", "altitude_m", "metres_per_px")
_FIX_NUMBERS = ("east_m", "north_m", "latitude_deg", "longitude_deg", "heading_deg")
_WRITTEN = ("frame", "name", "unit_per_px", "unit", "plane", "apex_x_px", "apex_y_px", "scale_known", "time_s")
_COLUMNS = {
    **dict.fromkeys((*_WRITTEN, *_FIX_NUMBERS), ()),
    "frame": ("index", "ping"),
    "name": ("file", "file_name", "image"),
    "time_s": ("time",),
    "fov_deg": ("fov",),
    "near_m": ("near", "min_range"),
    "far_m": ("far", "range", "max_range"),
    "altitude_m": ("altitude",),
    "metres_per_px": ("meters_per_px",),
    "east_m": ("east", "easting"),
    "north_m": ("north", "northing"),
    "latitude_deg": ("latitude", "lat"),
    "longitude_deg": ("longitude", "lon"),
    "heading_deg": ("heading",),
}
_LENGTH_UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048}
_ANGLE_UNITS = {"deg": 1.0, "\N{DEGREE SIGN}": 1.0, "rad": 180 / np.pi}
_UNITS = {
    **dict.fromkeys(("near_m", "far_m", "altitude_m", "east_m", "north_m"), _LENGTH_UNITS),
    **dict.fromkeys(("fov_deg", "latitude_deg", "longitude_deg", "heading_deg"), _ANGLE_UNITS),
    "time_s": {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9},
}
_GEOMETRY_COLUMNS = (*_GEOMETRY_NUMBERS, "unit_per_px", "apex_x_px")
_TELLING_COLUMNS = (*_GEOMETRY_COLUMNS, "time_s", "east_m", "latitude_deg")  # a table has at least one of these
_TRUE = ("1", "true", "yes")


class _Scale(NamedTuple):
    """The scale at which `convert` drew a fan."""

    unit_per_px: float
    unit: Unit
    scale_known: bool


class FrameTable:
    """A table's rows, one for each frame of a source."""

    def __init__(self, rows: Sequence[Row], stated: Geometry) -> None:
        """`stated` is the geometry of the options and of sonar.yaml, which holds for every frame."""
        self.path = rows[0].path
        own_geometries = [_own_geometry(row) for row in rows]
        self._scales = [_scale(row) for row in rows]
        for name in stated.given():
            _refuse_if_varying(self.path, name, [own.get(name) for own in own_geometries])
            if name in ("far_m", "metres_per_px"):
                _refuse_if_varying(self.path, name, [scale and scale.unit_per_px for scale in self._scales])
                self._scales = [None] * len(rows)
        self._geometries = [
            Geometry.parse(own | stated.given(), f"{row.path}, line {row.line}")
            for row, own in zip(rows, own_geometries, strict=True)
        ]
        times_s = in_seconds(np.array([row.optional_number("time_s") for row in rows], float))
        self.times_s: Array | None = None if np.isnan(times_s).all() else times_s
        self.fixes = _fixes(rows)

    @classmethod
    def read(cls, path: Path, source: Frames, stated: Geometry, is_named: bool) -> Self | None:
        """None for a file that was merely found beside the frames, if it is about something else."""
        try:
            rows = read_rows(path)
        except MissingColumnsError:
            if is_named:
                raise
            return None
        if isinstance(source, ImageFiles):
            found = _rows_of_images(rows, source.files)
            if found == [None] and not is_named:  # an image by itself, such as a patch that was saved among the frames
                return None
        else:
            found = _rows_by_position(rows, len(source))
        if None in found:
            missing = source.name(found.index(None))
            if not is_named and rows[0].header.written.keys().isdisjoint(_GEOMETRY_COLUMNS):
                log.warning("%s: it has no row for the frame %s, so it is not used for any.", path, missing)
                return None
            raise InputError(path, f"it has no row for the frame {missing}", "Add one, or remove the frame")
        return cls(cast(list[Row], found), stated)

    def geometry(self, index: int) -> Geometry:
        """A frame's whole geometry."""
        return self._geometries[index]

    def scaled(self, index: int, fan: Fan) -> Fan:
        """A converted fan with the scale that it had before it became an image."""
        scale = self._scales[index]
        return fan if scale is None else replace(fan, **scale._asdict())


def read_rows(path: Path) -> list[Row]:
    """A table's rows, in its own order."""
    return read_table(path, _COLUMNS, *([name] for name in _TELLING_COLUMNS), units=_UNITS)


def _refuse_if_varying(path: Path, name: str, values: Iterable[object]) -> None:
    if len(set(values)) > 1:
        cause = f"this is one value for all frames, but {path} gives each its own"
        raise InputError(Geometry.spelling(name), cause, "State it in one place")


def _own_geometry(row: Row) -> dict[str, Any]:
    geometry: dict[str, Any] = {name: row.number(name) for name in _GEOMETRY_NUMBERS if name in row.header.written}
    if "apex_x_px" in row.header.written or "apex_y_px" in row.header.written:
        geometry |= {"apex_px": (row.number("apex_x_px"), row.number("apex_y_px")), "layout": "fan"}
    if "plane" in row.header.written:
        geometry["plane"] = row.text("plane")
    return geometry


def _scale(row: Row) -> _Scale | None:
    if "unit_per_px" not in row.header.written:
        return None
    unit, unit_per_px = row.text("unit").lower(), row.number("unit_per_px")
    if unit not in get_args(Unit) or unit_per_px <= 0:
        raise row.error(f"the scale is {unit_per_px:g} {unit} a pixel", "Write a positive number of m, bin or px")
    is_known = row.cells.get("scale_known", "true").lower() in _TRUE
    return _Scale(unit_per_px, cast(Unit, unit), is_known)


def _fixes(rows: Sequence[Row]) -> list[Fix | None]:
    columns = list(_FIX_NUMBERS)
    if _headings_may_be_radians(rows):
        message = "%s: its headings could be degrees or radians, so they are left out. Name them heading_deg or _rad."
        log.warning(message, rows[0].path)
        columns.remove("heading_deg")
    return [_fix(row, columns) for row in rows]


def _headings_may_be_radians(rows: Sequence[Row]) -> bool:
    header = rows[0].header
    if header.written.get("heading_deg", "").lower() != "heading" or "heading_deg" in header.units:
        return False
    return all(abs(row.optional_number("heading_deg") or 0.0) <= 2 * np.pi for row in rows)


def _fix(row: Row, columns: Sequence[str]) -> Fix | None:
    values: dict[str, Any] = {name: row.optional_number(name) for name in columns}
    return Fix(**values) if any(value is not None for value in values.values()) else None


def _name_key(name: str) -> str:
    """A frame's name without folder or suffix, nor what a spreadsheet adds or drops: an apostrophe, leading zeros."""
    file = Path(name.removeprefix("'").replace("\\", "/").lower())
    stem = file.stem if file.suffix in IMAGE_SUFFIXES else file.name
    return str(int(stem)) if stem.isdecimal() else stem


def _rows_of_images(rows: Sequence[Row], files: Sequence[Path]) -> list[Row | None]:
    """Each file's row: by its name, or by its position in its folder where the `frame` cells are not names."""
    in_folder = children(files[0].parent, IMAGE_SUFFIXES) if len(files) == 1 else list(files)
    column = next((name for name in ("name", "frame") if name in rows[0].header.written), None)
    keys = [] if column is None else [_name_key(row.text(column)) for row in rows]
    are_numbers = column is None or all(row.text(column).isdecimal() for row in rows)
    are_names = bool(keys) and set(keys) <= {_name_key(file.name) for file in in_folder}
    if column == "name" or are_names or not are_numbers:
        by_name = _unique(keys, rows)
        return [by_name.get(_name_key(file.name)) for file in files]
    by_file = dict(zip(in_folder, _rows_by_position(rows, len(in_folder)), strict=True))
    return [by_file.get(file) for file in files]


def _rows_by_position(rows: Sequence[Row], total: int) -> list[Row | None]:
    """In the table of a converted video, `frame` counts the original's frames, so there the order decides."""
    written = rows[0].header.written
    if "frame" not in written or "unit_per_px" in written:
        if len(rows) != total:
            cause = f"it has {len(rows)} rows for {total} frames"
            raise InputError(rows[0].path, cause, "Give one row for each, or move it if it is about other frames")
        return list(rows)
    for row in rows:
        if row.number("frame") not in range(total):
            cause = f"frame {row.text('frame')} is not among the recording's {total}"
            raise row.error(cause, "Count frames from 0, or name their files")
    by_position = _unique([int(row.number("frame")) for row in rows], rows)
    return [by_position.get(position) for position in range(total)]


def _unique(keys: Sequence[Any], rows: Sequence[Row]) -> dict[Any, Row]:
    by_key: dict[Any, Row] = {}
    for key, row in zip(keys, rows, strict=True):
        if by_key.setdefault(key, row) is not row:
            raise row.error(f"the frame {key} is listed twice", "Keep one row")
    return by_key


def table_row(index: int, name: str, fan: Fan) -> dict[str, Any]:
    """What must be known about a fan's image to make the fan again."""
    fix = fan.fix or Fix()
    values = index, name, fan.unit_per_px, fan.unit, fan.plane, *fan.apex_px, fan.scale_known, fan.time_s
    return dict(zip(_WRITTEN, values, strict=True)) | {column: getattr(fix, column) for column in _FIX_NUMBERS}


def written_rows(path: Path) -> list[dict[str, Any]]:
    """The rows that `write_rows` wrote."""
    rows = []
    for row in read_rows(path):
        numbers = ("unit_per_px", "apex_x_px", "apex_y_px", "time_s", *_FIX_NUMBERS)
        values: dict[str, Any] = {**row.cells, **{column: row.optional_number(column) for column in numbers}}
        values["frame"] = int(row.number("frame"))
        values["name"] = row.text("name").removeprefix("'")
        values["scale_known"] = row.text("scale_known").lower() in _TRUE
        rows.append(values)
    return rows


def write_rows(path: Path, rows: Sequence[dict[str, Any]]) -> None:
    """Write the table, with only those navigation columns that hold something."""
    measured = [column for column in _FIX_NUMBERS if any(row[column] is not None for row in rows)]
    columns = [*_WRITTEN, *measured]
    write_table(path, columns, ([row[column] for column in columns] for row in rows))
