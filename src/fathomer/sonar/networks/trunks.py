"""The feature extractors of the paper, its baselines, and the randomly wired encoder."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fathomer.nn.blocks import wired_encoder
from fathomer.runtime.model_folder import Wiring
from fathomer.sonar.config import NetworkSettings
from fathomer.sonar.networks.dropout import Dropout


def _preactivated(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    return nn.Sequential(
        nn.BatchNorm2d(inputs),
        nn.ReLU(inplace=True),
        nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False),
    )


class DenseNet(nn.Module):
    """Each layer sees all the maps of its block so far."""

    def __init__(self, inputs: int, settings: NetworkSettings) -> None:
        super().__init__()
        width, self.rate = settings.filters, settings.trunk_dropout
        # Pooling ahead of the ReLU gives the same values for a quarter of its work.
        self.stem = nn.Sequential(
            nn.Conv2d(inputs, width, 7, 2, 3, bias=False), nn.BatchNorm2d(width), nn.MaxPool2d(2), nn.ReLU()
        )
        self.layers, self.is_dense = nn.ModuleList(), []
        for block, layers in enumerate(settings.blocks):
            if block:
                kept = max(1, int(width * settings.compression))
                self.layers.append(_preactivated(width, kept, 1).append(nn.AvgPool2d(2)))
                width = kept
            for _ in range(layers):
                self.layers.append(_preactivated(width, settings.growth, 3))
                width += settings.growth
            self.is_dense += [False] * bool(block) + [True] * layers
        self.finish = nn.Sequential(nn.BatchNorm2d(width), nn.ReLU(inplace=True))

    def forward(self, x: Tensor, dropout: Dropout) -> Tensor:
        x = self.stem(x)
        for layer, is_dense in zip(self.layers, self.is_dense, strict=True):
            if is_dense:
                new = dropout(layer(x), self.rate)
                x = torch.cat([dropout.widen(x, new), new], 1)
            else:
                x = layer(x)
        return self.finish(x)


class Plain(nn.Module):
    """A trunk without dropout."""

    def __init__(self, layers: Sequence[nn.Module]) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)

    def forward(self, x: Tensor, dropout: Dropout) -> Tensor:
        return self.layers(x)


def _groups(inputs: int, groups: Sequence[tuple[int, int, int]]) -> Plain:
    """Groups of (width, layers, kernel), each followed by a pool."""
    layers: list[nn.Module] = []
    for width, count, kernel in groups:
        for layer in range(count):
            convolution = nn.Conv2d(inputs, width, kernel, padding=kernel // 2)
            nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
            nn.init.zeros_(convolution.get_parameter("bias"))
            layers += [convolution, *[nn.MaxPool2d(2)] * (layer == count - 1), nn.ReLU(inplace=layer < count - 1)]
            inputs = width
    return Plain(layers)


def build_trunk(inputs: int, settings: NetworkSettings, wirings: Sequence[Wiring]) -> nn.Module:
    """A module from B x inputs x 96 x 96 and a `Dropout` to a feature map."""
    f = settings.filters
    if settings.trunk == "densenet":
        return DenseNet(inputs, settings)
    if settings.trunk == "vgg":
        return _groups(inputs, [(f, 2, 3), (2 * f, 2, 3), (4 * f, 3, 3), (8 * f, 3, 3), (8 * f, 3, 3)])
    if settings.trunk == "cnn":
        return _groups(inputs, [(f, 1, 5), (2 * f, 1, 3), (4 * f, 1, 3), (8 * f, 1, 3)])
    widths = [8 * -(-f * factor // 8) for factor in (1, 1, 2, 4)]
    return Plain(list(wired_encoder(settings.wiring.wirings(wirings), inputs, widths, (5, 3, 3, 3)).stages))
