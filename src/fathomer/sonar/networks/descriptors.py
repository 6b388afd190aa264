"""Our matcher: each patch is described once, and pairs are compared by a few dot products."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fathomer.core.training.job import full_precision
from fathomer.nn.blocks import conv_unit
from fathomer.sonar.config import NetworkSettings
from fathomer.sonar.details import MAP_CELLS, centre_weights

_COARSE_CELLS = MAP_CELLS // 2
_NEIGHBOURHOOD = 6.0  # pixels at half size
_OBJECTNESS_SHARE = 1 / 3


def halved(images: Tensor) -> Tensor:
    """B x 1 x H x W at half the size; a cell is the mean of its pixels inside the fan."""
    return functional.avg_pool2d(images, 2) / functional.avg_pool2d(images.sign(), 2).clamp(min=0.25)


def local_mean(values: Tensor, inside: Tensor, sigma: float) -> Tensor:
    """A Gaussian mean over the pixels inside the fan, as two matrix products, which suits small images."""
    rows, columns = (torch.arange(length, device=values.device).float() for length in values.shape[2:])
    down, across = (torch.exp(-((i[:, None] - i) / sigma).square().clamp(max=30) / 2) for i in (rows, columns))
    return (down @ values @ across) / (down @ inside @ across + 1e-3)


def detail(images: Tensor) -> Tensor:
    """Each pixel less its neighbourhood's mean, and zero outside the fan, so that the rim is no evidence."""
    with full_precision(images):
        inside = images.sign()
        return (images - local_mean(images, inside, _NEIGHBOURHOOD)) * inside


def local_contrast(images: Tensor) -> Tensor:
    """`detail` over its local spread, which no gain changes."""
    with full_precision(images):
        values = detail(images)
        return values * (local_mean(values * values, images.sign(), 3 * _NEIGHBOURHOOD) + 1e-4).rsqrt()


class Descriptors(nn.Module):
    """Three unit vectors a patch: a fine map, a coarse map and a summary without positions.

    Each has its own loss, so they err differently, and their disagreement is the uncertainty. Each also ends in
    how much the patch is an object, as an angle: an object and seabed disagree there, and two seabeds agree.
    """

    fine_weights: Tensor
    coarse_weights: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.widths = tuple(size + 2 for size in (8 * MAP_CELLS**2, 16 * _COARSE_CELLS**2, 16 * width))
        self.fine = nn.Sequential(
            conv_unit(1, width, 5, 2), conv_unit(width, 2 * width, 3, 2), conv_unit(2 * width, 2 * width)
        )
        self.coarse = nn.Sequential(conv_unit(2 * width, 4 * width, 3, 2), conv_unit(4 * width, 4 * width))
        self.fine_map, self.coarse_map = nn.Conv2d(2 * width, 8, 1), nn.Conv2d(4 * width, 16, 1)
        pools = torch.stack(
            [torch.from_numpy(centre_weights(_COARSE_CELLS, s)).flatten() for s in (0.1, 0.2, 0.2, 0.4)], 1
        )
        self.pools = nn.Parameter(pools / pools.sum(0) + 0.01 * torch.randn_like(pools))
        self.whiten = nn.BatchNorm1d(16 * width).requires_grad_(False)
        # Only the loss sees the summary through this. What lies before it carries over better to new classes.
        self.projection = nn.Sequential(nn.Linear(16 * width, 256), nn.BatchNorm1d(256), nn.ReLU(), nn.Linear(256, 128))
        self.objectness = nn.Linear(16 * width, 1)
        self.register_buffer("fine_weights", torch.from_numpy(centre_weights(MAP_CELLS)), persistent=False)
        self.register_buffer("coarse_weights", torch.from_numpy(centre_weights(_COARSE_CELLS, 0.25)), persistent=False)

    def features(self, images: Tensor) -> Tensor:
        """From half-size images of any shape."""
        return self.fine((10 * detail(images)).contiguous(memory_format=torch.channels_last))

    def forward(self, patches: Tensor) -> tuple[list[Tensor], Tensor]:
        """From B x 1 x 48 x 48 in 0 to 1: the three unit vectors, and the logit that each patch is an object."""
        fine = self.features(patches)
        coarse = self.coarse(fine)
        summary = self.whiten((coarse.flatten(2) @ self.pools).flatten(1))
        parts = (
            self.fine_map(fine) * self.fine_weights,
            self.coarse_map(coarse) * self.coarse_weights,
            self.projection(summary) if self.training else summary,
        )
        return [functional.normalize(part.float().flatten(1)) for part in parts], self.objectness(summary).float()

    def describe(self, patches: Tensor) -> Tensor:
        """B x the sum of `widths`."""
        parts, logit = self(patches)
        angle = logit.sigmoid() * (torch.pi / 2)
        kind = _OBJECTNESS_SHARE**0.5 * torch.cat([angle.cos(), angle.sin()], 1)
        return torch.cat([piece for part in parts for piece in ((1 - _OBJECTNESS_SHARE) ** 0.5 * part, kind)], 1)


class Places(nn.Module):
    """A unit vector for every fourth pixel, alike for the same place under new speckle and a small turn."""

    def __init__(self) -> None:
        super().__init__()
        self.near = nn.Sequential(conv_unit(1, 16, 5, 2), conv_unit(16, 32))
        self.far = nn.Sequential(
            conv_unit(32, 48, 3, 2), conv_unit(48, 48), conv_unit(48, 48), nn.Conv2d(48, 128, 1), nn.PixelShuffle(2)
        )
        self.output = nn.Conv2d(32, 32, 1)

    def forward(self, images: Tensor) -> Tensor:
        """From half-size B x 1 x H x W, whose sides are multiples of 4."""
        near = self.near(local_contrast(images).contiguous(memory_format=torch.channels_last))
        return functional.normalize((self.output(near) + self.far(near)).float())


class DescriptorNetwork(nn.Module):
    """ "Same kind of thing" for matching and search, and "same place" for registration."""

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        self.descriptors, self.places = Descriptors(settings.filters), Places()


class ImageGraph(nn.Module):
    """One of a `DescriptorNetwork`'s outputs, from B x H x W uint8."""

    def __init__(self, network: DescriptorNetwork, output: str) -> None:
        super().__init__()
        self.network, self.output = network, output

    def forward(self, images: Tensor) -> tuple[Tensor]:
        small, descriptors = halved(images[:, None].float()) * (1 / 255), self.network.descriptors
        if self.output == "descriptors":
            return (descriptors.describe(small),)
        return (
            descriptors.fine_map(descriptors.features(small)) if self.output == "maps" else self.network.places(small),
        )
