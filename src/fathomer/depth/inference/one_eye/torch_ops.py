"""`ImageOps` on batches of tensors, in operators that any ONNX engine has."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fathomer.core.arrays import Array, Size

_MOST_HALVINGS = 4  # enough for an 8K frame


class TorchOps:
    """Images are B x 3 x H x W floats that hold whole numbers, and maps are B x H x W."""

    def constant(self, values: Array) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(values))[None]

    def as_float(self, values: Tensor) -> Tensor:
        return values.float()

    def size(self, values: Tensor) -> Size:
        return values.shape[-1], values.shape[-2]

    def shrink(self, image: Tensor, size: Size) -> Tensor:
        # `io.images.resize` halves a frame while it stays large enough. A graph cannot branch on the frame's size,
        # so it makes every number of halvings, and keeps the last that would have been made.
        result, one = self.interpolate(image, size), image.new_ones(())
        for _ in range(_MOST_HALVINGS):
            width, height = self.size(image)
            is_large = (one * width >= 2 * size[0]) & (one * height >= 2 * size[1])
            image = self.interpolate(image, (width // 2, height // 2))
            result = torch.where(is_large, self.interpolate(image, size), result)
        return result

    def blur(self, image: Tensor) -> Tensor:
        padded = functional.pad(image, (1, 1, 1, 1), mode="replicate")
        return _rounded(functional.avg_pool2d(padded, 3, stride=1))

    def grey(self, image: Tensor) -> Tensor:
        red, green, blue = image.unbind(1)
        return _rounded(0.299 * red + 0.587 * green + 0.114 * blue)

    def brightest_channel(self, image: Tensor) -> Tensor:
        return image.amax(1)

    def blacken(self, image: Tensor, mask: Tensor) -> Tensor:
        return image.masked_fill(mask[:, None], 0)

    def remap_image(self, image: Tensor, x: Array, y: Array) -> Tensor:
        return _rounded(self._sample(image, np.dstack([x, y]), padding="zeros"))

    def remap(self, values: Tensor, positions: Array) -> Tensor:
        return self._sample(values[:, None], positions, padding="border")[:, 0]

    def _sample(self, channels: Tensor, positions: Array, padding: str) -> Tensor:
        size = [int(length) for length in self.size(channels)]
        from_minus_one_to_one = (2 * np.nan_to_num(positions) + 1) / size - 1
        grid = self.constant(from_minus_one_to_one.astype(np.float32)).expand(channels.shape[0], -1, -1, -1)
        return functional.grid_sample(channels, grid, padding_mode=padding, align_corners=False)

    def interpolate(self, values: Tensor, size: Size) -> Tensor:
        width, height = size
        if values.ndim == 3:
            return functional.interpolate(values[:, None], (height, width), mode="bilinear")[:, 0]
        return _rounded(functional.interpolate(values, (height, width), mode="bilinear"))

    def interpolate_all(self, maps: Sequence[Tensor], size: Size) -> Sequence[Tensor]:
        return [self.interpolate(values, size) for values in maps]

    def repeat(self, levels: Tensor, size: Size) -> Tensor:
        width, height = size
        repeated = functional.interpolate(levels[:, None].float(), (height, width), mode="nearest")[:, 0]
        return repeated > 0 if levels.dtype == torch.bool else repeated

    def dilate(self, values: Tensor, radius: int) -> Tensor:
        side = 2 * radius + 1
        along_rows = functional.max_pool2d(values[:, None].float(), (1, side), stride=1, padding=(0, radius))
        largest = functional.max_pool2d(along_rows, (side, 1), stride=1, padding=(radius, 0))[:, 0]
        return largest > 0 if values.dtype == torch.bool else largest

    def pad(self, mask: Tensor, margin: int) -> Tensor:
        return functional.pad(mask.float(), (margin, margin, margin, margin)) > 0

    def divide(self, number: float, values: Tensor) -> Tensor:
        return number / values

    def hide(self, values: Tensor, mask: Tensor) -> Tensor:
        return values.masked_fill(mask, torch.nan)


def _rounded(values: Tensor) -> Tensor:
    """Halves go up, as they do in OpenCV's 8-bit images."""
    return (values + 0.5).floor()
