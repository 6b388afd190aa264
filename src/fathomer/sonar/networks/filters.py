"""Fixed filters that prepare a fan's pixels for a network. Zero stays "outside the fan"."""

import torch
from torch import Tensor
from torch.nn import functional

from fathomer.training.job import full_precision

_NEIGHBOURHOOD = 6.0  # pixels at half size


def _inside(images: Tensor) -> Tensor:
    """1 inside the fan and 0 outside. ONNX Runtime runs these operators several times as fast as `sign`."""
    return (images * 1e6).clamp(max=1)


def halved(images: Tensor) -> Tensor:
    """B x 1 x H x W at half the size; a cell is the mean of its pixels inside the fan."""
    return functional.avg_pool2d(images, 2) / functional.avg_pool2d(_inside(images), 2).clamp(min=0.25)


def half_size(patches: Tensor) -> Tensor:
    """From B x H x W uint8 to what the networks take: B x 1 x H/2 x W/2, from 0 to 1."""
    return halved(patches[:, None].float()) * (1 / 255)


def bell(offsets: Tensor, sigma: Tensor | float) -> Tensor:
    """A Gaussian whose peak is 1. Its tails stop falling before they are subnormal numbers, which slow a CPU."""
    return torch.exp(-(offsets / sigma).square().clamp(max=30) / 2)


def _blur_matrix(length: int, sigma: float, device: torch.device) -> Tensor:
    positions = torch.arange(length, device=device).float()
    return bell(positions[:, None] - positions, sigma)


def local_mean(values: Tensor, inside: Tensor, sigma: float) -> Tensor:
    """A Gaussian mean over the pixels inside the fan, as two matrix products, which suits small images."""
    down = _blur_matrix(values.shape[2], sigma, values.device)
    across = _blur_matrix(values.shape[3], sigma, values.device)
    return (down @ values @ across) / (down @ inside @ across + 1e-3)


def detail(images: Tensor) -> Tensor:
    """Each pixel less its neighbourhood's mean, and zero outside the fan, so that the rim is no evidence."""
    with full_precision(images):
        inside = _inside(images)
        return (images - local_mean(images, inside, _NEIGHBOURHOOD)) * inside


def local_contrast(images: Tensor) -> Tensor:
    """`detail` over its local spread, which no gain changes."""
    with full_precision(images):
        values = detail(images)
        variance = local_mean(values * values, images.sign(), 3 * _NEIGHBOURHOOD)
        return values * (variance + 1e-4).rsqrt()
