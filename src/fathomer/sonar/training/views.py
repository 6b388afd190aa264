"""New views of B x 1 x H x W patches in 0 to 1, made on the training device. Zero stays "outside the fan"."""

import torch
from torch import Tensor
from torch.nn import functional

from fathomer.nn import affine
from fathomer.sonar.config import AugmentationSettings
from fathomer.sonar.networks.filters import detail

DARKEST = 1 / 255  # inside the fan
_BORROWED_RIM_SHARE = 0.3  # of views, which are cut by the rim that another patch shows, if it shows one


def signed(like: Tensor, *shape: int) -> Tensor:
    """Uniform values from -1 to 1, on the device of `like`."""
    return torch.rand(shape, device=like.device) * 2 - 1


def signed_for_each(patches: Tensor) -> Tensor:
    """One such value for each patch, as B x 1 x 1 x 1."""
    return signed(patches, len(patches), 1, 1, 1)


def sometimes_mirrored(patches: Tensor) -> Tensor:
    """With about half of them flipped from left to right."""
    return torch.where(signed_for_each(patches) > 0, patches, patches.flip(3))


def drawn_from(patches: Tensor, count: int) -> Tensor:
    """Some of the patches at random, with repeats."""
    return patches[torch.randint(len(patches), (count,), device=patches.device)]


def random_affines(patches: Tensor, settings: AugmentationSettings, stretch: Tensor | None = None) -> Tensor:
    """One for each patch, from new noise. `stretch` is B x 2 further factors in x and y; a negative one mirrors."""
    return affine.random_affines(torch.rand(len(patches), 4, device=patches.device), settings, stretch)


def warp(patches: Tensor, affines: Tensor) -> Tensor:
    """Resample, mirroring at the patch's edge so that the edge does not give the warp away."""
    with_mask = torch.cat([patches, patches.sign()], dim=1)
    values, coverage = affine.resample(with_mask, affines, padding="reflection").chunk(2, dim=1)
    return values * (coverage > 0.99)


def restyle(patches: Tensor, settings: AugmentationSettings, seabed: Tensor | None = None) -> Tensor:
    """Other gain, gamma and speckle; with `seabed`, also its texture and sometimes its piece of the fan's rim."""
    inside = patches > 0
    if seabed is not None and settings.clutter:
        strength = settings.clutter * signed_for_each(patches).abs()
        patches = patches + strength * detail(drawn_from(seabed, len(patches)))
        keeps_own_rim = signed_for_each(patches).abs() > _BORROWED_RIM_SHARE
        inside &= keeps_own_rim | (drawn_from(seabed, len(patches)) > 0)
    if settings.gamma:
        gamma = torch.exp(settings.gamma * signed_for_each(patches))
        patches = (patches.clamp(min=DARKEST).log() * gamma).exp()  # quicker than a power
    gain = torch.exp(settings.gain * signed_for_each(patches))
    if settings.speckle:
        gain = gain * (1 + torch.randn_like(patches) * settings.speckle * signed_for_each(patches))
    return (patches * gain).clamp(DARKEST, 1) * inside


def grain(like: Tensor) -> Tensor:
    """Unit noise whose grains are one pixel wide in some patches, and three in the others."""
    noise = torch.randn_like(like)
    wide = functional.avg_pool2d(noise, kernel_size=(1, 3), stride=1, padding=(0, 1)) * 3**0.5
    return torch.where(signed_for_each(like) > 0, noise, wide)
