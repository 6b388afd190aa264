"""Differentiable view synthesis and image comparison."""

import torch
from torch import Tensor
from torch.nn import functional


def warp(source: Tensor, shift: Tensor) -> Tensor:
    """Sample B x C x H x W at x + shift, where B x 1 x H x W `shift` is a share of the width.

    The left view is `warp(right, -left_disparity)`, and the right view is `warp(left, right_disparity)`.
    """
    width = source.shape[3]
    x = (torch.arange(width, device=source.device) + shift * width).clamp(0, width - 1)
    before = x.detach().nan_to_num().long().clamp(max=width - 2)
    index = before.expand_as(source)
    return torch.lerp(source.gather(3, index), source.gather(3, index + 1), x - before)


def _box(x: Tensor) -> Tensor:
    return functional.avg_pool2d(x, 3, 1)


def dissimilarity(a: Tensor, b: Tensor) -> Tensor:
    """(1 - SSIM) / 2 over 3 x 3 windows, for images in 0 to 1; two pixels smaller than they are."""
    mean_a, mean_b = _box(a), _box(b)
    product, squares = mean_a * mean_b, mean_a * mean_a + mean_b * mean_b
    covariance, variances = _box(a * b) - product, _box(a * a + b * b) - squares
    ssim = (2 * product + 0.01**2) * (2 * covariance + 0.03**2) / ((squares + 0.01**2) * (variances + 0.03**2))
    return ((1 - ssim) / 2).clamp(0, 1)


def edge_aware_smoothness(disparity: Tensor, image: Tensor) -> Tensor:
    """The mean size of the disparity's steps, counted less where the image has an edge."""
    terms = [
        (disparity.diff(dim=axis).abs() * torch.exp(-image.diff(dim=axis).abs().mean(1, True))).mean()
        for axis in (2, 3)
    ]
    return terms[0] + terms[1]
