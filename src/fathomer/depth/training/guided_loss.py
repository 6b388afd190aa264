"""The default recipe's loss: the depth from both eyes, weighted by how sure it is, and the expected error."""

from typing import NamedTuple

from torch import Tensor

from fathomer.depth.config import LossSettings

_SURE_DEVIATION = 0.04  # a hint that is surer than this counts in full, and others by the inverse of their deviation
_LEAST_COVER = 0.05  # of a frame; one with fewer sure hints counts for less
_SLOPE_STEPS = {1: 0.5, 4: 0.25}  # pixels between those that are compared, and the weight of each
_UNCERTAINTY_WEIGHT = 0.01  # small, so that learning the error takes little from learning the depth


class Targets(NamedTuple):
    """B x 1 x H x W maps, at the predictions' resolution."""

    log_parallax: Tensor
    weight: Tensor  # from 0, where there is no hint, to 1

    @classmethod
    def of(cls, hints: Tensor, deviations: Tensor) -> "Targets":
        """From the cache's maps."""
        weight = (hints > 0) * (1 + (deviations / _SURE_DEVIATION).square()).rsqrt()
        # Resampling mixes a pixel with its neighbours, so those without a hint take a harmless value.
        logarithms = hints.clamp(min=1e-6).log()
        return cls(logarithms.where(hints > 0, _mean(logarithms, weight, least_cover=0)), weight)


def guided_losses(prediction: Tensor, targets: Targets, weights: LossSettings) -> dict[str, Tensor]:
    """`prediction` is B x 2 x H x W parallax and spread.

    The error in a frame's overall distance is counted apart from the error in its shape. On a new scene the first is
    the larger by far, and in one sum it would drown the second.
    """
    parallax, spread = prediction.split(1, dim=1)
    error, weight = parallax.log() - targets.log_parallax, targets.weight
    offset = _mean(error, weight)
    shape_error = (error - offset).abs()
    laplace_nll = shape_error.detach() / spread + spread.log()
    terms = {
        "distance": weights.distance * offset.abs(),
        "shape": weights.hints * _mean(shape_error, weight),
        "slopes": weights.slopes * _slope_error(error, weight),
        "uncertainty": _UNCERTAINTY_WEIGHT * _mean(laplace_nll, weight),
    }
    return {name: term.mean() for name, term in terms.items()}


def _slope_error(error: Tensor, weight: Tensor) -> Tensor:
    """How much the error changes between nearby pixels, which is what spikes, blocks and soft edges show in."""
    total = error.new_zeros(())
    for step, share in _SLOPE_STEPS.items():
        errors, weights = error[..., ::step, ::step], weight[..., ::step, ::step]
        across = _mean(errors.diff(dim=3).abs(), weights[..., 1:] * weights[..., :-1])
        down = _mean(errors.diff(dim=2).abs(), weights[..., 1:, :] * weights[..., :-1, :])
        total = total + share * (across + down)
    return total


def _mean(values: Tensor, weight: Tensor, least_cover: float = _LEAST_COVER) -> Tensor:
    """Each example's own weighted mean, so that a loss is the same however a batch is split among processes."""
    pixels = (1, 2, 3)
    cover = weight.mean(dim=pixels, keepdim=True).clamp(min=least_cover + 1e-9)
    return (values * weight).mean(dim=pixels, keepdim=True) / cover
