"""Making a recording's mosaics, its trajectory and their page."""

from collections import Counter
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from fathomer.core.arrays import Array, PathLike, size_of
from fathomer.core.concurrency import one_blas_thread, prefetched
from fathomer.core.errors import InputError
from fathomer.core.progress import log, tracked
from fathomer.io.csv_files import write_table
from fathomer.io.files import output_folder
from fathomer.io.images import write_image
from fathomer.reports.page import Report, data_url
from fathomer.reports.table import Table
from fathomer.sonar.mapping.canvas import Canvas, with_scale_bar
from fathomer.sonar.mapping.links import find_revisits, follow
from fathomer.sonar.mapping.navigation import navigation_poses, read_navigation
from fathomer.sonar.mapping.pose_graph import adjust
from fathomer.sonar.mapping.registration import working_scale
from fathomer.sonar.mapping.rigid import angle_of, moved, rigid
from fathomer.sonar.matching.matcher import Matcher, load_matcher
from fathomer.sonar.recordings.geometry import FanShape
from fathomer.sonar.recordings.recording import Recording, open_recording

_SEGMENTS_ON_PAGE = 6


@dataclass(frozen=True)
class Pose:
    """Where the sonar was. Without navigation, each segment starts at zero, facing +y."""

    frame: int
    name: str
    segment: int
    x: float  # east, or to starboard of the start
    y: float  # north, or ahead of the start
    heading_deg: float  # clockwise from +y


@dataclass(frozen=True)
class Segment:
    """The blend of some frames whose places are known relative to each other."""

    number: int
    frames: int
    image: Array  # grey, zero where no frame reaches
    unit_per_px: float
    corner: tuple[float, float]  # the x and y of the top left pixel


@dataclass(frozen=True)
class Mosaic:
    """The segments, largest first, and every frame's pose."""

    segments: list[Segment]
    trajectory: list[Pose]
    unit: str
    plane: str
    revisits: int

    def to_json(self) -> dict[str, Any]:
        """A summary as plain values."""
        counts = Counter(pose.segment for pose in self.trajectory)
        return {
            "frames": len(self.trajectory),
            "segments": len(counts),
            "revisits": self.revisits,
            "unit": self.unit,
            "plane": self.plane,
        }

    def table(self) -> Table:
        """For people."""
        return Table("Mosaic", list(self.to_json()), [list(self.to_json().values())])


def mosaic(
    recording: PathLike | Recording,
    out: PathLike | None = None,
    matcher: Matcher | None = None,
    navigation: PathLike | None = None,
    navigation_sigma_m: float = 0.5,
    **options: Any,
) -> Mosaic:
    """Register a sequence, adjust its poses and blend it. With `out`, write the pictures, trajectory.csv and a page."""
    recording = recording if isinstance(recording, Recording) else open_recording(recording, **options)
    matcher, first = matcher or load_matcher(), next(iter(recording))
    if navigation is not None and (first.unit != "m" or not navigation_sigma_m > 0):
        raise InputError(
            navigation, "it needs a recording in metres and a positive sigma", "Give the recording's geometry"
        )
    fixes = {} if navigation is None else read_navigation(navigation, recording)
    per_px = first.unit_per_px / working_scale(first)
    with one_blas_thread():
        track = follow(recording, matcher, per_px)
        track.links += find_revisits(track, matcher)
    known = navigation_poses(fixes, track, per_px)
    poses = adjust(track, known, navigation_sigma_m / per_px)
    navigated = {track.segments[node] for node in known}  # these share one frame of reference
    numbers: dict[int, int] = {}
    segments = [numbers.setdefault(-1 if segment in navigated else segment, len(numbers)) for segment in track.segments]
    trajectory = [
        Pose(
            node.index,
            recording.name(node.index),
            segment,
            pose[0, 2] * per_px,
            -pose[1, 2] * per_px,
            np.degrees(angle_of(pose)),
        )
        for node, segment, pose in zip(track.nodes, segments, poses, strict=True)
    ]
    if len(numbers) > 1:
        log.warning("The sequence breaks into %d segments, where neighbouring frames do not register.", len(numbers))
    revisits = sum(link.is_revisit for link in track.links)
    result = Mosaic(
        _blend(recording, trajectory, {node.index: node.shape for node in track.nodes}),
        trajectory,
        first.unit,
        first.plane,
        revisits,
    )
    if out is not None:
        _write(output_folder(out), result, recording.path)
    return result


def _blend(recording: Recording, trajectory: list[Pose], shapes: dict[int, FanShape]) -> list[Segment]:
    """One picture for each segment of several frames. The world is in `unit`, with y down."""

    def placement(pose: Pose, fan: FanShape) -> Array:
        scale = np.diag([fan.unit_per_px, fan.unit_per_px, 1])
        return rigid(np.radians(pose.heading_deg), pose.x, -pose.y) @ scale @ rigid(0, *-np.array(fan.apex_px))

    segments, finest = [], min(shape.unit_per_px for shape in shapes.values())
    for rank, (number, frames) in enumerate(Counter(pose.segment for pose in trajectory).most_common()):
        if frames > 1 or not rank:
            poses = {pose.frame: pose for pose in trajectory if pose.segment == number}
            canvas = Canvas([(placement(pose, shapes[n]), shapes[n].size) for n, pose in poses.items()], 1 / finest)
            for index, fan in tracked(prefetched(recording.read(list(poses))), "Blending", frames):
                canvas.add(fan.image, placement(poses[index], fan.shape))
            image = canvas.image()
            rows, columns = (np.flatnonzero(image.any(axis=axis)) if image.any() else np.arange(1) for axis in (1, 0))
            x, y = moved(np.linalg.inv(canvas.from_world), np.array([columns[0], rows[0]])).tolist()
            segments.append(
                Segment(
                    number,
                    frames,
                    image[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1],
                    1 / canvas.zoom,
                    (x, -y),
                )
            )
    return segments


def _write(out: Path, result: Mosaic, source: Path) -> None:
    header = [f"{field.name}_{result.unit}" if field.name in "xy" else field.name for field in fields(Pose)]
    write_table(
        out / "trajectory.csv", [*header, "plane"], ((*astuple(pose), result.plane) for pose in result.trajectory)
    )
    label = {"m": f"m ({result.plane} plane)", "bin": "range bins", "px": "px"}[result.unit]
    report = Report(f"Sonar mosaic: {source}").tables(result.table())
    for rank, segment in enumerate(result.segments):
        picture = with_scale_bar(segment.image, segment.unit_per_px, label)
        write_image(out / (f"mosaic-segment-{segment.number}.png" if rank else "mosaic.png"), picture)
        if rank < _SEGMENTS_ON_PAGE:
            poses = [pose for pose in result.trajectory if pose.segment == segment.number]
            data = {
                "image": data_url(picture[: len(segment.image)]),
                "corner": segment.corner,
                "extent": [side * segment.unit_per_px for side in size_of(segment.image)],
                "unit": label,
                "track": {name: [getattr(pose, name) for pose in poses] for name in ("x", "y", "frame")},
            }
            report.widget(
                f"Segment {segment.number}: {segment.frames} frames", Path(__file__).with_name("viewer.js"), data
            )
    report.write(out / "report.html")
