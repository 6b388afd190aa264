"""A frame's appearance, which `depth.known_views` describes and compares."""

import torch
from torch import Tensor
from torch.nn import functional

_CELLS = 4  # along each side
_REDUCTION = 4  # at which a sensor's noise no longer counts as roughness
_DARKEST, _SMOOTHEST = 0.05, 0.002  # added before the logarithms, so that noise in the dark is not magnified
_ROUGHNESS_WEIGHT = 0.7


def appearance(image: Tensor) -> Tensor:
    """B x 64, from B x 3 x H x W in 0 to 1, whose sides are multiples of 16."""
    small = functional.avg_pool2d(image, _REDUCTION)
    cell = int(small.shape[2]) // _CELLS, int(small.shape[3]) // _CELLS
    green = small[:, 1:2]
    detail = green - functional.avg_pool2d(green, kernel_size=3, stride=1, padding=1, count_include_pad=False)
    colour = (functional.avg_pool2d(small, cell) + _DARKEST).log()
    roughness = (functional.avg_pool2d(detail.abs(), cell) + _SMOOTHEST).log()
    return torch.cat([colour, _ROUGHNESS_WEIGHT * roughness], dim=1).flatten(1)
