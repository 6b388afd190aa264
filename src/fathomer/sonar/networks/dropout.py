"""Dropout that can be sampled through an exported graph, by taking its masks as inputs."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from fathomer.sonar.details import DropoutLayer

_LEVELS = 256  # a rate is rounded to a share of these, since each decision is one random byte


def _random_bytes(like: Tensor) -> Tensor:
    """Uniform uint8 values with the shape and memory layout of `like`."""
    if like.device.type != "cpu":  # a GPU draws quickly, and Apple's refuses the range below
        return torch.randint_like(like, _LEVELS, dtype=torch.uint8)
    # Eight bytes from each random word: drawing one number for each element costs as much as the convolution.
    words = torch.empty(math.ceil(like.numel() / 8), dtype=torch.int64).random_(-(2**63), None)
    return words.view(torch.uint8)[: like.numel()].as_strided(like.shape, like.stride())


class Dropout:
    """One forward pass's dropout. It is random in training. Otherwise it drops nothing, and lists its `layers`."""

    def __init__(self, training: bool) -> None:
        self.training = training
        self.layers: list[DropoutLayer] = []

    def __call__(self, x: Tensor, rate: float) -> Tensor:
        if not rate:
            return x
        if not self.training:
            self.layers.append(DropoutLayer(shape=tuple(x.shape[1:]), rate=rate))
            return x
        dropped_levels = round(_LEVELS * rate)
        kept = _random_bytes(x) >= dropped_levels
        return x * kept.to(x.dtype).mul_(_LEVELS / (_LEVELS - dropped_levels))

    def align_rows(self, earlier: Tensor) -> Tensor:
        """Maps from just before the last dropout, with as many rows as came out of it."""
        return earlier


class SampledDropout(Dropout):
    """P passes at once. The batch's rows multiply by P at the first mask, so all before it is computed once."""

    def __init__(self, masks: Sequence[Tensor]) -> None:
        super().__init__(training=False)
        self.masks = masks
        self.masks_used = 0

    def __call__(self, x: Tensor, rate: float) -> Tensor:
        if not rate:
            return x
        mask = self.masks[self.masks_used]
        rows_for_each_example = mask.shape[0] if self.masks_used else 1
        self.masks_used += 1
        return (x.reshape(-1, rows_for_each_example, *mask.shape[1:]) * mask).flatten(0, 1)

    def align_rows(self, earlier: Tensor) -> Tensor:
        if self.masks_used != 1:  # only the first mask adds rows
            return earlier
        passes = self.masks[0].shape[0]
        return earlier[:, None].expand(-1, passes, -1, -1, -1).flatten(0, 1)
