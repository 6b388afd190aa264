"""Drawing each segment's picture from its placed frames."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from fathomer.core.arrays import Array, size_of
from fathomer.core.concurrency import prefetched
from fathomer.core.progress import tracked
from fathomer.sonar.mapping.blending.blender import Blender, View
from fathomer.sonar.mapping.blending.flat_field import FlatField
from fathomer.sonar.mapping.blending.grid import Grid
from fathomer.sonar.mapping.poses import LOG_SCALE, displacement, map_from_pixels, on_map
from fathomer.sonar.mapping.registration.marks import without_drawing
from fathomer.sonar.mapping.sequence import FrameRecord, FrameSequence
from fathomer.sonar.recordings.fan import FanShape

_MOST_PIXELS = 25_000_000  # of the main picture, and of all the others together
_GRID_SHARE = 0.025  # of a fan; a viewer's rings and bearing lines cover 4 to 8%, and real thin echoes under 2%
_FEWEST_VIEWS = 8  # for a flat field; the median of fewer still shows the scene
_MOST_VIEWS = 32
_VIEW_SPACING = 0.02  # of the reach; frames that are closer together count as one view
_MOST_NEARBY_VIEWS = 256  # the views are drawn from this many in a row, so that they overlap

_Proportions = tuple[float, float, float]


@dataclass(frozen=True)
class PlacedFrame:
    """A frame and its pose."""

    record: FrameRecord
    pose: Array


def render(sequence: FrameSequence, segments: Sequence[Sequence[PlacedFrame]]) -> list[tuple[Array, Grid]]:
    """A picture and its grid for each segment. The first is the main one."""
    views = _CleanViews(sequence, segments)
    other_frames = sum(len(frames) for frames in segments[1:])
    pictures = []
    for rank, frames in enumerate(segments):
        share = len(frames) / other_frames if rank else 1.0
        blender = Blender(_grid(frames, share * _MOST_PIXELS))
        for view in tracked(prefetched(views.of(frames)), "Choosing the best views", len(frames)):
            blender.choose(view)
        for view in tracked(prefetched(views.of(frames)), "Blending", len(frames)):
            blender.average(view)
        pictures.append((blender.picture(), blender.grid))
    return pictures


def _grid(frames: Sequence[PlacedFrame], most_pixels: float) -> Grid:
    """The grid that holds the frames' fans, as fine as all but the finest quarter of them, which may be close-ups."""
    pixel_sizes = [frame.record.shape.unit_per_px * np.exp(frame.pose[LOG_SCALE]) for frame in frames]
    outlines = np.concatenate([on_map(frame.pose, frame.record.outline) for frame in frames])
    return Grid.around(np.c_[outlines.real, outlines.imag], float(np.quantile(pixel_sizes, 0.25)), most_pixels)


class _CleanViews:
    """Reads frames again, without a viewer's grid and the sonar's own pattern."""

    def __init__(self, sequence: FrameSequence, segments: Sequence[Sequence[PlacedFrame]]) -> None:
        self._sequence = sequence
        indices = sorted(frame.record.index for frames in segments for frame in frames)
        samples = sorted({indices[0], indices[len(indices) // 2], indices[-1]})
        self._has_grid = _share_a_grid([fan.image for fan in sequence.again(samples)])

        self._fields: dict[_Proportions, FlatField] = {}
        for frames in segments:
            for proportions, views in _distinct_views(frames).items():
                if proportions not in self._fields and len(views) >= _FEWEST_VIEWS:
                    chosen = views[:: math.ceil(len(views) / _MOST_VIEWS)]
                    self._fields[proportions] = FlatField.learn(list(self.of(chosen)))

    def of(self, frames: Sequence[PlacedFrame]) -> Iterator[View]:
        fans = self._sequence.again([frame.record.index for frame in frames])
        for frame, fan in zip(frames, fans, strict=True):
            image = without_drawing(fan.image) if self._has_grid else fan.image
            view = View(image, fan.apex_px, map_from_pixels(frame.pose, fan.shape))
            field = self._fields.get(_proportions(fan.shape))
            yield view if field is None else field.removed_from(view)


def _share_a_grid(images: list[Array]) -> bool:
    """Whether these fans have many thin lines in the same places. Erasing lines takes thin echoes with them."""
    size = size_of(images[0])
    strokes = [cv2.resize(cv2.absdiff(image, without_drawing(image)), size) > 0 for image in images]
    return bool(np.all(strokes, axis=0).sum() > _GRID_SHARE * np.count_nonzero(images[0]))


def _proportions(shape: FanShape) -> _Proportions:
    """What fans that differ only in size have in common."""
    (width, height), (x, y) = shape.size, shape.apex_px
    return round(width / height, 1), round(x / width, 1), round(y / height, 1)


def _distinct_views(frames: Sequence[PlacedFrame]) -> dict[_Proportions, list[PlacedFrame]]:
    """By shape of fan, the first frames that were each taken some way on from the last."""
    by_shape: dict[_Proportions, list[PlacedFrame]] = defaultdict(list)
    for frame in frames:
        views, reach = by_shape[_proportions(frame.record.shape)], frame.record.reach
        moved_on = not views or displacement(views[-1].pose, frame.pose, reach) > _VIEW_SPACING * reach
        if moved_on and len(views) < _MOST_NEARBY_VIEWS:
            views.append(frame)
    return by_shape
