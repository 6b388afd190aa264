"""A mosaic's files: pictures that a GIS can place, and the track as CSV and in TUM format."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from xml.sax.saxutils import escape

import cv2
import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.progress import log
from fathomer.io.csv_files import write_table
from fathomer.io.images import write_image
from fathomer.io.results import Results
from fathomer.sonar.mapping.blending.rendering import PlacedFrame
from fathomer.sonar.mapping.mosaics.maps import Mosaic, Segment
from fathomer.sonar.mapping.navigation.earth import Projection
from fathomer.sonar.mapping.poses import HEADING, POSITION

SEGMENT_PICTURES = "mosaic-segment-*.png"
FILES = (
    "mosaic.png",
    "mosaic.pgw",
    "mosaic.png.aux.xml",
    "mosaic.tif",
    SEGMENT_PICTURES,
    "mosaic-segment-*.pgw",
    "trajectory.csv",
    "trajectory.tum",
    "trajectory-segment-*.tum",
    "report.html",
)
_WHITE_SHARE = 0.001  # of the pixels are brightened to white


def picture_name(mosaic: Mosaic, segment: Segment) -> str:
    """The file that holds a segment's picture."""
    return f"mosaic{_name_ending(mosaic, segment)}.png"


def _name_ending(mosaic: Mosaic, segment: Segment) -> str:
    return "" if segment is mosaic.segments[0] else f"-segment-{segment.number}"


def write_files(
    results: Results,
    mosaic: Mosaic,
    placed: Sequence[Sequence[PlacedFrame]],
    projection: Projection | None,
) -> None:
    """Write everything but the page. `placed` holds the frames of each of the mosaic's segments."""
    with results.file("trajectory.csv") as path:
        _write_csv(path, mosaic)
    times_s = {pose.frame: pose.time_s for pose in mosaic.trajectory}
    for segment, frames in zip(mosaic.segments, placed, strict=True):
        ending = _name_ending(mosaic, segment)
        with results.file(picture_name(mosaic, segment)) as path:
            write_image(path, brightened(segment.image))
        with results.file(f"mosaic{ending}.pgw") as path:
            path.write_text(_world_file(segment))
        with results.file(f"trajectory{ending}.tum") as path:
            path.write_text(_tum(frames, [times_s[frame.record.index] for frame in frames]))
    if projection is not None:
        _write_place_on_earth(results, mosaic.segments[0], projection)


def brightened(image: Array) -> Array:
    """A picture whose greys are stretched to fill their range. Zero stays zero."""
    counts = cv2.calcHist([image], [0], image, [256], [0, 256]).ravel().cumsum(dtype=float)
    white = max(int(np.searchsorted(counts, (1 - _WHITE_SHARE) * counts[-1])), 1)
    return cv2.convertScaleAbs(image, alpha=255 / white)


def _write_csv(path: Path, mosaic: Mosaic) -> None:
    header = ["frame", "name", "segment", f"x_{mosaic.unit}", f"y_{mosaic.unit}", "heading_deg", "plane"]
    header += ["time_s", "scale", "latitude_deg", "longitude_deg", "navigated"]
    in_unit = {segment.number for segment in mosaic.segments if segment.unit == mosaic.unit}
    navigated = {segment.number for segment in mosaic.segments if segment.navigated}
    rows = []
    for pose in mosaic.trajectory:
        x, y = (pose.x, pose.y) if pose.segment in in_unit else (None, None)
        place = [pose.frame, pose.name, pose.segment, x, y, pose.heading_deg, mosaic.plane]
        on_earth = [pose.latitude_deg, pose.longitude_deg]
        rows.append([*place, pose.time_s, pose.scale, *on_earth, int(pose.segment in navigated)])
    write_table(path, header, rows)


def _world_file(segment: Segment) -> str:
    """A pixel's steps across and down, and then the middle of the top left pixel."""
    values = segment.unit_per_px, 0.0, 0.0, -segment.unit_per_px, *segment.corner
    return "".join(f"{value:.10f}\n" for value in values)


def _tum(frames: Sequence[PlacedFrame], times_s: list[float | None]) -> str:
    """Poses with z up and the sonar looking along its own x. Unless all have times, frame numbers stand for them."""
    stamps = [frame.record.index for frame in frames] if None in times_s else times_s
    lines = ["# timestamp tx ty tz qx qy qz qw\n"]
    for stamp, frame in zip(stamps, frames, strict=True):
        (x, y), yaw = frame.pose[POSITION], np.pi / 2 - frame.pose[HEADING]
        lines.append(f"{stamp:.6f} {x:.4f} {y:.4f} 0 0 0 {np.sin(yaw / 2):.8f} {np.cos(yaw / 2):.8f}\n")
    return "".join(lines)


def _write_place_on_earth(results: Results, segment: Segment, projection: Projection) -> None:
    """A GeoTIFF, and the side file from which GDAL, QGIS and ArcGIS take the projection of the PNG."""
    with results.file("mosaic.png.aux.xml") as path:
        path.write_text(f"<PAMDataset><SRS>{escape(projection.wkt)}</SRS></PAMDataset>\n", encoding="utf-8")
    if find_spec("rasterio") is None:
        log.warning("A GIS can open mosaic.png in its place. For a GeoTIFF as well, install 'fathomer[maps]'.")
        return
    import rasterio

    step, (x, y), (height, width) = segment.unit_per_px, segment.corner, segment.image.shape
    from_pixel_corners = rasterio.Affine(step, 0, x - step / 2, 0, -step, y + step / 2)
    layout = {"width": width, "height": height, "count": 1, "dtype": "uint8", "nodata": 0, "compress": "deflate"}
    with rasterio.MemoryFile() as memory, results.file("mosaic.tif") as path:
        with memory.open(driver="GTiff", crs=projection.wkt, transform=from_pixel_corners, **layout) as raster:
            raster.write(segment.image, 1)
        path.write_bytes(memory.read())
