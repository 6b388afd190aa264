"""Resampling inside exported graphs."""

from torch import Tensor
from torch.nn import functional


def resize_inside_graph(images: Tensor, size: tuple[int, int]) -> Tensor:
    """B x C x H x W of any size to (width, height), with ONNX's plainest operators. At that size, the identity."""
    return functional.interpolate(images, size[::-1], mode="bilinear")
