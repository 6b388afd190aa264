"""Fixed filters that prepare a fan's pixels for a network. Zero stays "outside the fan"."""

import torch
from torch import Tensor
from torch.nn import functional

from fathomer.training.job import full_precision

_NEIGHBOURHOOD = 6.0  # pixels at half size


def _inside(images: Tensor) -> Tensor:
    """The sign, from operators that ONNX Runtime runs several times as fast."""
    return (images * 1e6).clamp(max=1)


def halved(images: Tensor) -> Tensor:
    """B x 1 x H x W at half the size; a cell is the mean of its pixels inside the fan."""
    return functional.avg_pool2d(images, 2) / functional.avg_pool2d(_inside(images), 2).clamp(min=0.25)


def local_mean(values: Tensor, inside: Tensor, sigma: float) -> Tensor:
    """A Gaussian mean over the pixels inside the fan, as two matrix products, which suits small images."""
    rows, columns = (torch.arange(length, device=values.device).float() for length in values.shape[2:])
    down, across = (torch.exp(-((i[:, None] - i) / sigma).square().clamp(max=30) / 2) for i in (rows, columns))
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
        return values * (local_mean(values * values, images.sign(), 3 * _NEIGHBOURHOOD) + 1e-4).rsqrt()
