"""The part of a descriptor that is distilled from a teacher. Stored weights and logs call it "taught"."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fathomer.sonar.details import MAP_CELLS

COARSE_CELLS = MAP_CELLS // 2
DISTILLED_CHANNELS = 32
_ROWS, _COLUMNS = 8, 4  # of the cells that are distilled
DISTILLED_WIDTH = DISTILLED_CHANNELS * _ROWS * _COLUMNS


def distilled_cells(maps: Tensor) -> Tensor:
    """Of B x C x 12 x 12, the middle's left half. A map that a mirror does not change says the same on the right."""
    return maps[..., 2 : 2 + _ROWS, 2 : 2 + _COLUMNS]


def _gathering_matrix(side: int) -> Tensor:
    """For each 2 x 2 block of the distilled cells, gathers a map's cells there and in the block's mirror image."""
    one_hot_maps = torch.eye(side**2).view(-1, 1, side, side)
    blocks = functional.pixel_unshuffle(one_hot_maps, side // COARSE_CELLS)
    left, right = blocks[..., 1:-1, 1:-1].chunk(2, dim=3)
    return torch.cat([left, right.flip(3)], dim=1).flatten(1)


class DistilledMap(nn.Module):
    """Predicts the `distilled_cells` of a teacher's map from our fine and coarse features."""

    coarse: Tensor
    fine: Tensor

    def __init__(self, fine_channels: int, coarse_channels: int) -> None:
        super().__init__()
        # A block has four fine cells and one coarse one, and so has its mirror image.
        gathered_channels = 2 * (4 * fine_channels + coarse_channels)
        self.project = nn.Conv2d(gathered_channels, 4 * DISTILLED_CHANNELS, kernel_size=1)
        self.offset = nn.Parameter(torch.zeros(DISTILLED_CHANNELS, _ROWS, _COLUMNS))
        self.register_buffer("coarse", _gathering_matrix(COARSE_CELLS), persistent=False)
        self.register_buffer("fine", _gathering_matrix(MAP_CELLS), persistent=False)

    def forward(self, fine: Tensor, coarse: Tensor) -> Tensor:
        # A matrix product gathers cells much faster than slices do.
        from_coarse = (coarse.flatten(2) @ self.coarse).flatten(1)
        from_fine = (fine.flatten(2) @ self.fine).flatten(1)
        blocks = torch.cat([from_coarse, from_fine], dim=1).view(
            -1, self.project.in_channels, _ROWS // 2, _COLUMNS // 2
        )
        return functional.pixel_shuffle(self.project(blocks), 2) + self.offset
