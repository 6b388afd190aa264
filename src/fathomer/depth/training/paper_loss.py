"""Equations 1 to 5 of the paper."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.func import functional_call
from torch.nn import functional

from fathomer.depth.config import LossSettings
from fathomer.depth.networks.discriminator import Discriminator
from fathomer.depth.training.view_synthesis import dissimilarity, edge_aware_smoothness, stays_inside, warp

_SSIM_SHARE = 0.85  # of the appearance error, as in Godard et al.; the rest is L1
_EYES = 2


def view_synthesis_losses(
    left: Tensor, right: Tensor, disparities: Sequence[Tensor], weights: LossSettings
) -> tuple[dict[str, Tensor], list[Tensor], list[Tensor]]:
    """Equation 1, summed over eyes and scales; and each scale's real and synthesised B x 6 x H x W pair.

    `disparities` are B x 2 x H x W, left and right, as shares of the width, finest first. Both pairs are black
    where the other eye does not see.
    """
    images = torch.cat([left, right]).contiguous()  # both eyes go through each step as one batch
    reconstruction = smoothness = consistency = left.new_zeros(())
    real, synthesised = [], []
    for scale, both_eyes in enumerate(disparities):
        small = functional.adaptive_avg_pool2d(images, (both_eyes.shape[2], both_eyes.shape[3]))
        left_disparity, right_disparity = both_eyes.split(1, dim=1)
        disparity, shift = torch.cat([left_disparity, right_disparity]), torch.cat([-left_disparity, right_disparity])
        views = warp(_other_eye(small), shift)
        reconstruction = reconstruction + _EYES * appearance_error(views, small)
        smoothness = smoothness + _EYES * edge_aware_smoothness(disparity, small) / 2**scale
        consistency = consistency + _EYES * (disparity - warp(_other_eye(disparity), shift)).abs().mean()
        # No disparity can synthesise the strip that the other eye does not see. A discriminator would know every
        # synthesised view by it, and the network would bend the depth to hide it.
        seen = stays_inside(shift)
        real.append(torch.cat((small * seen).chunk(_EYES), dim=1))
        synthesised.append(torch.cat((views * seen).chunk(_EYES), dim=1))
    terms = {
        "reconstruction": weights.reconstruction * reconstruction,
        "smoothness": weights.smoothness * smoothness,
        "consistency": weights.consistency * consistency,
    }
    return terms, real, synthesised


def _other_eye(maps: Tensor) -> Tensor:
    """A batch of left eyes and then right eyes, with its halves exchanged."""
    return maps.roll(len(maps) // _EYES, dims=0)


def appearance_error(view: Tensor, image: Tensor) -> Tensor:
    """The mean mix of SSIM and L1 between synthesised views and the real images."""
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
