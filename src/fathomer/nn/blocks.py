"""The randomly wired block, and the encoder made of such blocks."""

from collections.abc import Iterator, Sequence
from typing import Literal

import torch
from torch import Tensor, nn

from fathomer.nn.attention import EfficientAttention
from fathomer.runtime.model_folder import Wiring

Activation = Literal["elu", "relu"]


def conv_unit(
    inputs: int, outputs: int, kernel: int = 3, stride: int = 1, activation: Activation = "relu"
) -> nn.Sequential:
    """Convolution, BatchNorm and an activation."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ELU(inplace=True) if activation == "elu" else nn.ReLU(inplace=True),
    )


class Node(nn.Module):
    """Sums its inputs, each under its own sigmoid gate, and convolves the sum. A source has one input and no gate."""

    def __init__(self, fan_in: int, operation: nn.Module) -> None:
        super().__init__()
        self.operation = operation
        self.gates = nn.Parameter(torch.ones(fan_in)) if fan_in else None

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        if self.gates is None:
            return self.operation(inputs[0])
        weights = self.gates.sigmoid().to(inputs[0].dtype)
        total = inputs[0] * weights[0]
        for position in range(1, len(inputs)):
            total = total + inputs[position] * weights[position]
        return self.operation(total)


class WiredBlock(nn.Module):
    """Convolutions joined by a graph. Sources set the width and the stride, and sinks are averaged."""

    def __init__(
        self, wiring: Wiring, inputs: int, outputs: int, kernel: int, stride: int, activation: Activation
    ) -> None:
        super().__init__()
        self.connect(wiring)
        self.nodes = nn.ModuleList()
        for feed in self.feeds:
            if feed:
                operation = conv_unit(outputs, outputs, kernel, activation=activation)
            else:
                operation = conv_unit(inputs, outputs, kernel, stride, activation)
            self.nodes.append(Node(len(feed), operation))

    def connect(self, wiring: Wiring) -> None:
        """Say which node feeds which."""
        self.wiring, self.sinks = wiring, wiring.sinks
        self.feeds = [wiring.inputs(node) for node in range(wiring.nodes)]

    def forward(self, x: Tensor) -> Tensor:
        results: list[Tensor] = []
        for node, feed in zip(self.nodes, self.feeds, strict=True):
            inputs = [results[start] for start in feed] if feed else [x]
            results.append(node(inputs))
        first, *others = [results[sink] for sink in self.sinks]
        if not others:
            return first
        return sum(others, start=first) / len(self.sinks)

    def gates_of(self, node: int) -> Tensor:
        """The logits of the gates on a node's inputs, in the order of `feeds`. A source has none."""
        return self.get_parameter(f"nodes.{node}.gates")

    def edge_weights(self) -> dict[tuple[int, int], float]:
        """Each edge's learned gate, from 0 to 1."""
        weights = {}
        for end, feed in enumerate(self.feeds):
            for position, start in enumerate(feed):
                weights[start, end] = self.gates_of(end)[position].sigmoid().item()
        return weights


def wired_stage(
    wiring: Wiring, inputs: int, outputs: int, kernel: int, heads: int, activation: Activation = "elu"
) -> nn.Sequential:
    """A wired block that halves the resolution, then attention unless `heads` is 0."""
    block = WiredBlock(wiring, inputs, outputs, kernel, stride=2, activation=activation)
    return nn.Sequential(block, EfficientAttention(outputs, heads)) if heads else nn.Sequential(block)


class StagedEncoder(nn.Module):
    """Stages that each halve the resolution."""

    def __init__(self, stages: Sequence[nn.Module], widths: Sequence[int]) -> None:
        super().__init__()
        self.stages, self.widths = nn.ModuleList(stages), list(widths)

    def forward(self, x: Tensor) -> list[Tensor]:
        """Each stage's map, finest first."""
        maps = []
        for stage in self.stages:
            x = stage(x)
            maps.append(x)
        return maps


def wired_encoder(
    wirings: Iterator[Wiring],
    inputs: int,
    widths: Sequence[int],
    kernels: Sequence[int],
    heads: int = 8,
    activation: Activation = "elu",
) -> StagedEncoder:
    """The depth paper's encoder."""
    stages = []
    for width, kernel in zip(widths, kernels, strict=True):
        stages.append(wired_stage(next(wirings), inputs, width, kernel, heads, activation))
        inputs = width
    return StagedEncoder(stages, widths)


def wired_blocks(network: nn.Module) -> dict[str, WiredBlock]:
    """A network's wired blocks by name, in the order in which their graphs were drawn."""
    return {name: module for name, module in network.named_modules() if isinstance(module, WiredBlock)}


def wirings_of(network: nn.Module) -> tuple[Wiring, ...]:
    """The graphs to store with a network."""
    return tuple(block.wiring for block in wired_blocks(network).values())
