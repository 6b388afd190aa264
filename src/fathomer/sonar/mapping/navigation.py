"""A vehicle's own idea of where each frame was taken."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fathomer.core.arrays import Array, PathLike
from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.io.csv_files import Row, read_table
from fathomer.sonar.mapping.links import Track
from fathomer.sonar.mapping.rigid import moved, rigid
from fathomer.sonar.recordings.recording import Recording

_COLUMNS = {
    "frame": ("index", "step_idx", "step", "ping"),
    "x": ("x_m", "pos_x", "east", "east_m", "easting"),
    "y": ("y_m", "pos_y", "north", "north_m", "northing"),
    "heading_deg": ("heading",),
    "heading_rad": (),
    "yaw_deg": (),
    "yaw_rad": (),
    **{f"quat_{axis}": (f"q{axis}",) for axis in "xyzw"},
}


def _direction(row: Row) -> float:
    """Where the sonar points, in radians from the x axis towards the y axis."""
    for name, to_radians in (("deg", np.pi / 180), ("rad", 1.0)):
        if f"heading_{name}" in row.cells:
            return np.pi / 2 - row.number(f"heading_{name}") * to_radians
        if f"yaw_{name}" in row.cells:
            return row.number(f"yaw_{name}") * to_radians
    if "quat_w" not in row.cells:
        raise InputError(
            row.path, "no column gives the sonar's direction", "Add heading_deg, yaw_deg, yaw_rad, or quat_x to quat_w"
        )
    x, y, z, w = (row.number(f"quat_{axis}") for axis in "xyzw")
    return float(np.arctan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z))


def read_navigation(path: PathLike, recording: Recording) -> dict[int, tuple[float, float, float]]:
    """x and y in metres and the direction, by frame. Without a frame column, there is one row a frame."""
    rows, total = read_table(path, _COLUMNS, ("x", "y")), len(recording.source)
    if "frame" not in rows[0].cells and len(rows) != total:
        raise InputError(path, f"it has {len(rows)} rows for {total} frames", "Add a frame column, counting from 0")
    named = {recording.name(index): index for index in range(total)}
    cells = [row.cells.get("frame", "") for row in rows]
    by_name = "frame" in rows[0].cells and not all(cell.replace(".", "").replace(",", "").isdecimal() for cell in cells)
    fixes = {}
    for position, (row, cell) in enumerate(zip(rows, cells, strict=True)):
        index = (
            named.get(cell, named.get(Path(cell).stem, -1)) if by_name else row.number("frame") if cell else position
        )
        if index not in range(total) or index in fixes:
            raise row.error(
                f"frame {cell} is repeated, or not among the recording's {total}",
                "Count frames from 0, or name their files",
            )
        fixes[int(index)] = row.number("x"), row.number("y"), _direction(row)
    return fixes


def navigation_poses(
    fixes: dict[int, tuple[float, float, float]], track: Track, unit_per_px: float
) -> dict[int, Array]:
    """Each node's pose in working pixels.

    East-north and north-east files look alike, so the one that agrees with the registered motion is taken.
    """

    def poses(clockwise: bool) -> dict[int, Array]:
        result = {}
        for node, frame in enumerate(track.nodes):
            if frame.index in fixes:
                x, y, direction = fixes[frame.index]
                east, north, heading = (y, x, direction) if clockwise else (x, y, np.pi / 2 - direction)
                result[node] = rigid(heading, east / unit_per_px, -north / unit_per_px)
        return result

    def disagreement(known: dict[int, Array]) -> float:
        gaps: Sequence[float] = [
            np.abs(moved(known[link.start] - known[link.end] @ link.motion, track.nodes[link.start].anchors)).mean()
            for link in track.links
            if link.start in known and link.end in known
        ]
        return float(np.sum(gaps))

    clockwise = disagreement(poses(True)) < 0.8 * disagreement(poses(False))
    if clockwise:
        log.info("The navigation agrees with the images when x is north and y is east, so it is read that way.")
    return poses(clockwise)
