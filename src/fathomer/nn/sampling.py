"""Sampling grids for augmentation."""

import torch
from torch import Tensor


def affine_grid(affines: Tensor, height: int, width: int) -> Tensor:
    """As PyTorch's, without aligned corners, by broadcasting: its matrix product is several times as slow on a CPU."""
    y, x = ((2 * torch.arange(n, device=affines.device) + 1) / n - 1 for n in (height, width))
    rows = affines[:, :, 1, None] * y + affines[:, :, 2, None]
    return ((affines[:, :, 0, None] * x)[:, :, None] + rows[..., None]).permute(0, 2, 3, 1)
