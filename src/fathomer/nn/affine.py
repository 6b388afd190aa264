"""Random shifts, turns and zooms of a batch of images, on the training device.

An affine is 2 x 3. It takes a view's coordinates to its source's, both from -1 to 1, as in PyTorch's `affine_grid`.
"""

from typing import Literal, Protocol

import torch
from torch import Tensor
from torch.nn import functional


class AffineLimits(Protocol):
    """The largest change of each kind. Both jobs' augmentation settings have these."""

    @property
    def zoom(self) -> float:
        """The natural logarithm of the largest factor."""

    @property
    def turn_rad(self) -> float:
        """The largest turn, either way."""

    @property
    def shift(self) -> float:
        """As a share of the image's side."""


def random_affines(noise: Tensor, limits: AffineLimits, stretch: Tensor | None = None, aspect: float = 1.0) -> Tensor:
    """B x 2 x 3 affines from B x 4 uniform `noise` in 0 to 1, for the zoom, the turn and the shifts in x and y.

    Noise of 0.5 changes nothing. `stretch` is B x 2 further factors on the source's extent in x and y, where a
    negative one mirrors. `aspect` is the image's width over its height, which keeps a turn from shearing it.
    """
    zoom, turn, shift = (2 * noise - 1).split([1, 1, 2], dim=1)
    extents = torch.exp(-limits.zoom * zoom).expand(-1, 2)
    if stretch is not None:
        extents = extents * stretch
    in_square_pixels = rotations(limits.turn_rad * turn[:, 0]) * extents[:, None]
    linear = in_square_pixels * noise.new_tensor([[1, 1 / aspect], [aspect, 1]])
    translation = 2 * limits.shift * shift  # a side is 2 long
    return torch.cat([linear, translation[..., None]], dim=2)


def rotations(angles_rad: Tensor) -> Tensor:
    """B x 2 x 2 matrices from B angles."""
    cos, sin = angles_rad.cos(), angles_rad.sin()
    return torch.stack([cos, -sin, sin, cos], dim=1).view(-1, 2, 2)


def magnification(affines: Tensor) -> Tensor:
    """How many times as large each view shows its source, along one side."""
    return _determinants(affines).abs().rsqrt()


def _determinants(affines: Tensor) -> Tensor:
    return affines[:, 0, 0] * affines[:, 1, 1] - affines[:, 0, 1] * affines[:, 1, 0]


def affine_grid(affines: Tensor, height: int, width: int) -> Tensor:
    """B x H x W x 2: where in its source each pixel of a view lies.

    This equals PyTorch's without aligned corners, whose matrix product is several times as slow on a CPU.
    """
    x = (2 * torch.arange(width, device=affines.device) + 1) / width - 1
    y = (2 * torch.arange(height, device=affines.device) + 1) / height - 1
    along_rows = affines[:, :, 0, None] * x
    down_columns = affines[:, :, 1, None] * y + affines[:, :, 2, None]
    return (along_rows[:, :, None, :] + down_columns[:, :, :, None]).permute(0, 2, 3, 1)


def resample(
    images: Tensor,
    affines: Tensor,
    mode: Literal["bilinear", "nearest"] = "bilinear",
    padding: Literal["zeros", "reflection"] = "zeros",
) -> Tensor:
    """The views of B x C x H x W images, at the same size."""
    grid = affine_grid(affines, images.shape[2], images.shape[3])
    return functional.grid_sample(images, grid, mode=mode, padding_mode=padding, align_corners=False)
