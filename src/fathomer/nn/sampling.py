"""Resampling, for augmentation and inside exported graphs."""

import torch
from torch import Tensor
from torch.nn import functional


def affine_grid(affines: Tensor, height: int, width: int) -> Tensor:
    """As PyTorch's, without aligned corners, by broadcasting: its matrix product is several times as slow on a CPU."""
    y, x = ((2 * torch.arange(n, device=affines.device) + 1) / n - 1 for n in (height, width))
    rows = affines[:, :, 1, None] * y + affines[:, :, 2, None]
    return ((affines[:, :, 0, None] * x)[:, :, None] + rows[..., None]).permute(0, 2, 3, 1)


def resize_inside_graph(images: Tensor, size: tuple[int, int]) -> Tensor:
    """B x C x H x W of any size to (width, height), with ONNX's plainest operators. At that size, the identity."""
    return functional.interpolate(images, size[::-1], mode="bilinear")
