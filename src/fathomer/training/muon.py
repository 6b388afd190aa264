"""Muon (Jordan et al. 2024) for convolutions. PyTorch's own takes only matrices, and needs a second optimiser."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.9
_NARROWEST = 9  # channels; a network's first and last layers have fewer, and are better left to AdamW
_ADAM_STEP_SIZE = 0.2  # the usual root mean square of an AdamW update, so that both share a learning rate
_NEWTON_SCHULZ, _ITERATIONS = (3.4445, -4.775, 2.0315), 5


class Muon(torch.optim.AdamW):
    """Steps each hidden convolution along its orthogonalised momentum, and everything else as AdamW does."""

    def __init__(self, parameters: Sequence[Tensor], precision: torch.dtype, **adam: Any) -> None:
        super().__init__(parameters, **adam)
        self.precision = precision

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None if closure is None else closure()
        (group,) = self.param_groups
        everything = group["params"]
        for weight in filter(_is_hidden_convolution, everything):
            if weight.grad is not None:
                self._step_convolution(weight, weight.grad, group["lr"], group["weight_decay"])
        group["params"] = [weight for weight in everything if not _is_hidden_convolution(weight)]
        try:
            super().step()
        finally:
            group["params"] = everything
        return loss

    @torch.no_grad()
    def _step_convolution(self, weight: Tensor, gradient: Tensor, rate: float, decay: float) -> None:
        state = self.state[weight]
        if not state:  # AdamW expects a step in every state that it loads
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
        momentum = state["momentum"].lerp_(gradient, 1 - _MOMENTUM)
        direction = gradient.lerp(momentum, _MOMENTUM).permute(0, 2, 3, 1)  # channels last, as it lies in memory
        matrix = orthogonalised(direction.flatten(1).to(self.precision))
        size = _ADAM_STEP_SIZE * max(matrix.shape) ** 0.5
        weight.mul_(1 - rate * decay).add_(matrix.reshape(direction.shape).permute(0, 3, 1, 2), alpha=-rate * size)


def _is_hidden_convolution(weight: Tensor) -> bool:
    return weight.ndim == 4 and min(weight.shape[:2]) >= _NARROWEST


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with all its singular values brought near 1.

    >>> torch.linalg.svdvals(orthogonalised(torch.tensor([[9.0, 0, 0], [0, 0.5, 0]]))).round().tolist()
    [1.0, 1.0]
    """
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    x = matrix / (matrix.norm() + 1e-7)
    for _ in range(_ITERATIONS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
