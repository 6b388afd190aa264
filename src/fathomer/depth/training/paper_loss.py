"""Equations 1 to 5 of the paper."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.func import functional_call
from torch.nn import functional

from fathomer.depth.config import LossSettings
from fathomer.depth.networks.discriminator import Discriminator
from fathomer.depth.training.view_synthesis import dissimilarity, edge_aware_smoothness, warp

_SSIM_SHARE = 0.85


def view_synthesis_losses(
    left: Tensor, right: Tensor, disparities: Sequence[Tensor], weights: LossSettings
) -> tuple[dict[str, Tensor], list[Tensor], list[Tensor]]:
    """Equation 1, summed over eyes and scales; and each scale's real and synthesised B x 6 x H x W pair.

    `disparities` are B x 2 x H x W, left and right, as shares of the width, finest first.
    """
    reconstruction = smoothness = consistency = left.new_zeros(())
    real, synthesised = [], []
    for scale, disparity in enumerate(disparities):
        eyes = [functional.adaptive_avg_pool2d(eye, (disparity.shape[2], disparity.shape[3])) for eye in (left, right)]
        maps = disparity.split(1, 1)
        views = []
        for own, other, sign in ((0, 1, -1), (1, 0, 1)):
            view = warp(eyes[other], sign * maps[own])
            difference = _SSIM_SHARE * dissimilarity(view, eyes[own]).mean()
            reconstruction = reconstruction + difference + (1 - _SSIM_SHARE) * (view - eyes[own]).abs().mean()
            smoothness = smoothness + edge_aware_smoothness(maps[own], eyes[own]) / 2**scale
            consistency = consistency + (maps[own] - warp(maps[other], sign * maps[own])).abs().mean()
            views.append(view)
        real.append(torch.cat(eyes, 1))
        synthesised.append(torch.cat(views, 1))
    terms = {"reconstruction": reconstruction, "smoothness": smoothness, "consistency": consistency}
    return {name: getattr(weights, name) * term for name, term in terms.items()}, real, synthesised


def adversarial_losses(
    discriminator: Discriminator,
    real: list[Tensor],
    synthesised: list[Tensor],
    weights: LossSettings,
    with_feature: bool,
) -> dict[str, Tensor]:
    """Equations 2 to 4. Each term's gradient reaches only the network that it is meant for."""
    real_score, real_features = discriminator(real)
    fake_score, _ = discriminator([pair.detach() for pair in synthesised])
    frozen = {name: parameter.detach() for name, parameter in discriminator.named_parameters()}
    fooling_score, features = functional_call(discriminator, frozen, (synthesised,))
    terms = {
        "discriminator": ((real_score - 1) ** 2 + fake_score**2).mean() / 2,
        "adversarial": weights.adversarial * ((fooling_score - 1) ** 2).mean() / 2,
    }
    if with_feature and weights.feature:
        distances = [
            (a.float() - b.detach().float()).abs().mean() for a, b in zip(features, real_features, strict=True)
        ]
        terms["feature"] = weights.feature * torch.stack(distances).sum()
    return terms
