"""The default recipe's loss: stereo-matching hints, masked view synthesis, and the expected error."""

import torch
from torch import Tensor
from torch.nn import functional

from fathomer.depth.config import LossSettings
from fathomer.depth.training.view_synthesis import edge_aware_smoothness, warp

_UNCERTAINTY_WEIGHT = 0.01  # small, so that learning the error takes little from learning the depth


def _masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """The mean of each example's masked mean, which is the same however a batch is split among processes."""
    return ((values * mask).sum((1, 2, 3)) / mask.sum((1, 2, 3)).clamp(min=1)).mean()


def guided_losses(
    prediction: Tensor,
    seen: Tensor,
    appearance: Tensor,
    usable: Tensor,
    hint: Tensor,
    scale: Tensor,
    weights: LossSettings,
) -> dict[str, Tensor]:
    """All maps have one resolution.

    prediction: B x 2 x H x W, parallax and spread. seen: B x 1 x H x W, where the network saw the image.
    appearance: B x 2 x H x W, what is compared between the eyes. usable: the same shape, 1 where it may be.
    hint: B x 1 x H x W parallax, 0 where there is none. scale: B x 2, gain and offset to a share of the width.
    """
    parallax, spread = prediction.split(1, 1)
    log_parallax = parallax.log()
    has_hint = seen & (hint > 0)
    error = (log_parallax - hint.clamp(min=1e-6).log()).abs()
    terms = {"uncertainty": _UNCERTAINTY_WEIGHT * _masked_mean(error.detach() / spread + spread.log(), has_hint)}
    if weights.hints:
        terms["hints"] = weights.hints * _masked_mean(error, has_hint)
    left, right = appearance.split(1, 1)
    if weights.reconstruction:
        shift = scale[:, 1:, None, None] - scale[:, :1, None, None] * parallax
        counted = seen
        if weights.masks:
            with torch.no_grad():
                counted = seen & (usable[:, :1] > 0) & (warp(usable[:, 1:], shift) > 0.99) & _visible(shift)
        terms["reconstruction"] = weights.reconstruction * _masked_mean((warp(right, shift) - left).abs(), counted)
    if weights.smoothness:
        terms["smoothness"] = weights.smoothness * edge_aware_smoothness(log_parallax, left)
    return terms


def _visible(shift: Tensor) -> Tensor:
    """Where the right eye sees the left pixel: in its frame, and not behind something further right."""
    width = shift.shape[3]
    lands = torch.arange(width, device=shift.device) + shift * width
    leftmost_after = functional.pad(lands.flip(3).cummin(3).values.flip(3)[..., 1:], (0, 1), value=width)
    return (lands >= 0) & (lands < leftmost_after + 1)
