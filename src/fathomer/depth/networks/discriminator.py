"""The paper's one discriminator for all four scales."""

from collections.abc import Sequence
from itertools import chain, repeat

import torch
from torch import Tensor, nn

from fathomer.depth.config import DISCRIMINATOR_SCALES, NetworkSettings
from fathomer.nn.blocks import wired_stage

_PAIR_CHANNELS = 6  # two RGB eyes


class Discriminator(nn.Module):
    """Wired stages like the encoder's. Each of the first four also takes the image pair at its scale."""

    def __init__(self, settings: NetworkSettings, widths: Sequence[int]) -> None:
        super().__init__()
        wirings = settings.wiring.wirings()
        self.stages = nn.ModuleList()
        kernels = chain(settings.kernels, repeat(settings.kernels[-1]))  # the encoder may have fewer stages
        for scale, (width, kernel) in enumerate(zip(widths, kernels, strict=False)):
            inputs = widths[scale - 1] if scale else 0
            if scale < DISCRIMINATOR_SCALES:
                inputs += _PAIR_CHANNELS
            self.stages.append(wired_stage(next(wirings), inputs, width, kernel, settings.heads))
        self.head = nn.Linear(widths[-1], 1)

    def forward(self, pairs: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """From four B x 6 x H x W pairs, finest first: B scores (1 is real), and the four scales' features."""
        features: list[Tensor] = []
        for scale, stage in enumerate(self.stages):
            inputs = [features[-1]] if scale else []
            if scale < DISCRIMINATOR_SCALES:
                inputs.append(pairs[scale])
            features.append(stage(torch.cat(inputs, dim=1)))
        scores = self.head(features[-1].mean(dim=(2, 3)))[:, 0]
        return scores.float(), features[:DISCRIMINATOR_SCALES]
