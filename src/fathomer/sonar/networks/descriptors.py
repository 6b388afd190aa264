"""Our matcher: each patch is described once, and pairs are compared by a few dot products."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from fathomer.nn.blocks import conv_unit
from fathomer.sonar.config import NetworkSettings
from fathomer.sonar.details import MAP_CELLS, centre_weights
from fathomer.sonar.networks.filters import detail, halved
from fathomer.sonar.networks.places import Places

_COARSE_CELLS = MAP_CELLS // 2
_OBJECTNESS_SHARE = 1 / 3
TAUGHT_CHANNELS = 32
_TAUGHT_WEIGHTS = {"taught": 2.2, "coarse": 0.65, "summary": 0.15}
_TAUGHT_LEAN = 1.5  # towards "object": one of an unseen class is a doubtful object, and must not lose by it


def unit(maps: Tensor) -> Tensor:
    """Each example as one vector of length 1."""
    return functional.normalize(maps.float().flatten(1))


def taught_cells(maps: Tensor) -> Tensor:
    """Of B x C x 12 x 12, the middle's left half. A map that a mirror does not change says the same on the right."""
    return maps[..., 2:10, 2:6]


def _picker(side: int) -> Tensor:
    """A matrix that gathers, for each 2 x 2 of the taught cells, a map's cells there and in the mirror image."""
    cells = functional.pixel_unshuffle(torch.eye(side**2).view(-1, 1, side, side), side // _COARSE_CELLS)
    left, right = cells[..., 1:5, 1:5].chunk(2, 3)
    return torch.cat([left, right.flip(3)], 1).flatten(1)


class TaughtMap(nn.Module):
    """The `taught_cells` of a teacher's map, from our two. A product gathers cells much faster than slices do."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.project = nn.Conv2d(2 * inputs, 4 * TAUGHT_CHANNELS, 1)
        self.offset = nn.Parameter(torch.zeros(TAUGHT_CHANNELS, 8, 4))
        self.register_buffer("coarse", _picker(_COARSE_CELLS), persistent=False)
        self.register_buffer("fine", _picker(MAP_CELLS), persistent=False)

    def forward(self, fine: Tensor, coarse: Tensor) -> Tensor:
        maps = {"coarse": coarse, "fine": fine}
        picked = torch.cat([(one.flatten(2) @ self.get_buffer(name)).flatten(1) for name, one in maps.items()], 1)
        return functional.pixel_shuffle(self.project(picked.view(-1, self.project.in_channels, 4, 2)), 2) + self.offset


class Descriptors(nn.Module):
    """Three vectors a patch: a fine map (or a map learned from a teacher), a coarse map and a summary.

    Each has its own loss, so they err differently, and their disagreement is the uncertainty. Each also ends in
    how much the patch is an object, so that an object and seabed disagree there.
    """

    fine_weights: Tensor
    coarse_weights: Tensor
    taught_weights: Tensor

    def __init__(self, width: int, taught: bool) -> None:
        super().__init__()
        first = 32 * TAUGHT_CHANNELS if taught else 8 * MAP_CELLS**2
        self.widths = tuple(size + 2 - taught for size in (first, 16 * _COARSE_CELLS**2, 16 * width))
        self.fine = nn.Sequential(
            conv_unit(1, width, 5, 2), conv_unit(width, 2 * width, 3, 2), conv_unit(2 * width, 2 * width)
        )
        self.coarse = nn.Sequential(conv_unit(2 * width, 4 * width, 3, 2), conv_unit(4 * width, 4 * width))
        self.fine_map, self.coarse_map = nn.Conv2d(2 * width, 8, 1), nn.Conv2d(4 * width, 16, 1)
        self.taught_map = TaughtMap(12 * width) if taught else None
        pools = torch.stack(
            [torch.from_numpy(centre_weights(_COARSE_CELLS, s)).flatten() for s in (0.1, 0.2, 0.2, 0.4)], 1
        )
        self.pools = nn.Parameter(pools / pools.sum(0) + 0.01 * torch.randn_like(pools))
        self.whiten = nn.BatchNorm1d(16 * width).requires_grad_(False)
        # Only the loss sees the summary through this. What lies before it carries over better to new classes.
        self.projection = nn.Sequential(nn.Linear(16 * width, 256), nn.BatchNorm1d(256), nn.ReLU(), nn.Linear(256, 128))
        self.objectness = nn.Linear(16 * width, 1)
        for name, weights in {
            "fine": torch.from_numpy(centre_weights(MAP_CELLS)),
            "coarse": torch.from_numpy(centre_weights(_COARSE_CELLS, 0.25)),
            "taught": taught_cells(torch.from_numpy(centre_weights(MAP_CELLS, 0.18))).clone(),
        }.items():
            self.register_buffer(f"{name}_weights", weights, persistent=False)

    def features(self, images: Tensor) -> Tensor:
        """From half-size images of any shape."""
        return self.fine((10 * detail(images)).contiguous(memory_format=torch.channels_last))

    def summary(self, coarse: Tensor) -> Tensor:
        """The coarse features without their positions."""
        return self.whiten((coarse.flatten(2) @ self.pools).flatten(1))

    def forward(self, patches: Tensor) -> tuple[dict[str, Tensor], Tensor]:
        """From B x 1 x 48 x 48 in 0 to 1: unit vectors by name, and the logit that each patch is an object."""
        fine = self.features(patches)
        coarse = self.coarse(fine)
        summary = self.summary(coarse)
        parts = {
            "fine": self.fine_map(fine) * self.fine_weights,
            "coarse": self.coarse_map(coarse) * self.coarse_weights,
            "summary": self.projection(summary) if self.training else summary,
        }
        if self.taught_map is not None:
            parts["taught"] = self.taught_map(fine, coarse) * self.taught_weights
        return {name: unit(part) for name, part in parts.items()}, self.objectness(summary).float()

    def describe(self, patches: Tensor) -> Tensor:
        """B x the sum of `widths`."""
        parts, logit = self(patches)
        shares: dict[str, Any]
        if self.taught_map is None:
            angle = logit.sigmoid() * (torch.pi / 2)
            kind, shares = torch.cat([angle.cos(), angle.sin()], 1), dict.fromkeys(parts, 1 - _OBJECTNESS_SHARE)
        else:  # to the teacher all seabed is alike, so there the coarse map counts for more
            kind = ((logit + _TAUGHT_LEAN).sigmoid() * (torch.pi / 2)).sin()
            shares = {name: (1 - _OBJECTNESS_SHARE) * weight for name, weight in _TAUGHT_WEIGHTS.items()}
            shares["coarse"] += len(shares) * _OBJECTNESS_SHARE * (1 - kind * kind)
        pieces = ((share**0.5 * parts[name], _OBJECTNESS_SHARE**0.5 * kind) for name, share in shares.items())
        return torch.cat([piece for part in pieces for piece in part], 1)


class DescriptorNetwork(nn.Module):
    """ "Same kind of thing" for matching and search, and "same place" for registration."""

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        self.descriptors, self.places = Descriptors(settings.filters, settings.teacher is not None), Places()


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
