"""The few image operations from which the rules of prediction are built.

Each rule is written once, with these and with the arithmetic that NumPy and PyTorch share. Prediction runs the rules
on one frame's arrays with `OPENCV`. An export traces the same rules on a batch of tensors, with
`inference.torch_ops.TorchOps`. So a rule counts its axes from the end, and never branches on a pixel's value.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import cv2
import numpy as np

from fathomer.core.arrays import Array, Size, size_of
from fathomer.io.images import resize

Image = Any
"""RGB from 0 to 255: an H x W x 3 array, or a B x 3 x H x W tensor."""
Map = Any
"""A number or a truth value for each pixel: an H x W array, or a B x H x W tensor."""


class ImageOps(Protocol):
    """What arrays and tensors do not spell alike."""

    def constant(self, values: Array) -> Map:
        """An array that is the same for every frame."""

    def as_float(self, values: Map) -> Map:
        """In float32."""

    def size(self, values: Image | Map) -> Size:
        """Width and height."""

    def shrink(self, image: Image, size: Size) -> Image:
        """Resize an image without aliasing."""

    def blur(self, image: Image) -> Image:
        """The mean of each 3 x 3 pixels, rounded."""

    def grey(self, image: Image) -> Map:
        """Luma."""

    def brightest_channel(self, image: Image) -> Map:
        """The largest of red, green and blue."""

    def blacken(self, image: Image, mask: Map) -> Image:
        """A copy that is black under a mask of its size."""

    def remap_image(self, image: Image, x: Array, y: Array) -> Image:
        """Sample an image at H x W positions. It is black beyond its edge."""

    def remap(self, values: Map, positions: Array) -> Map:
        """Sample a map at H x W x 2 positions (x, y). Its edge is repeated."""

    def interpolate(self, values: Image | Map, size: Size) -> Any:
        """Resize bilinearly."""

    def interpolate_all(self, maps: Sequence[Map], size: Size) -> Sequence[Map]:
        """New maps of one size, each resized bilinearly. They may be changed in place."""

    def repeat(self, levels: Map, size: Size) -> Map:
        """Resize a mask, or a map of whole numbers from 0 to 255, by repeating its pixels."""

    def dilate(self, values: Map, radius: int) -> Map:
        """The largest value in the square around each pixel."""

    def pad(self, mask: Map, margin: int) -> Map:
        """A mask with false pixels added on every side."""

    def divide(self, number: float, values: Map) -> Map:
        """A number over each value. The map itself may be changed."""

    def hide(self, values: Map, mask: Map) -> Map:
        """The map with NaN under a mask. The map itself may be changed."""


class OpenCvOps:
    """`ImageOps` on one frame's arrays."""

    def constant(self, values: Array) -> Array:
        return values

    def as_float(self, values: Array) -> Array:
        return values.astype(np.float32)

    def size(self, values: Array) -> Size:
        return size_of(values)

    def shrink(self, image: Array, size: Size) -> Array:
        return resize(image, size)

    def blur(self, image: Array) -> Array:
        return cv2.blur(image, (3, 3), borderType=cv2.BORDER_REPLICATE)

    def grey(self, image: Array) -> Array:
        return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)

    def brightest_channel(self, image: Array) -> Array:
        return np.maximum.reduce(cv2.split(image))

    def blacken(self, image: Array, mask: Array) -> Array:
        return cv2.copyTo(image, (~mask).view(np.uint8))

    def remap_image(self, image: Array, x: Array, y: Array) -> Array:
        return cv2.remap(image, x, y, cv2.INTER_LINEAR)

    def remap(self, values: Array, positions: Array) -> Array:
        return cv2.remap(values, positions, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    def interpolate(self, values: Array, size: Size) -> Array:
        return values if size_of(values) == size else cv2.resize(values, size, interpolation=cv2.INTER_LINEAR)

    def interpolate_all(self, maps: Sequence[Array], size: Size) -> Sequence[Array]:
        # The allocator reuses one large block from frame to frame. It hands several smaller ones back to the system,
        # and getting their pages again takes a quarter of a prediction's time.
        block = np.empty((len(maps), size[1], size[0]), np.float32)
        for values, resized in zip(maps, block, strict=True):
            cv2.resize(np.asarray(values, np.float32), size, dst=resized, interpolation=cv2.INTER_LINEAR)
        return list(block)

    def repeat(self, levels: Array, size: Size) -> Array:
        width, height = size
        widened = cv2.resize(levels.astype(np.uint8), (width, len(levels)), interpolation=cv2.INTER_NEAREST)
        repeated = widened[np.arange(height) * len(levels) // height]  # copying whole rows is several times as fast
        return repeated.view(bool) if levels.dtype == bool else repeated

    def dilate(self, values: Array, radius: int) -> Array:
        square = np.ones((2 * radius + 1, 2 * radius + 1), np.uint8)
        if values.dtype == bool:
            return cv2.dilate(values.view(np.uint8), square).view(bool)
        return cv2.dilate(values, square)

    def pad(self, mask: Array, margin: int) -> Array:
        return cv2.copyMakeBorder(mask.view(np.uint8), margin, margin, margin, margin, cv2.BORDER_CONSTANT).view(bool)

    def divide(self, number: float, values: Array) -> Array:
        return np.divide(number, values, out=values)

    def hide(self, values: Array, mask: Array) -> Array:
        np.copyto(values, np.nan, where=mask)
        return values


OPENCV = OpenCvOps()
