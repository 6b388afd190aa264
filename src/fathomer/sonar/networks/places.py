"""The network that describes places, so that a model can propose motions to registration."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fathomer.nn.blocks import conv_unit
from fathomer.sonar.networks.filters import local_contrast

_DESCRIPTOR_LENGTH = 32


class Places(nn.Module):
    """A unit vector for every fourth pixel, alike for the same place under new speckle and a small turn."""

    def __init__(self) -> None:
        super().__init__()
        self.near = nn.Sequential(conv_unit(1, 16, kernel=5, stride=2), conv_unit(16, 32))
        # The surroundings are taken in at half that resolution, and each cell's result is spread over four.
        self.far = nn.Sequential(
            conv_unit(32, 48, kernel=3, stride=2),
            conv_unit(48, 48),
            conv_unit(48, 48),
            nn.Conv2d(48, 4 * _DESCRIPTOR_LENGTH, kernel_size=1),
            nn.PixelShuffle(2),
        )
        self.output = nn.Conv2d(32, _DESCRIPTOR_LENGTH, kernel_size=1)

    def forward(self, images: Tensor) -> Tensor:
        """From half-size B x 1 x H x W, whose sides are multiples of 4."""
        near = self.near(local_contrast(images).contiguous(memory_format=torch.channels_last))
        return functional.normalize((self.output(near) + self.far(near)).float())
