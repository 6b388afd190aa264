"""The default recipe's loss: stereo-matching hints, masked view synthesis, and the expected error."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from fathomer.depth.config import LossSettings
from fathomer.depth.training.view_synthesis import disparity_share, edge_aware_smoothness, warp

_UNCERTAINTY_WEIGHT = 0.01  # small, so that learning the error takes little from learning the depth


@dataclass(frozen=True)
class Targets:
    """What a batch's predictions are held against. All maps have the predictions' resolution."""

    hint: Tensor  # B x 1 x H x W: SGBM's parallax, and 0 where it has none
    appearance: Tensor  # B x 2 x H x W: what is compared between the left and the right eye
    usable: Tensor  # B x 2 x H x W: 1 where it may be compared, away from borders and highlights
    scale: Tensor  # B x 2: the gain and offset from parallax to disparity as a share of the width


def guided_losses(prediction: Tensor, seen: Tensor, targets: Targets, weights: LossSettings) -> dict[str, Tensor]:
    """`prediction` is B x 2 x H x W parallax and spread, and `seen` marks the pixels that the network saw."""
    parallax, spread = prediction.split(1, dim=1)
    log_parallax = parallax.log()
    has_hint = seen & (targets.hint > 0)
    error = (log_parallax - targets.hint.clamp(min=1e-6).log()).abs()
    laplace_nll = error.detach() / spread + spread.log()
    terms = {"uncertainty": _UNCERTAINTY_WEIGHT * _masked_mean(laplace_nll, has_hint)}
    if weights.hints:
        terms["hints"] = weights.hints * _masked_mean(error, has_hint)
    left, right = targets.appearance.split(1, dim=1)
    if weights.reconstruction:
        shift = -disparity_share(parallax, targets.scale)
        counted = seen & _comparable(targets.usable, shift) if weights.masks else seen
        terms["reconstruction"] = weights.reconstruction * _masked_mean((warp(right, shift) - left).abs(), counted)
    if weights.smoothness:
        terms["smoothness"] = weights.smoothness * edge_aware_smoothness(log_parallax, left)
    return terms


def _masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """The mean of each example's masked mean, which is the same however a batch is split among processes."""
    pixels = (1, 2, 3)
    return ((values * mask).sum(dim=pixels) / mask.sum(dim=pixels).clamp(min=1)).mean()


@torch.no_grad()
def _comparable(usable: Tensor, shift: Tensor) -> Tensor:
    """The left pixels that are usable themselves, and whose match is both usable and visible."""
    usable_left, usable_right = usable.split(1, dim=1)
    match_is_usable = warp(usable_right, shift) > 0.99  # both pixels that it lies between
    return (usable_left > 0) & match_is_usable & _visible(shift)


def _visible(shift: Tensor) -> Tensor:
    """Where the right eye sees the left pixel: in its frame, and not behind something further right."""
    width = shift.shape[3]
    match_x = torch.arange(width, device=shift.device) + shift * width
    leftmost_from_here = match_x.flip(3).cummin(dim=3).values.flip(3)
    leftmost_after = functional.pad(leftmost_from_here[..., 1:], (0, 1), value=width)
    return (match_x >= 0) & (match_x < leftmost_after + 1)
