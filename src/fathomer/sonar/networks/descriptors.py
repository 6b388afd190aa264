"""Our matcher: each patch is described once, and pairs are compared by a few dot products."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from fathomer.nn.blocks import conv_unit
from fathomer.runtime.model_folder import Wiring
from fathomer.sonar.config import NetworkSettings
from fathomer.sonar.details import DESCRIPTOR_GRAPH, MAP_CELLS, MAP_GRAPH, OBJECTNESS_SHARE, centre_weights
from fathomer.sonar.networks.base import SonarNetwork
from fathomer.sonar.networks.distilled import COARSE_CELLS, DISTILLED_WIDTH, DistilledMap, distilled_cells
from fathomer.sonar.networks.filters import detail, half_size
from fathomer.sonar.networks.places import Places
from fathomer.sonar.networks.rings import Rings

_FINE_MAP_CHANNELS = 8
_COARSE_MAP_CHANNELS = 16
_POOL_WIDTHS = (0.1, 0.2, 0.2, 0.4)  # of the Gaussians that the summary's pools start as, in shares of a patch
_DETAIL_GAIN = 10  # brings a sonar's local contrast to about 1

# The parts of a descriptor that has a teacher, by weights whose mean is 1.
_WEIGHTS_WITH_RINGS = {"taught": 1.2, "coarse": 0.6, "rings": 1.2}
_WEIGHTS_WITH_SUMMARY = {"taught": 2.2, "coarse": 0.65, "summary": 0.15}
_OBJECT_BIAS = 1.5  # on the logit: an object of an unseen class is a doubtful object, and must not lose by that


def unit(maps: Tensor) -> Tensor:
    """Each example as one vector of length 1."""
    return functional.normalize(maps.float().flatten(1))


def _centre_weights(cells: int, width: float = 0.22) -> Tensor:
    return torch.from_numpy(centre_weights(cells, width))


def _scaled_detail(images: Tensor) -> Tensor:
    return (_DETAIL_GAIN * detail(images)).contiguous(memory_format=torch.channels_last)


class Descriptors(nn.Module):
    """Three vectors a patch: a fine map (or a map distilled from a teacher), a coarse map, and rings or a summary.

    Each is fitted by itself, so they err differently, and their disagreement is the uncertainty. Each also ends
    in how much the patch is an object, so that an object and seabed disagree there.
    """

    fine_weights: Tensor
    coarse_weights: Tensor
    distilled_weights: Tensor

    def __init__(self, width: int, distilled: bool, rings: bool) -> None:
        super().__init__()
        fine_channels, coarse_channels = 2 * width, 4 * width
        summary_width = coarse_channels * len(_POOL_WIDTHS)
        first_width = DISTILLED_WIDTH if distilled else _FINE_MAP_CHANNELS * MAP_CELLS**2
        objectness_width = 1 if distilled else 2
        self.rings = Rings(fine_channels, coarse_channels) if rings else None
        self.widths = (
            first_width + objectness_width,
            _COARSE_MAP_CHANNELS * COARSE_CELLS**2 + objectness_width,
            (summary_width if self.rings is None else self.rings.whiten.out_features) + objectness_width,
        )

        self.fine = nn.Sequential(
            conv_unit(1, width, kernel=5, stride=2),
            conv_unit(width, fine_channels, stride=2),
            conv_unit(fine_channels, fine_channels),
        )
        self.coarse = nn.Sequential(
            conv_unit(fine_channels, coarse_channels, stride=2),
            conv_unit(coarse_channels, coarse_channels),
        )
        self.fine_map = nn.Conv2d(fine_channels, _FINE_MAP_CHANNELS, kernel_size=1)
        self.coarse_map = nn.Conv2d(coarse_channels, _COARSE_MAP_CHANNELS, kernel_size=1)
        self.taught_map = DistilledMap(fine_channels, coarse_channels) if distilled else None

        pools = torch.stack([_centre_weights(COARSE_CELLS, share).flatten() for share in _POOL_WIDTHS], dim=1)
        self.pools = nn.Parameter(pools / pools.sum(dim=0) + 0.01 * torch.randn_like(pools))
        self.whiten = nn.BatchNorm1d(summary_width).requires_grad_(False)
        # Only the loss sees the summary through this. What lies before it carries over better to new classes.
        self.projection = nn.Sequential(
            nn.Linear(summary_width, 256),
            nn.BatchNorm1d(256),
            nn.ReLU(),
            nn.Linear(256, 128),
        )
        self.objectness = nn.Linear(summary_width, 1)

        distilled_weights = distilled_cells(_centre_weights(MAP_CELLS, 0.18)).clone()
        self.register_buffer("fine_weights", _centre_weights(MAP_CELLS), persistent=False)
        self.register_buffer("coarse_weights", _centre_weights(COARSE_CELLS, 0.25), persistent=False)
        self.register_buffer("distilled_weights", distilled_weights, persistent=False)

    def features(self, images: Tensor) -> Tensor:
        """The fine features, from half-size images of any shape."""
        return self.fine(_scaled_detail(images))

    def stages(self, patches: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The detail, the fine features and the coarse features of half-size patches."""
        details = _scaled_detail(patches)
        fine = self.fine(details)
        return details, fine, self.coarse(fine)

    def summary(self, coarse: Tensor) -> Tensor:
        """The coarse features without their positions."""
        return self.whiten((coarse.flatten(2) @ self.pools).flatten(1))

    def forward(self, patches: Tensor) -> tuple[dict[str, Tensor], Tensor]:
        """From B x 1 x 48 x 48 in 0 to 1: unit vectors by name, and the logit that each patch is an object."""
        details, fine, coarse = self.stages(patches)
        summary = self.summary(coarse)
        parts = {
            "fine": self.fine_map(fine) * self.fine_weights,
            "coarse": self.coarse_map(coarse) * self.coarse_weights,
            "summary": self.projection(summary) if self.training else summary,
        }
        if self.taught_map is not None:
            parts["taught"] = self.taught_map(fine, coarse) * self.distilled_weights
        if self.rings is not None and not self.training:  # they have no loss
            parts["rings"] = self.rings(details, fine, coarse)
        return {name: unit(part) for name, part in parts.items()}, self.objectness(summary).float()

    def describe(self, patches: Tensor) -> Tensor:
        """B x the sum of `widths`. The mean of the three parts' squared lengths is 1."""
        parts, logit = self(patches)
        if self.taught_map is None:
            objectness, shares = _plain_shares(logit, ("fine", "coarse", "rings" if self.rings else "summary"))
        else:
            objectness, shares = _distilled_shares(logit, _WEIGHTS_WITH_RINGS if self.rings else _WEIGHTS_WITH_SUMMARY)
        pieces = []
        for name, share in shares.items():
            pieces += [share**0.5 * parts[name], OBJECTNESS_SHARE**0.5 * objectness]
        return torch.cat(pieces, dim=1)


def _plain_shares(logit: Tensor, names: Sequence[str]) -> tuple[Tensor, dict[str, Tensor | float]]:
    """Objectness as a unit vector that turns from "seabed" to "object", and the squared length left for each part."""
    angle = logit.sigmoid() * (torch.pi / 2)
    shares: dict[str, Tensor | float] = dict.fromkeys(names, 1 - OBJECTNESS_SHARE)
    return torch.cat([angle.cos(), angle.sin()], dim=1), shares


def _distilled_shares(logit: Tensor, weights: dict[str, float]) -> tuple[Tensor, dict[str, Tensor | float]]:
    """Objectness as one value from 0 to 1, and each part's squared length.

    To the teacher all seabed is alike, so the length that seabed does not spend on objectness goes to its coarse map.
    """
    objectness = ((logit + _OBJECT_BIAS).sigmoid() * (torch.pi / 2)).sin()
    shares: dict[str, Tensor | float] = {name: (1 - OBJECTNESS_SHARE) * weight for name, weight in weights.items()}
    unspent = len(shares) * OBJECTNESS_SHARE * (1 - objectness * objectness)
    shares["coarse"] = shares["coarse"] + unspent
    return objectness, shares


class DescriptorNetwork(SonarNetwork):
    """Two networks: "same kind of thing" for matching and search, and "same place" for registration."""

    def __init__(self, settings: NetworkSettings, wirings: Sequence[Wiring] = ()) -> None:
        super().__init__(settings)
        self.descriptors = Descriptors(settings.filters, distilled=settings.teacher is not None, rings=settings.rings)
        self.places = Places()

    def graph(self, file: str) -> nn.Module:
        return ImageGraph(self, file)


class ImageGraph(nn.Module):
    """From B x H x W uint8 to the output of one of a `DescriptorNetwork`'s three ONNX files."""

    def __init__(self, network: DescriptorNetwork, file: str) -> None:
        super().__init__()
        self.network, self.file = network, file

    def forward(self, images: Tensor) -> tuple[Tensor]:
        small, descriptors = half_size(images), self.network.descriptors
        if self.file == DESCRIPTOR_GRAPH:
            return (descriptors.describe(small),)
        if self.file == MAP_GRAPH:
            return (descriptors.fine_map(descriptors.features(small)),)
        return (self.network.places(small),)
