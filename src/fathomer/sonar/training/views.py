"""New views of B x 1 x H x W patches in 0 to 1, made on the training device. Zero stays "outside the fan"."""

import torch
from torch import Tensor
from torch.nn import functional

from fathomer.nn.sampling import affine_grid
from fathomer.sonar.config import AugmentationSettings
from fathomer.sonar.networks.filters import detail

DARKEST = 1 / 255


def signed(like: Tensor, *shape: int) -> Tensor:
    """Uniform values from -1 to 1, on the device of `like`."""
    return torch.rand(shape, device=like.device) * 2 - 1


def rotations(angles: Tensor) -> Tensor:
    """B x 2 x 2."""
    return torch.stack([angles.cos(), -angles.sin(), angles.sin(), angles.cos()], 1).view(-1, 2, 2)


def random_affines(
    like: Tensor, settings: AugmentationSettings, log_scales: Tensor | float = 0.0, flips: Tensor | None = None
) -> Tensor:
    """B x 2 x 3, from a view's coordinates to its source's, both from -1 to 1."""
    count = len(like)
    scales = torch.exp(log_scales + settings.zoom * signed(like, count, 1)).expand(count, 2).clone()
    if flips is not None:
        scales[:, 0] *= flips
    linear = rotations(settings.turn_rad * signed(like, count)) * scales[:, None]
    return torch.cat([linear, 2 * settings.shift * signed(like, count, 2, 1)], 2)


def warp(patches: Tensor, affines: Tensor) -> Tensor:
    """Resample, mirroring at the patch's edge so that the edge does not give the warp away."""
    grid = affine_grid(affines, patches.shape[2], patches.shape[3])
    both = functional.grid_sample(
        torch.cat([patches, patches.sign()], 1), grid, padding_mode="reflection", align_corners=False
    )
    return both[:, :1] * (both[:, 1:] > 0.99)


def restyle(patches: Tensor, settings: AugmentationSettings, seabed: Tensor | None = None) -> Tensor:
    """Other gain, gamma and speckle; with `seabed`, also its texture and sometimes its piece of the fan's rim."""
    count, inside = len(patches), patches > 0
    if seabed is not None and settings.clutter:
        texture, rim = (seabed[torch.randint(len(seabed), (count,), device=seabed.device)] for _ in range(2))
        patches = patches + detail(texture) * settings.clutter * signed(patches, count, 1, 1, 1).abs()
        inside &= (rim > 0) | (signed(patches, count, 1, 1, 1) < 0.4)
    gain, gamma = (torch.exp(width * signed(patches, count, 1, 1, 1)) for width in (settings.gain, settings.gamma))
    if settings.gamma:
        patches = (patches.clamp(min=DARKEST).log() * gamma).exp()
    if settings.speckle:
        gain = gain * (1 + torch.randn_like(patches) * settings.speckle * signed(patches, count, 1, 1, 1))
    return (patches * gain).clamp(DARKEST, 1) * inside


def grain(like: Tensor) -> Tensor:
    """Unit noise whose grains are one to three pixels wide."""
    noise = torch.randn_like(like)
    wide = functional.avg_pool2d(noise, (1, 3), 1, (0, 1)) * 3**0.5
    return torch.where(signed(like, len(like), 1, 1, 1) > 0, noise, wide)
