"""Random changes to stereo examples, driven by each example's row of uniform noise from 0 to 1."""

import torch
from torch import Tensor

from fathomer.depth.config import AugmentationSettings
from fathomer.depth.training.guided_loss import Targets
from fathomer.nn.affine import magnification, random_affines, resample

# The columns of the noise that each change uses. The first of each decides whether the change is made.
_FLIP = 0
_COLOUR, _GAMMA, _BRIGHTNESS, _CHANNEL_GAINS = slice(1, 2), slice(2, 3), slice(3, 4), slice(4, 7)
_WARP, _AFFINE = slice(7, 8), slice(8, 12)


def flip_eyes(eyes: Tensor, noise: Tensor, settings: AugmentationSettings) -> Tensor:
    """Mirror some examples of B x 2 x H x W x ..., and exchange their eyes, as a mirror does."""
    flips = (noise[:, _FLIP] < settings.flip).tolist()
    return torch.stack([pair.flip(dims=(0, 2)) if flip else pair for pair, flip in zip(eyes, flips, strict=True)])


def as_float(images: Tensor) -> Tensor:
    """B x H x W x 3 uint8 as B x 3 x H x W in 0 to 1."""
    return images.permute(0, 3, 1, 2).float().mul_(1 / 255)


def jitter_colour(images: Tensor, noise: Tensor, settings: AugmentationSettings) -> Tensor:
    """Gamma, brightness and channel gains on B x 3 x H x W, in place. Equal noise gives an equal change."""
    chosen = noise[:, _COLOUR] < settings.colour
    darkest, brightest = settings.brightness
    brightness = darkest + (brightest - darkest) * noise[:, _BRIGHTNESS]
    channel_gains = 1 + settings.channel_gain * (2 * noise[:, _CHANNEL_GAINS] - 1)
    gamma = 1 + settings.gamma * (2 * noise[:, _GAMMA] - 1)
    gains = torch.where(chosen, brightness * channel_gains, 1.0)[..., None, None]
    exponents = torch.where(chosen, gamma, 1.0)[..., None, None]
    # exp(gamma x log) is several times as fast as pow with a tensor exponent.
    images.add_(1e-6).log_().mul_(exponents).exp_()
    return images.mul_(gains).clamp_(max=1)


def warp(
    images: Tensor, targets: Targets, noise: Tensor, settings: AugmentationSettings, fall_off: float = 0.0
) -> tuple[Tensor, Targets]:
    """Shift, turn and zoom some of B x 3 x H x W images, with their targets.

    Zooming in is what moving nearer looks like, so the target has as much more parallax: the metric scale stays true.
    The image brightens by the zoom to the power `fall_off`, as this rig's frames do when it moves nearer.
    The picture is mirrored beyond its edge, since a black margin would give the zoom away.
    """
    chosen, no_change = noise[:, _WARP] < settings.warp, 0.5
    aspect = images.shape[3] / images.shape[2]
    affines = random_affines(torch.where(chosen, noise[:, _AFFINE], no_change), settings, aspect=aspect)
    zoom = magnification(affines)[:, None, None, None]
    log_parallax = resample(targets.log_parallax, affines, padding="reflection") + zoom.log()
    views = resample(images, affines, padding="reflection").mul_(zoom**fall_off)
    return views, Targets(log_parallax, resample(targets.weight, affines))
