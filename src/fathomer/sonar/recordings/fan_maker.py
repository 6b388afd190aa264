"""Drawing frames that come one at a time as fans, through the same geometry as a recording's."""

import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from fathomer.core.arrays import Array, PathLike
from fathomer.core.errors import InputError
from fathomer.io.files import existing
from fathomer.io.frames import Frames
from fathomer.io.images import as_image, image_pixels
from fathomer.io.intensity import LiveScale
from fathomer.io.ros_messages import IMAGE_TYPES, message_pixels, message_type
from fathomer.sonar.recordings.drawing import Drawer, PingDrawer, PolarDrawer, image_drawer
from fathomer.sonar.recordings.fan import Fan
from fathomer.sonar.recordings.formats.ros_messages import DECODERS, ping_time_s
from fathomer.sonar.recordings.options import Geometry, RecordingOptions
from fathomer.sonar.recordings.polar import Ping
from fathomer.sonar.recordings.recording import Recording, stated_geometry


class FanMaker:
    """Turns frames that come one at a time into fans, as if they were one recording with these `RecordingOptions`.

    The first frame decides whether they are polar, their intensity scale, and which frames a far range applies to.

    >>> import numpy as np
    >>> maker = FanMaker(fov_deg=60, far_m=10)
    >>> [maker.fan(np.ones((ranges, 60), np.uint8)).scale_known for ranges in (100, 100, 75, 100)]
    [True, True, False, False]
    """

    def __init__(self, **options: Any) -> None:
        self._options = RecordingOptions.of(options)
        self._intensity = LiveScale()
        self._drawers: dict[tuple[Geometry, Path | None], Drawer] = {}  # by the geometry and table beside a file
        self._past_range_change: set[Drawer] = set()
        self._ping_drawer: PingDrawer | None = None

    def fan(self, frame: PathLike | Array | Fan | Any, time_s: float | None = None) -> Fan:
        """The fan of an array, a ROS message or a file's first frame. A `Fan` is drawn, and only gains the time."""
        if isinstance(frame, str | os.PathLike):
            fan = self._file_fan(existing(frame))
        elif (kind := message_type(frame)) is not None:
            fan = replace(self._message_fan(frame, kind), time_s=ping_time_s(frame))
        else:
            fan = frame if isinstance(frame, Fan) else self._array_fan(frame)
        return fan if time_s is None else replace(fan, time_s=float(time_s))

    def _file_fan(self, path: Path) -> Fan:
        recording = Recording(path, self._options)
        if isinstance(recording.source, Frames):
            key = recording.geometry, None if recording.table is None else recording.table.path
            if key not in self._drawers:
                self._drawers[key] = recording.drawer
            recording.drawer = self._drawers[key]
        return self._in_series(next(iter(recording)), recording.drawer)

    def _message_fan(self, message: Any, kind: str) -> Fan:
        if kind not in (*DECODERS, *IMAGE_TYPES):
            raise InputError(kind, "this is no sonar message that can be read", "Pass its polar image as an array")
        try:
            frame = DECODERS.get(kind, message_pixels)(message)
        except ValueError as fault:
            raise InputError(f"the {kind} message", str(fault), "Skip it") from None
        if not isinstance(frame, Ping):
            return self._array_fan(frame)
        self._ping_drawer = self._ping_drawer or PingDrawer(self._geometry, samples=lambda: iter([frame]))
        return self._ping_drawer.draw(frame, self._geometry)

    def _in_series(self, fan: Fan, drawer: Drawer) -> Fan:
        """Once polar images have changed size, their first size no longer tells their range."""
        if isinstance(drawer, PolarDrawer) and not fan.scale_known:
            self._past_range_change.add(drawer)
        return replace(fan, scale_known=False) if drawer in self._past_range_change else fan

    @cached_property
    def _geometry(self) -> Geometry:
        self._options.refuse(["frames", "topic", "navigation_topic"], because="the frames come one at a time")
        return stated_geometry(self._options, self._options.geometry)

    def _array_fan(self, array: Array) -> Fan:
        image, geometry = as_image(self._intensity.to_uint8(image_pixels(array)), grey=True), self._geometry
        key = geometry, None
        if key not in self._drawers:
            self._drawers[key] = image_drawer([image], geometry, "the array", far_is_shared=geometry.far_m is not None)
        return self._in_series(self._drawers[key].draw(image, geometry), self._drawers[key])


def as_fan(frame: PathLike | Array | Fan, time_s: float | None = None, **options: Any) -> Fan:
    """One array, file or fan as a fan. For several frames of one source, keep a `FanMaker`.

    >>> import numpy as np
    >>> as_fan(np.ones((100, 60), np.uint8), fov_deg=60).unit
    'bin'
    """
    return FanMaker(**options).fan(frame, time_s)
