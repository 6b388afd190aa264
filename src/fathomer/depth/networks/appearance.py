"""Summaries of a whole frame: its appearance, which `depth.known_views` describes, and its overall parallax."""

import torch
from torch import Tensor
from torch.nn import functional

_CELLS = 4  # along each side
_REDUCTION = 4  # at which a sensor's noise no longer counts as roughness
_DARKEST, _SMOOTHEST = 0.05, 0.002  # added before the logarithms, so that noise in the dark is not magnified
_ROUGHNESS_WEIGHT = 0.7
_SAMPLED_PIXELS = 32, 32


def appearance(image: Tensor) -> Tensor:
    """B x 64, from B x 3 x H x W in 0 to 1, whose sides are multiples of 16."""
    small = functional.avg_pool2d(image, _REDUCTION)
    cell = int(small.shape[2]) // _CELLS, int(small.shape[3]) // _CELLS
    green = small[:, 1:2]
    detail = green - functional.avg_pool2d(green, kernel_size=3, stride=1, padding=1, count_include_pad=False)
    colour = (functional.avg_pool2d(small, cell) + _DARKEST).log()
    roughness = (functional.avg_pool2d(detail.abs(), cell) + _SMOOTHEST).log()
    return torch.cat([colour, _ROUGHNESS_WEIGHT * roughness], dim=1).flatten(1)


def overall_log_parallax(parallax: Tensor, image: Tensor) -> Tensor:
    """The mean of each B x H x W map where it is not 0, weighted by brightness so that a dark border does not count."""
    sampled = functional.interpolate(parallax[:, None], _SAMPLED_PIXELS)[:, 0]
    weights = functional.interpolate(image, _SAMPLED_PIXELS).mean(dim=1) * (sampled > 0)
    return (weights * sampled.clamp(min=1e-6).log()).mean(dim=(1, 2)) / (weights.mean(dim=(1, 2)) + 1e-6)
