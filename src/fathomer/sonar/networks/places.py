"""The network that describes places, for registration."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fathomer.nn.blocks import conv_unit
from fathomer.sonar.networks.filters import local_contrast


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
