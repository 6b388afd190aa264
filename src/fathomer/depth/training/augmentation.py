"""Random changes to stereo examples, driven by each example's row of uniform noise from 0 to 1."""

import torch
from torch import Tensor
from torch.nn import functional

from fathomer.depth.config import AugmentationSettings
from fathomer.nn.affine import affine_grid, inverted, magnification, random_affines, resample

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


class Warp:
    """A random shift, turn and zoom of the network's input, undone on its output.

    Only the input moves, so the loss still compares the rectified pair. Zooming in is what moving nearer
    looks like, so the network must answer with as much more parallax: the metric scale stays true.
    """

    def __init__(self, noise: Tensor, settings: AugmentationSettings, aspect: float) -> None:
        chosen = noise[:, _WARP] < settings.warp
        no_change = 0.5
        self.affines = random_affines(torch.where(chosen, noise[:, _AFFINE], no_change), settings, aspect=aspect)

    def apply(self, images: Tensor) -> Tensor:
        """What the network sees."""
        return resample(images, self.affines)

    def undo(self, prediction: Tensor) -> tuple[Tensor, Tensor]:
        """The parallax and spread in the source's pixels and scale, and where the network saw the source."""
        height, width = prediction.shape[2:]
        grid = affine_grid(inverted(self.affines), height, width)
        seen = (grid[..., 0].abs() < 1) & (grid[..., 1].abs() < 1)
        # Clamping to the outermost pixels' centres stands in for border padding, which MPS lacks.
        outermost = 1 - 1 / grid.new_tensor([width, height])
        moved = functional.grid_sample(prediction, grid.clamp(-outermost, outermost), align_corners=False)
        zoom = magnification(self.affines)
        factors = torch.stack([1 / zoom, torch.ones_like(zoom)], dim=1)  # the spread is relative, so it stays
        return moved * factors[..., None, None], seen[:, None]
