"""Opening any recording."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fathomer.core.arrays import PathLike
from fathomer.core.errors import InputError
from fathomer.core.settings import merged
from fathomer.io.bags import is_bag
from fathomer.io.documents import read_mapping
from fathomer.io.files import child_named, existing
from fathomer.io.frames import Frames, select
from fathomer.io.sources import open_frames
from fathomer.sonar.recordings import aris, oculus
from fathomer.sonar.recordings.geometry import Fan, Ping, image_fan, image_ping, ping_fan
from fathomer.sonar.recordings.options import Geometry, RecordingOptions
from fathomer.sonar.recordings.pings import Pings


@dataclass(frozen=True)
class Recording:
    """A sequence of sonar frames, of which none is read until it is asked for."""

    path: Path
    source: Frames | Pings
    geometry: Geometry
    indices: Sequence[int]  # the selected positions

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[Fan]:
        return (fan for _, fan in self.read(self.indices))

    def name(self, index: int) -> str:
        """What to call a frame in results."""
        return self.source.name(index)

    def read(self, indices: Sequence[int]) -> Iterator[tuple[int, Fan]]:
        """The frames at these increasing positions, without the damaged ones."""
        source, any_read = self.source, False
        lossy = isinstance(source, Frames) and source.lossy
        for index, frame in zip(indices, source.read(indices), strict=True):
            if frame is None:
                continue
            any_read = True
            if not isinstance(frame, Ping) and self.geometry.fov_deg is None:
                yield index, image_fan(frame, self.geometry, lossy)
            else:
                yield (
                    index,
                    ping_fan(frame if isinstance(frame, Ping) else image_ping(frame, self.geometry), self.geometry),
                )
        if not any_read:
            raise InputError(self.path, "none of the chosen frames can be read", "Check the frames named above")

    def frame(self, index: int) -> Fan:
        """One frame, by its position in the whole recording."""
        if not 0 <= index < len(self.source):
            raise InputError(self.path, f"it has no frame {index}", f"Choose from 0 to {len(self.source) - 1}")
        return next(self.read([index]))[1]


def _source(path: Path, topic: str | None) -> Frames | Pings:
    if path.is_file() and not is_bag(path):
        with path.open("rb") as file:
            start = file.read(16)
        if start.startswith(aris.SIGNATURE):
            return aris.Aris(path)
        if start.startswith((oculus.MESSAGE_ID, oculus.LOG_MAGIC)):
            return oculus.OculusFile(path, start.startswith(oculus.LOG_MAGIC))
        if start.startswith(oculus.SQLITE_MAGIC):
            return oculus.OculusDatabase(path)
        if path.suffix.lower() in (".aris", ".ddf", ".oculus", ".raw"):
            raise InputError(
                path, "it does not start as an ARIS (DDF 5) or Oculus recording does", "Copy or export it again"
            )
    return open_frames(path, grey=True, topic=topic, square_pixels=True)


def open_recording(path: PathLike, **options: Any) -> Recording:
    """An ARIS or Oculus file, a ROS bag, a video, an image or a folder of images."""
    given = RecordingOptions.of(options).given()
    path = existing(path)
    source, frames = _source(path, given.pop("topic", None)), given.pop("frames", None)
    file = given.pop("geometry", None)
    if file is None and isinstance(source, Frames):
        file = child_named(path if path.is_dir() else path.parent, "sonar.yaml", "sonar.yml", "sonar.json")
    geometry = Geometry.parse(merged(read_mapping(file) if file else {}, given), file or "the geometry options")
    return Recording(path, source, geometry, select(len(source), frames, path))
