"""Equations 1 to 5 of the paper."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.func import functional_call
from torch.nn import functional

from fathomer.depth.config import LossSettings
from fathomer.depth.networks.discriminator import Discriminator
from fathomer.depth.training.view_synthesis import dissimilarity, edge_aware_smoothness, warp

_SSIM_SHARE = 0.85  # of the appearance error, as in Godard et al.; the rest is L1


def view_synthesis_losses(
    left: Tensor, right: Tensor, disparities: Sequence[Tensor], weights: LossSettings
) -> tuple[dict[str, Tensor], list[Tensor], list[Tensor]]:
    """Equation 1, summed over eyes and scales; and each scale's real and synthesised B x 6 x H x W pair.

    `disparities` are B x 2 x H x W, left and right, as shares of the width, finest first.
    """
    reconstruction = smoothness = consistency = left.new_zeros(())
    real, synthesised = [], []
    for scale, disparity in enumerate(disparities):
        size = disparity.shape[2], disparity.shape[3]
        small_left = functional.adaptive_avg_pool2d(left, size)
        small_right = functional.adaptive_avg_pool2d(right, size)
        left_disparity, right_disparity = disparity.split(1, dim=1)
        views = []
        for image, own_disparity, other_image, other_disparity, shift in (
            (small_left, left_disparity, small_right, right_disparity, -left_disparity),
            (small_right, right_disparity, small_left, left_disparity, right_disparity),
        ):
            view = warp(other_image, shift)
            reconstruction = reconstruction + _appearance_error(view, image)
            smoothness = smoothness + edge_aware_smoothness(own_disparity, image) / 2**scale
            consistency = consistency + (own_disparity - warp(other_disparity, shift)).abs().mean()
            views.append(view)
        real.append(torch.cat([small_left, small_right], dim=1))
        synthesised.append(torch.cat(views, dim=1))
    terms = {
        "reconstruction": weights.reconstruction * reconstruction,
        "smoothness": weights.smoothness * smoothness,
        "consistency": weights.consistency * consistency,
    }
    return terms, real, synthesised


def _appearance_error(view: Tensor, image: Tensor) -> Tensor:
    return _SSIM_SHARE * dissimilarity(view, image).mean() + (1 - _SSIM_SHARE) * (view - image).abs().mean()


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
    fooling_score, fake_features = functional_call(discriminator, frozen, (synthesised,))
    terms = {
        "discriminator": ((real_score - 1) ** 2 + fake_score**2).mean() / 2,
        "adversarial": weights.adversarial * ((fooling_score - 1) ** 2).mean() / 2,
    }
    if with_feature and weights.feature:
        distances = [
            (of_fake.float() - of_real.detach().float()).abs().mean()
            for of_fake, of_real in zip(fake_features, real_features, strict=True)
        ]
        terms["feature"] = weights.feature * torch.stack(distances).sum()
    return terms
