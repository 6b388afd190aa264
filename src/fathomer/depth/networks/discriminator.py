"""The paper's one discriminator for all four scales."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fathomer.depth.config import NetworkSettings
from fathomer.nn.blocks import wired_stage

_KERNELS = (7, 5, 3, 3, 3)
_SCALES = 4


class Discriminator(nn.Module):
    """Wired stages like the encoder's. Each of the first four also takes the image pair at its scale."""

    def __init__(self, settings: NetworkSettings, widths: Sequence[int]) -> None:
        super().__init__()
        wirings = settings.wiring.wirings()
        self.stages = nn.ModuleList(
            wired_stage(next(wirings), before + 6 * (stage < _SCALES), width, kernel, settings.heads)
            for stage, (before, width, kernel) in enumerate(zip((0, *widths), widths, _KERNELS, strict=False))
        )
        self.head = nn.Linear(widths[-1], 1)

    def forward(self, pairs: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """From four B x 6 x H x W pairs, finest first: B scores (1 is real), and the four scales' features."""
        features: list[Tensor] = []
        for scale, stage in enumerate(self.stages):
            features.append(stage(torch.cat([*features[-1:], *pairs[scale : scale + 1]], 1)))
        return self.head(features[-1].mean((2, 3)))[:, 0].float(), features[:_SCALES]
