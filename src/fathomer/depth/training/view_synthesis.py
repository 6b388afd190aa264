"""Differentiable view synthesis and image comparison."""

import torch
from torch import Tensor

_SSIM_C1, _SSIM_C2 = 0.01**2, 0.03**2  # the standard stabilisers, for images in 0 to 1


def disparity_share(parallax: Tensor, scale: Tensor) -> Tensor:
    """B x C x H x W parallax as disparity over the image's width. `scale` is B x 2, each example's gain and offset."""
    gain, offset = scale[:, :, None, None].split(1, dim=1)
    return parallax * gain - offset


def warp(source: Tensor, shift: Tensor) -> Tensor:
    """Sample B x C x H x W at x + shift, where B x 1 x H x W `shift` is a share of the width.

    The left view is `warp(right, -left_disparity)`, and the right view is `warp(left, right_disparity)`.
    """
    width = source.shape[3]
    x = _columns(shift).clamp(0, width - 1)
    # A NaN must reach the loss, where it is noticed, without first becoming an index out of range.
    column_before = x.detach().nan_to_num().long().clamp(max=width - 2)
    index = column_before.expand_as(source)
    return torch.lerp(source.gather(3, index), source.gather(3, index + 1), weight=x - column_before)


def stays_inside(shift: Tensor) -> Tensor:
    """Where `warp` samples the image itself, and does not repeat its edge.

    >>> stays_inside(torch.full((1, 1, 1, 4), -0.25)).flatten().tolist()
    [False, True, True, True]
    """
    x = _columns(shift)
    return (x >= 0) & (x <= shift.shape[3] - 1)


def _columns(shift: Tensor) -> Tensor:
    width = shift.shape[3]
    return torch.arange(width, device=shift.device) + shift * width


def _window_mean(x: Tensor) -> Tensor:
    """Over 3 x 3 pixels. On a CPU, `avg_pool2d` takes four times as long for three channels."""
    across = x[..., :-2] + x[..., 1:-1] + x[..., 2:]
    return (across[..., :-2, :] + across[..., 1:-1, :] + across[..., 2:, :]) / 9


def dissimilarity(a: Tensor, b: Tensor) -> Tensor:
    """(1 - SSIM) / 2 over 3 x 3 windows, for images in 0 to 1; two pixels smaller than they are."""
    mean_a, mean_b = _window_mean(a), _window_mean(b)
    product_of_means = mean_a * mean_b
    squared_means = mean_a * mean_a + mean_b * mean_b
    covariance = _window_mean(a * b) - product_of_means
    variances = _window_mean(a * a + b * b) - squared_means
    numerator = (2 * product_of_means + _SSIM_C1) * (2 * covariance + _SSIM_C2)
    denominator = (squared_means + _SSIM_C1) * (variances + _SSIM_C2)
    return ((1 - numerator / denominator) / 2).clamp(0, 1)


def edge_aware_smoothness(disparity: Tensor, image: Tensor) -> Tensor:
    """The mean size of the disparity's steps, counted less where the image has an edge."""

    def along(axis: int) -> Tensor:
        edges = image.diff(dim=axis).abs().mean(dim=1, keepdim=True)
        return (disparity.diff(dim=axis).abs() * torch.exp(-edges)).mean()

    return along(2) + along(3)
