"""Opening any recording as a sequence of fans."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fathomer.core.arrays import Array, PathLike
from fathomer.core.errors import InputError
from fathomer.core.settings import merged
from fathomer.io.bags import BagImages, TopicSource, is_bag
from fathomer.io.documents import read_mapping
from fathomer.io.files import child_named, existing
from fathomer.io.frames import Frames, select
from fathomer.io.image_files import ImageFiles
from fathomer.io.intensity import SCALE_SAMPLES
from fathomer.sonar.recordings.drawing import Drawer, PingDrawer, PolarDrawer, image_drawer
from fathomer.sonar.recordings.fan import Fan, Fix
from fathomer.sonar.recordings.formats.pings import PingFile
from fathomer.sonar.recordings.formats.ros_navigation import bag_fixes
from fathomer.sonar.recordings.formats.table import open_source
from fathomer.sonar.recordings.frame_table import TABLE_NAME, TABLE_SUFFIXES, FrameTable
from fathomer.sonar.recordings.options import Geometry, RecordingOptions

GEOMETRY_NAMES = ("sonar.yaml", "sonar.yml", "sonar.json")


class Recording:
    """A sequence of sonar frames, of which none is read until it is asked for. Iterate over it for their fans."""

    def __init__(self, path: Path, options: RecordingOptions) -> None:
        if not is_bag(path):
            options.refuse(["topic", "navigation_topic"], because=f"{path} is not a ROS bag")
        self.path, self._navigation_topic = path, options.navigation_topic
        self.source = open_source(path, options.topic)
        self.indices: Sequence[int] = select(len(self.source), options.frames, path)  # the selected positions
        self.files = list(self.source.files)  # all that are read
        self.table: FrameTable | None = None
        if isinstance(self.source, Frames):
            self._read_image_geometry(self.source, options)
        else:
            self.geometry = stated_geometry(options, options.geometry)
            self.drawer = PingDrawer(self.geometry, self._samples)
        if options.geometry is not None:
            self.files.append(options.geometry)

    def _read_image_geometry(self, source: Frames, options: RecordingOptions) -> None:
        """A named file takes the place of the one of its kind beside the images."""
        folder = self.path if self.path.is_dir() else self.path.parent
        settings_files, table_file = _settings_files_in(folder), child_named(folder, TABLE_NAME)
        self.files += [file for file in (*settings_files, table_file) if file is not None]
        is_table_named = _is_table(options.geometry)
        if is_table_named:
            table_file = options.geometry
        elif options.geometry is not None:
            settings_files = [options.geometry]
        if len(settings_files) > 1:
            names = " and ".join(file.name for file in settings_files)
            raise InputError(folder, f"{names} both state the geometry", "Keep one, or name it with --geometry")
        self.geometry = stated_geometry(options, next(iter(settings_files), None))
        if table_file is not None:
            self.table = FrameTable.read(table_file, source, self.geometry, is_named=is_table_named)

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[Fan]:
        return (fan for _, fan in self.read(self.indices))

    def name(self, index: int) -> str:
        """What to call a frame in results."""
        return self.source.name(index)

    @cached_property
    def times_s(self) -> Array | None:
        """The time of every frame, selected or not, on the recording's own clock; None if it has no clock."""
        stated = None if self.table is None else self.table.times_s
        return self.source.times_s if stated is None else stated

    def navigation(self) -> list[Fix]:
        """The fixes that the recording holds for the selected frames."""
        return [fix for fix in map(self._fix, self.indices) if fix is not None]

    def read(self, indices: Sequence[int]) -> Iterator[tuple[int, Fan]]:
        """The frames at these increasing positions, without the damaged ones."""
        any_read = False
        for index, frame in zip(indices, self.source.read(indices), strict=True):
            if frame is not None:
                any_read = True
                yield index, self._fan(index, frame)
        if not any_read:
            raise self._unreadable()

    def frame(self, index: int) -> Fan:
        """One frame, by its position in the whole recording."""
        if not 0 <= index < len(self.source):
            raise InputError(self.path, f"it has no frame {index}", f"Choose from 0 to {len(self.source) - 1}")
        _, fan = next(self.read([index]))
        return fan

    @cached_property
    def drawer(self) -> Drawer:
        """How the frames are drawn. For images the first selected frames decide, whichever is asked for first."""
        assert isinstance(self.source, Frames)
        geometry = self._geometry_of(self.indices[0])
        far_is_shared = self.geometry.far_m is not None
        return image_drawer(self._samples(), geometry, self.path, far_is_shared, self.source.lossy)

    def _samples(self) -> Iterator[Any]:
        """The first readable frame of the selection and then, only if they are asked for, a few from all over it."""
        frames = (next(self.source.read([index])) for index in self.indices)
        first = next((frame for frame in frames if frame is not None), None)
        if first is None:
            raise self._unreadable()
        yield first
        others = self.source.read(self.source.spread(self.indices[1:], SCALE_SAMPLES))
        yield from (frame for frame in others if frame is not None)

    def _unreadable(self) -> InputError:
        return InputError(self.path, "none of the chosen frames can be read", "Check the frames named above")

    def _geometry_of(self, index: int) -> Geometry:
        return self.geometry if self.table is None else self.table.geometry(index)

    def _fan(self, index: int, frame: Any) -> Fan:
        fan = self.drawer.draw(frame, self._geometry_of(index))
        if self.table is not None:
            fan = self.table.scaled(index, fan)
        if fan.scale_known and index > self._first_range_change:
            fan = replace(fan, scale_known=False)
        return replace(fan, time_s=self._time_s(index), fix=self._fix(index))

    @cached_property
    def _first_range_change(self) -> float:
        """The position at which one far range for all polar images ends, since they change size there."""
        source, drawer = self.source, self.drawer
        if isinstance(source, ImageFiles | BagImages) and isinstance(drawer, PolarDrawer) and drawer.far_is_shared:
            for index, size in zip(self.indices, source.sizes(self.indices), strict=True):
                if size is not None and not drawer.shares_range(size):
                    return index
        return np.inf

    def _time_s(self, index: int) -> float | None:
        return None if self.times_s is None or np.isnan(self.times_s[index]) else float(self.times_s[index])

    def _fix(self, index: int) -> Fix | None:
        fix = self._fixes[index]
        return None if fix is None else fix._replace(time_s=self._time_s(index), frame=index)

    @cached_property
    def _fixes(self) -> Sequence[Fix | None]:
        if self.table is not None and any(self.table.fixes):
            return self.table.fixes
        if isinstance(self.source, TopicSource):
            return bag_fixes(self.source.bag, self.source.times_s, self._navigation_topic)
        if isinstance(self.source, PingFile):
            return [self.source.fix(index) for index in range(len(self.source))]
        return [None] * len(self.source)


def _settings_files_in(folder: Path) -> list[Path]:
    found = [child_named(folder, name) for name in GEOMETRY_NAMES]
    return [file for file in found if file is not None]


def _is_table(file: Path | None) -> bool:
    return file is not None and file.suffix.lower() in TABLE_SUFFIXES


def stated_geometry(options: RecordingOptions, file: Path | None) -> Geometry:
    """The geometry in a file, with the options laid over it."""
    given = options.as_group(Geometry)
    if file is None:
        return given
    if _is_table(file):
        raise InputError(file, "a table of frames applies only to stored images", "Leave --geometry out")
    return Geometry.parse(merged(read_mapping(file), given.given()), file)


def open_recording(path: PathLike, **options: Any) -> Recording:
    """An ARIS or Oculus file, a ROS bag, a video, an image or a folder of images. `options` are `RecordingOptions`.

    >>> from fathomer.io.images import write_image
    >>> write_image(Path("ping.png"), np.full((100, 60), 50, np.uint8))
    >>> fan = open_recording("ping.png", fov_deg=60, far_m=10).frame(0)
    >>> fan.unit_per_px, fan.unit, fan.scale_known
    (0.1, 'm', True)
    """
    return Recording(existing(path), RecordingOptions.of(options))
