"""A mosaic's page."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fathomer.core.arrays import size_of
from fathomer.io.images import resize
from fathomer.reports.page import Report, data_url
from fathomer.sonar.mapping.blending.rendering import PlacedFrame
from fathomer.sonar.mapping.mosaics.maps import Mosaic, Segment, length_label
from fathomer.sonar.mapping.mosaics.outputs import brightened, picture_name
from fathomer.sonar.mapping.poses import HEADING, POSITION, on_map

_MOST_PIXELS = 12_000_000  # of one picture; phones refuse larger ones


def write_page(path: Path, mosaic: Mosaic, placed: Sequence[Sequence[PlacedFrame]], source: str) -> None:
    """Write the page. `placed` holds the frames of each of the mosaic's segments."""
    report = Report(f"Sonar mosaic: {source}")
    report.verdict(mosaic.verdict, good=len(mosaic.segments) == 1 and not mosaic.warnings and not mosaic.partial)
    for warning in mosaic.warnings:
        report.text(warning)
    segments = [_drawn(mosaic, segment, frames) for segment, frames in zip(mosaic.segments, placed, strict=True)]
    report.widget("Map", Path(__file__).with_name("viewer.js"), {"segments": segments})
    report.tables(mosaic.table()).write(path)


def _drawn(mosaic: Mosaic, segment: Segment, frames: Sequence[PlacedFrame]) -> dict[str, Any]:
    """What the viewer needs of a segment."""
    width, height = size_of(segment.image)
    shrink = min(1.0, (_MOST_PIXELS / segment.image.size) ** 0.5)
    picture = resize(brightened(segment.image), (max(round(shrink * width), 1), max(round(shrink * height), 1)))
    step, label = segment.unit_per_px, length_label(segment.unit, mosaic.plane)
    directions = ("east", "north") if segment.navigated else ("starboard of the start", "ahead of the start")
    return {
        "number": segment.number,
        "file": picture_name(mosaic, segment),
        "image": data_url(picture),
        "left": segment.corner[0] - step / 2,
        "top": segment.corner[1] + step / 2,
        "width": width * step,
        "height": height * step,
        "axes": [f"{direction}, {label}" for direction in directions],
        "frames": [_frame(frame) for frame in frames],
    }


def _frame(frame: PlacedFrame) -> dict[str, Any]:
    outline = on_map(frame.pose, frame.record.outline).round(2)
    x, y = frame.pose[POSITION].round(3).tolist()
    return {
        "index": frame.record.index,
        "name": frame.record.name,
        "x": x,
        "y": y,
        "heading": round(float(np.degrees(frame.pose[HEADING])) % 360, 1),
        "outline": {"x": outline.real.tolist(), "y": outline.imag.tolist()},
    }
