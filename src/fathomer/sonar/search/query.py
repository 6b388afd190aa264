"""What to look for: one or more examples of an object, and the scale at which to search."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from fathomer.core.arrays import Array, PathLike, size_of
from fathomer.core.errors import InputError
from fathomer.core.settings import integers
from fathomer.io.images import as_image, check_size
from fathomer.sonar.patches import PATCH, cut, resize_fan
from fathomer.sonar.recordings.cartesian import without_surround
from fathomer.sonar.recordings.fan import Fan, Point
from fathomer.sonar.recordings.recording import Recording

Picture = PathLike | Array | int  # a number is that of a frame of the recording
BoxText = str | Sequence[int]  # left, top, width and height

_SMALLEST_SIDE_PX = 16  # of the frames' pixels
_BYTES_PER_PIXEL = 4  # the network works on floats, so a scaled frame counts as this many times its size


class Example(NamedTuple):
    """A patch, or a box in an image or in a frame."""

    picture: Picture
    box: BoxText | None = None


class Origin(NamedTuple):
    """Where in the recording an example was cut."""

    frame: int
    centre_px: Point  # in that frame's fan


class _Window(NamedTuple):
    """An example at its own size, the way up that the recording's fans are."""

    image: Array
    object_width_px: int
    fan: Fan  # the frame that it is from, or else the recording's first
    origin: Origin | None


def _subject(example: Example) -> object:
    if isinstance(example.picture, int):
        return f"frame {example.picture}"
    return "the query" if isinstance(example.picture, np.ndarray) else example.picture


def _require_inside(corners: Sequence[Point], image: Array, example: Example) -> None:
    width, height = size_of(image)
    if not all(-1 < x < width and -1 < y < height for x, y in corners):
        raise InputError(_subject(example), f"the box reaches outside its {width}x{height} pixels", "Correct --box")


def _window(example: Example, recording: Recording, side_px: int | None) -> _Window:
    """`side_px` is the square to cut around a box. By default it holds the box, and a patch's worth of context."""
    picture = example.picture
    if example.box is None:
        if isinstance(picture, int):
            raise InputError(_subject(example), "a whole frame is no query", "Say where with --box X,Y,W,H")
        fan, image = next(iter(recording)), without_surround(as_image(picture, grey=True))
        return _Window(fan.upright(image), image.shape[1], fan, origin=None)

    left, top, width, height = integers(example.box, "--box", "X,Y,W,H")
    corners = [(left, top), (left + width - 1, top + height - 1)]
    centre = left + width // 2, top + height // 2
    side_px = side_px or max(PATCH, width, height)
    if isinstance(picture, int):
        fan = recording.frame(picture)
        _require_inside([fan.from_given_px(*corner) for corner in corners], fan.image, example)
        origin = Origin(picture, fan.from_given_px(*centre))
        return _Window(cut(fan.image, *origin.centre_px, side_px), width, fan, origin)
    fan, image = next(iter(recording)), without_surround(as_image(picture, grey=True))
    _require_inside(corners, image, example)
    return _Window(fan.upright(cut(image, *centre, side_px)), width, fan, origin=None)


def _extent(window: _Window, width_m: float | None) -> tuple[float, float]:
    unit_per_px = window.fan.unit_per_px
    if width_m is not None:
        if window.fan.unit != "m" or not 0 < width_m < 1e4:
            cause = "it needs a positive width and a recording in metres"
            raise InputError("--width-m", cause, "Give the recording's geometry")
        unit_per_px = width_m / window.object_width_px
    width, height = size_of(window.image)
    return width * unit_per_px, height * unit_per_px


def _is_blank(image: Array) -> bool:
    return len(np.unique(image[image > 0])) < 2


@dataclass(frozen=True)
class Query:
    """The examples as patches. The first decides how many of a frame's units a patch's sides span."""

    patches: Array
    origins: list[Origin | None]
    extent: tuple[float, float]

    @classmethod
    def of(cls, examples: Sequence[Example], width_m: float | None, recording: Recording) -> Self:
        """`width_m` is the true width of the first example's box, or of the whole example if it has none."""
        first = _window(examples[0], recording, side_px=None)
        extent = _extent(first, width_m)
        side_px = round(max(extent) / first.fan.unit_per_px)
        windows = [first, *(_window(example, recording, side_px) for example in examples[1:])]
        is_too_small = min(extent) < _SMALLEST_SIDE_PX * first.fan.unit_per_px
        for example, window in zip(examples, windows, strict=True):
            if is_too_small or _is_blank(window.image):
                cause = f"it is blank, or under {_SMALLEST_SIDE_PX} of the frames' pixels wide"
                raise InputError(_subject(example), cause, "Cut a larger patch")
        patches = np.array([resize_fan(window.image, (PATCH, PATCH)) for window in windows])
        return cls(patches, [window.origin for window in windows], extent)

    def scaled(self, fan: Fan) -> Array:
        """A frame at the scale at which the query is one patch."""
        zoom = fan.unit_per_px * PATCH / np.array(self.extent)
        width, height = np.maximum(np.rint(zoom * size_of(fan.image)), 1).astype(int).tolist()
        check_size((_BYTES_PER_PIXEL * width, height), "a frame at the query's scale")
        return resize_fan(fan.image, (width, height))


def rescaled(point: Sequence[float], source: Array, target: Array) -> Point:
    """A pixel of an image, in a resized copy of that image."""
    x, y = ((np.add(point, 0.5) * size_of(target)) / size_of(source) - 0.5).tolist()
    return x, y
