"""Augmentation on the training device, driven by each example's row of uniform noise."""

import torch
from torch import Tensor
from torch.nn import functional

from fathomer.depth.config import AugmentationSettings
from fathomer.nn.sampling import affine_grid


def _signed(noise: Tensor) -> Tensor:
    return 2 * noise - 1


def flip_eyes(eyes: Tensor, flipped: Tensor) -> Tensor:
    """Mirror the chosen examples of B x 2 x H x W x ..., and exchange their eyes, as a mirror does."""
    return torch.stack([pair.flip(0, 2) if flip else pair for pair, flip in zip(eyes, flipped.tolist(), strict=True)])


def jitter_colour(images: Tensor, noise: Tensor, settings: AugmentationSettings) -> Tensor:
    """Gamma, brightness and channel gains on B x 3 x H x W, in place. Equal noise gives an equal change."""
    on = (noise[:, :1] < settings.colour).float()
    low, high = settings.brightness
    gamma = 1 + on * settings.gamma * _signed(noise[:, 1:2])
    gain = (low + (high - low) * noise[:, 2:3]) * (1 + settings.channel_gain * _signed(noise[:, 3:6]))
    gain = 1 + on * (gain - 1)
    # exp(gamma x log) is several times as fast as pow with a tensor exponent.
    return images.add_(1e-6).log_().mul_(gamma[..., None, None]).exp_().mul_(gain[..., None, None]).clamp_(max=1)


class Warp:
    """A random shift, turn and zoom of the network's input, undone on its output.

    Only the input moves, so the loss still compares the rectified pair. Zooming in is what moving nearer
    looks like, so the network must answer with as much more parallax: the metric scale stays true.
    """

    def __init__(self, noise: Tensor, settings: AugmentationSettings, aspect: float) -> None:
        values = _signed(noise[:, 1:5]) * (noise[:, :1] < settings.warp)
        self.zoom = torch.exp(settings.zoom * values[:, 0])
        cos, sin = (f(settings.turn_rad * values[:, 1]) / self.zoom for f in (torch.cos, torch.sin))
        x, y = (2 * settings.shift * values[:, 2:]).T
        self.source_from_seen = torch.stack([cos, -sin / aspect, x, sin * aspect, cos, y], 1).view(-1, 2, 3)
        back = torch.stack([cos, sin / aspect, -sin * aspect, cos], 1).view(-1, 2, 2) * self.zoom[:, None, None] ** 2
        self.seen_from_source = torch.cat([back, -back @ self.source_from_seen[:, :, 2:]], 2)

    def apply(self, images: Tensor) -> Tensor:
        """What the network sees."""
        return functional.grid_sample(
            images, affine_grid(self.source_from_seen, *images.shape[2:]), align_corners=False
        )

    def undo(self, prediction: Tensor) -> tuple[Tensor, Tensor]:
        """The prediction in the source's pixels and scale, and where the network saw the source."""
        grid = affine_grid(self.seen_from_source, *prediction.shape[2:])
        last = 1 - 1 / grid.new_tensor(prediction.shape[:1:-1])  # MPS has no border padding
        moved = functional.grid_sample(prediction, grid.clamp(-last, last), align_corners=False)
        factors = torch.stack([1 / self.zoom, torch.ones_like(self.zoom)], 1)
        return moved * factors[..., None, None], ((grid[..., 0].abs() < 1) & (grid[..., 1].abs() < 1))[:, None]
