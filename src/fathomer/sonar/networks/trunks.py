"""The feature extractors of the paper, its baselines, and the randomly wired encoder."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from fathomer.nn.blocks import wired_encoder
from fathomer.runtime.model_folder import Wiring
from fathomer.sonar.config import NetworkSettings
from fathomer.sonar.networks.dropout import Dropout


class Stage(NamedTuple):
    """Some convolutions of one width, and then a pool."""

    width_factor: int  # times the setting `filters`
    layers: int
    kernel: int = 3


_PLAIN_TRUNKS = {
    "vgg": (Stage(1, layers=2), Stage(2, layers=2), Stage(4, layers=3), Stage(8, layers=3), Stage(8, layers=3)),
    "cnn": (Stage(1, layers=1, kernel=5), Stage(2, layers=1), Stage(4, layers=1), Stage(8, layers=1)),
}
_WIRED_WIDTH_FACTORS = (1, 1, 2, 4)
_WIRED_KERNELS = (5, 3, 3, 3)


def _preactivated(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    return nn.Sequential(
        nn.BatchNorm2d(inputs),
        nn.ReLU(inplace=True),
        nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False),
    )


class DenseNet(nn.Module):
    """Each layer sees all the maps of its block so far. A transition between blocks narrows and halves them."""

    def __init__(self, inputs: int, settings: NetworkSettings) -> None:
        super().__init__()
        width = settings.filters
        self.dropout_rate = settings.trunk_dropout
        # Pooling ahead of the ReLU gives the same values for a quarter of its work.
        self.stem = nn.Sequential(
            nn.Conv2d(inputs, width, kernel_size=7, stride=2, padding=3, bias=False),
            nn.BatchNorm2d(width),
            nn.MaxPool2d(2),
            nn.ReLU(),
        )
        self.layers = nn.ModuleList()
        self.transitions: set[int] = set()  # positions in `layers`
        for block, layers in enumerate(settings.blocks):
            if block > 0:
                kept = max(1, int(width * settings.compression))
                self.transitions.add(len(self.layers))
                self.layers.append(_preactivated(width, kept, kernel=1).append(nn.AvgPool2d(2)))
                width = kept
            for _ in range(layers):
                self.layers.append(_preactivated(width, settings.growth, kernel=3))
                width += settings.growth
        self.finish = nn.Sequential(nn.BatchNorm2d(width), nn.ReLU(inplace=True))

    def forward(self, x: Tensor, dropout: Dropout) -> Tensor:
        x = self.stem(x)
        for position, layer in enumerate(self.layers):
            if position in self.transitions:
                x = layer(x)
            else:
                new = dropout(layer(x), self.dropout_rate)
                x = torch.cat([dropout.align_rows(x), new], dim=1)
        return self.finish(x)


class Plain(nn.Module):
    """A trunk without dropout."""

    def __init__(self, layers: Sequence[nn.Module]) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)

    def forward(self, x: Tensor, dropout: Dropout) -> Tensor:
        return self.layers(x)


def _he_convolution(inputs: int, outputs: int, kernel: int) -> nn.Conv2d:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2)
    nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
    nn.init.zeros_(convolution.get_parameter("bias"))
    return convolution


def _plain_trunk(inputs: int, filters: int, stages: Sequence[Stage]) -> Plain:
    layers: list[nn.Module] = []
    for stage in stages:
        width = stage.width_factor * filters
        for _ in range(stage.layers - 1):
            layers += [_he_convolution(inputs, width, stage.kernel), nn.ReLU(inplace=True)]
            inputs = width
        layers += [_he_convolution(inputs, width, stage.kernel), nn.MaxPool2d(2), nn.ReLU()]
        inputs = width
    return Plain(layers)


def build_trunk(inputs: int, settings: NetworkSettings, wirings: Sequence[Wiring]) -> nn.Module:
    """A module from B x inputs x 96 x 96 and a `Dropout` to a feature map."""
    if settings.trunk == "densenet":
        return DenseNet(inputs, settings)
    if settings.trunk in _PLAIN_TRUNKS:
        return _plain_trunk(inputs, settings.filters, _PLAIN_TRUNKS[settings.trunk])
    widths = [8 * math.ceil(settings.filters * factor / 8) for factor in _WIRED_WIDTH_FACTORS]
    encoder = wired_encoder(settings.wiring.wirings(wirings), inputs, widths, _WIRED_KERNELS)
    return Plain(list(encoder.stages))
