"""Drawing each segment's picture from its placed frames."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.concurrency import prefetched
from fathomer.core.progress import tracked
from fathomer.sonar.mapping.blending import Blender, View
from fathomer.sonar.mapping.flat_field import FlatField
from fathomer.sonar.mapping.grid import Grid
from fathomer.sonar.mapping.poses import LOG_SCALE, displacement, map_from_pixels, on_map
from fathomer.sonar.mapping.sequence import FrameRecord, FrameSequence
from fathomer.sonar.recordings.fan import FanShape

_MOST_PIXELS = 25_000_000  # of the main picture, and of all the others together
_FLAT_FIELD_VIEWS = (8, 32)  # with fewer, their median still shows the scene; more add nothing
_VIEW_SPACING = 0.02  # of the reach; frames that are closer together count as one view
_MOST_NEARBY_VIEWS = 256  # the views are drawn from this many in a row, so that they overlap


@dataclass(frozen=True)
class PlacedFrame:
    """A frame and its pose."""

    record: FrameRecord
    pose: Array


def render(sequence: FrameSequence, segments: Sequence[Sequence[PlacedFrame]]) -> list[tuple[Array, Grid]]:
    """A picture and its grid for each segment. The first is the main one."""
    fields = _flat_fields(sequence, segments)
    other_frames = sum(len(frames) for frames in segments[1:])
    pictures = []
    for rank, frames in enumerate(segments):
        share = len(frames) / other_frames if rank else 1.0
        blender = Blender(_grid(frames, share * _MOST_PIXELS))
        for view in tracked(prefetched(_views(sequence, frames, fields)), "Choosing the best views", len(frames)):
            blender.choose(view)
        for view in tracked(prefetched(_views(sequence, frames, fields)), "Blending", len(frames)):
            blender.average(view)
        pictures.append((blender.picture(), blender.grid))
    return pictures


def _grid(frames: Sequence[PlacedFrame], most_pixels: float) -> Grid:
    """The grid that holds the frames' fans, as fine as all but the finest quarter of them, which may be close-ups."""
    pixel_sizes = [frame.record.shape.unit_per_px * np.exp(frame.pose[LOG_SCALE]) for frame in frames]
    outlines = np.concatenate([on_map(frame.pose, frame.record.outline) for frame in frames])
    return Grid.around(np.c_[outlines.real, outlines.imag], float(np.quantile(pixel_sizes, 0.25)), most_pixels)


def _views(sequence: FrameSequence, frames: Sequence[PlacedFrame], fields: dict[object, FlatField]) -> Iterator[View]:
    fans = sequence.again([frame.record.index for frame in frames])
    for frame, fan in zip(frames, fans, strict=True):
        view = View(fan.image, fan.apex_px, map_from_pixels(frame.pose, fan.shape))
        field = fields.get(_proportions(fan.shape))
        yield view if field is None else field.removed_from(view)


def _proportions(shape: FanShape) -> tuple[float, float, float]:
    """What fans that differ only in size have in common."""
    (width, height), (x, y) = shape.size, shape.apex_px
    return round(width / height, 1), round(x / width, 1), round(y / height, 1)


def _flat_fields(sequence: FrameSequence, segments: Sequence[Sequence[PlacedFrame]]) -> dict[object, FlatField]:
    """The sonar's pattern for each shape of fan, from the first segment that holds enough views with that shape."""
    fields: dict[object, FlatField] = {}
    fewest, most = _FLAT_FIELD_VIEWS
    for frames in segments:
        for proportions, views in _distinct_views(frames).items():
            if proportions not in fields and len(views) >= fewest:
                chosen = views[:: math.ceil(len(views) / most)]
                fields[proportions] = FlatField.learn(list(_views(sequence, chosen, {})))
    return fields


def _distinct_views(frames: Sequence[PlacedFrame]) -> dict[object, list[PlacedFrame]]:
    """By shape of fan, the first frames that were each taken some way on from the last."""
    by_shape: dict[object, list[PlacedFrame]] = defaultdict(list)
    for frame in frames:
        views, reach = by_shape[_proportions(frame.record.shape)], frame.record.reach
        moved_on = not views or displacement(views[-1].pose, frame.pose, reach) > _VIEW_SPACING * reach
        if moved_on and len(views) < _MOST_NEARBY_VIEWS:
            views.append(frame)
    return by_shape
