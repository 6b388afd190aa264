"""Writing a recording's fans as images or a video."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from fathomer.core.arrays import Array, PathLike, size_of
from fathomer.core.concurrency import prefetched
from fathomer.core.errors import InputError
from fathomer.core.progress import tracked
from fathomer.io.csv_files import write_table
from fathomer.io.files import output_folder, write_json
from fathomer.io.images import write_image
from fathomer.sonar.recordings.geometry import Fan
from fathomer.sonar.recordings.recording import open_recording


@dataclass(frozen=True)
class Conversion:
    """What `convert` wrote."""

    out: Path
    frames: int
    unit: str
    unit_per_px: float  # of the first frame
    plane: str


def _like(fan: Fan, first: Fan) -> Array:
    """A frame whose settings changed, at the first frame's scale and place."""
    if fan.shape == first.shape:
        return fan.image
    scale = fan.unit_per_px / first.unit_per_px
    matrix = np.column_stack([scale * np.eye(2), np.subtract(first.apex_px, np.multiply(scale, fan.apex_px))])
    return cv2.warpAffine(fan.image, matrix, size_of(first.image))


def convert(recording: PathLike, out: PathLike, video: bool = False, **options: Any) -> Conversion:
    """Write each fan as a PNG, or all as fans.mp4, and each frame's geometry in frames.csv."""
    opened = open_recording(recording, **options)
    out = output_folder(out)
    if out.resolve() == (opened.path if opened.path.is_dir() else opened.path.parent).resolve() and hasattr(
        opened.source, "files"
    ):
        raise InputError(out, "the recording is in this folder, and could be overwritten", "Choose another --out")
    rows, first = [], None
    with ExitStack() as stack:
        if video:
            from fathomer.io.video import video_writer

            append = stack.enter_context(video_writer(out / "fans.mp4", opened.source.fps or 10))
        for index, fan in tracked(prefetched(opened.read(opened.indices)), "Converting", len(opened)):
            first = first or fan
            if video:
                append(_like(fan, first))
            else:
                write_image(out / f"{opened.name(index)}.png", fan.image)
            drawn = first if video else fan
            rows.append((index, opened.name(index), drawn.unit_per_px, drawn.unit, drawn.plane, *drawn.apex_px))
    assert first is not None
    write_table(out / "frames.csv", ("frame", "name", "unit_per_px", "unit", "plane", "apex_x_px", "apex_y_px"), rows)
    if first.unit == "m" and len({row[2:] for row in rows}) == 1:
        write_json(
            out / "sonar.json", {"metres_per_px": first.unit_per_px, "apex_px": first.apex_px, "plane": first.plane}
        )
    return Conversion(out, len(rows), first.unit, first.unit_per_px, first.plane)
