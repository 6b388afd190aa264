"""The two things that a depth network can predict, and how each is made from the decoder's raw maps."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

_TYPICAL_LOG_SPREAD = -3.0  # an untrained network expects to be 5% off
_LARGEST_LOG_CHANGE = 5.0  # from the typical values, which keeps the exponential finite


@dataclass(frozen=True)
class Output:
    """A kind of prediction. Its first channel is always the left eye's parallax."""

    raw_channels: int
    decode: Callable[[Tensor, Tensor, Tensor], Tensor]  # of a raw map, the typical parallax and its ceiling


def _both_eyes(raw: Tensor, typical: Tensor, ceiling: Tensor) -> Tensor:
    """The paper's: each eye's parallax, as a sigmoid's share of the ceiling. A raw 0 gives the typical parallax."""
    typical_logit = (typical / (ceiling - typical)).log()
    return ceiling * (raw + typical_logit).sigmoid()


def _parallax_and_spread(raw: Tensor, typical: Tensor, ceiling: Tensor) -> Tensor:
    """The left eye's parallax and the expected error of its logarithm, at twice the raw map's resolution."""
    log_typical = torch.stack([typical.log(), typical.new_tensor(_TYPICAL_LOG_SPREAD)])
    log_change = functional.pixel_shuffle(raw.clamp(-_LARGEST_LOG_CHANGE, _LARGEST_LOG_CHANGE), upscale_factor=2)
    return (log_change + log_typical[:, None, None]).exp()


OUTPUTS = {
    "both-eyes": Output(raw_channels=2, decode=_both_eyes),
    "uncertainty": Output(raw_channels=8, decode=_parallax_and_spread),  # two channels at each of 2 x 2 positions
}
