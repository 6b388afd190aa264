"""Dropout that can be sampled through an exported graph, by taking its masks as inputs."""

from collections.abc import Sequence

import torch
from torch import Tensor

from fathomer.sonar.details import DropoutLayer


class Dropout:
    """One forward pass's dropout: random in training, else none."""

    def __init__(self, training: bool) -> None:
        self.training = training
        self.layers: list[DropoutLayer] = []

    def __call__(self, x: Tensor, rate: float) -> Tensor:
        if not rate:
            return x
        if not self.training:
            self.layers.append(DropoutLayer(shape=tuple(x.shape[1:]), rate=rate))
            return x
        # Eight decisions from each random word: drawing one number an element costs as much as the convolution.
        words = torch.empty(-(-x.numel() // 8), dtype=torch.int64, device=x.device).random_(-(2**63), None)
        level = round(256 * rate)
        kept = words.view(torch.uint8)[: x.numel()].as_strided(x.shape, x.stride()) >= level
        return x * kept.to(x.dtype).mul_(256 / (256 - level))

    def widen(self, x: Tensor, like: Tensor) -> Tensor:
        """`x`, with a row for each of the rows of `like`."""
        return x


class SampledDropout(Dropout):
    """P passes at once. Rows multiply by P at the first mask, so all before it is computed once."""

    def __init__(self, masks: Sequence[Tensor]) -> None:
        super().__init__(training=False)
        self.masks, self.used = masks, 0

    def __call__(self, x: Tensor, rate: float) -> Tensor:
        if not rate:
            return x
        mask = self.masks[self.used]
        passes = mask.shape[0] if self.used else 1
        self.used += 1
        return (x.reshape(-1, passes, *mask.shape[1:]) * mask).flatten(0, 1)

    def widen(self, x: Tensor, like: Tensor) -> Tensor:
        if self.used != 1 or int(x.shape[0]) == int(like.shape[0]):
            return x
        return x[:, None].expand(-1, self.masks[0].shape[0], -1, -1, -1).flatten(0, 1)
