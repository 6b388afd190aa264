"""Writing a recording's fans as images or a video."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from fathomer.core.arrays import PathLike, Size, size_of
from fathomer.core.concurrency import prefetched
from fathomer.core.progress import tracked
from fathomer.io.files import IMAGE_SUFFIXES, children, write_json
from fathomer.io.image_files import ImageFiles
from fathomer.io.images import write_image
from fathomer.io.ledger import stamp
from fathomer.io.results import Results
from fathomer.sonar.patches import resize_fan
from fathomer.sonar.recordings.fan import Fan
from fathomer.sonar.recordings.frame_table import TABLE_NAME, table_row, write_rows, written_rows
from fathomer.sonar.recordings.recording import GEOMETRY_NAMES, Recording, open_recording

_VIDEO_NAME, _SHARED_GEOMETRY_NAME = "fans.mp4", "sonar.json"
_FPS_OF_STILLS = 10.0

TableRows = list[dict[str, Any]]


@dataclass(frozen=True)
class Conversion:
    """What `convert` wrote."""

    out: Path
    frames: int
    unit: str
    unit_per_px: float  # of the first frame
    plane: str

    @property
    def verdict(self) -> str:
        """The same in a plain sentence."""
        written = f"Wrote {self.frames} {'fan' if self.frames == 1 else 'fans'} to {self.out}"
        if self.unit != "m":
            return f"{written}. The sonar's range is not known, so they have no scale in metres."
        return f"{written}. In the first, a pixel is {self.unit_per_px:.4g} m in the {self.plane} plane."


def convert(
    recording: PathLike, out: PathLike, video: bool = False, *, overwrite: bool = False, **options: Any
) -> Conversion:
    """Write each fan as a PNG, or all as fans.mp4, with each frame's geometry, time and navigation in frames.csv.

    The result opens as a recording with no options. `options` are `RecordingOptions`.

    >>> write_image(Path("ping.png"), np.full((100, 60), 50, np.uint8))
    >>> convert("ping.png", "fans", fov_deg=60, far_m=10).frames
    1
    >>> open_recording("fans").frame(0).unit_per_px
    0.1
    """
    opened = open_recording(recording, **options)
    names = [] if video else [opened.name(index) for index in opened.indices]
    results = Results(
        out,
        "sonar convert",
        inputs=[opened.path, opened.files],
        files=[TABLE_NAME, *GEOMETRY_NAMES, *([_VIDEO_NAME] if video else [])],
        frames={name: [f"{name}.png"] for name in names},
        series=f"{_identity(opened)} {options.get('topic')} {opened.geometry.given()} {video}",
        is_data=True,
        overwrite=overwrite,
    )
    with results:
        fans = results.until_stopped(tracked(prefetched(opened.read(opened.indices)), "Converting", len(opened)))
        rows = _write_video(results, opened, fans) if video else _write_images(results, opened, fans)
        _write_geometry(results, rows)
    return Conversion(results.folder, len(rows), rows[0]["unit"], rows[0]["unit_per_px"], rows[0]["plane"])


def _identity(recording: Recording) -> str:
    """What tells a recording from others, even from one that had its name. A folder's images are one recording."""
    first = recording.source.files[0]
    if isinstance(recording.source, ImageFiles):
        first = next(iter(children(first.parent, IMAGE_SUFFIXES)), first)
    return f"{first.resolve()} {stamp(first)}"


def _write_images(results: Results, recording: Recording, fans: Iterable[tuple[int, Fan]]) -> TableRows:
    rows = []
    for index, fan in fans:
        name = recording.name(index)
        with results.file(f"{name}.png", frame=name) as path:
            write_image(path, fan.image)
        rows.append(table_row(index, name, fan))
    return rows


def _write_video(results: Results, recording: Recording, fans: Iterable[tuple[int, Fan]]) -> TableRows:
    from fathomer.io.video import video_writer

    rows, size = [], None
    with results.file(_VIDEO_NAME) as path, video_writer(path, recording.source.fps or _FPS_OF_STILLS) as append:
        for index, fan in fans:
            size = size or size_of(fan.image)
            fitted = _fitted(fan, size)
            append(fitted.image)
            rows.append(table_row(index, recording.name(index), fitted))
    return rows


def _fitted(fan: Fan, size: Size) -> Fan:
    """A whole fan in a video's one size, which is that of its first frame."""
    if size_of(fan.image) == size:
        return fan
    own_size = np.array(size_of(fan.image))
    zoom = float(np.min(size / own_size))
    width, height = np.maximum(np.rint(own_size * zoom), 1).astype(int).tolist()
    left, top = (size[0] - width) // 2, size[1] - height
    resized = resize_fan(fan.image, (width, height))
    image = cv2.copyMakeBorder(resized, top, 0, left, size[0] - width - left, cv2.BORDER_CONSTANT, value=0)
    apex_x, apex_y = (np.add(fan.apex_px, 0.5) * (width, height) / own_size - 0.5 + (left, top)).tolist()
    return replace(fan, image=image, apex_px=(apex_x, apex_y), unit_per_px=fan.unit_per_px / zoom)


def _write_geometry(results: Results, new_rows: TableRows) -> None:
    """Write the table, for these frames and for those that earlier runs left; and sonar.json, if one serves all."""
    earlier_table, earlier_frames = results.earlier(TABLE_NAME), results.earlier_frames()
    kept_rows = [row for row in written_rows(earlier_table) if row["name"] in earlier_frames] if earlier_table else []
    rows = sorted(kept_rows + new_rows, key=lambda row: row["frame"])
    with results.file(TABLE_NAME) as path:
        write_rows(path, rows)

    for name in GEOMETRY_NAMES:  # another recording's would be laid over the table
        (results.folder / name).unlink(missing_ok=True)
    first = rows[0]
    columns = "unit_per_px", "apex_x_px", "apex_y_px", "plane"
    if all(row["scale_known"] and all(row[column] == first[column] for column in columns) for row in rows):
        apex_px = first["apex_x_px"], first["apex_y_px"]
        with results.file(_SHARED_GEOMETRY_NAME) as path:
            write_json(path, {"metres_per_px": first["unit_per_px"], "apex_px": apex_px, "plane": first["plane"]})
