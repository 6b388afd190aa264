"""Training the paper's networks, on labelled pairs."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fathomer.core.arrays import Array
from fathomer.core.concurrency import batched
from fathomer.core.graphs import GraphSpec, count_flops
from fathomer.core.training.job import Batch, Position, full_precision
from fathomer.sonar.details import PAIR_GRAPH, dropout_masks
from fathomer.sonar.networks.pair import PairGraph, PairNetwork
from fathomer.sonar.patches import PATCH
from fathomer.sonar.training.job import SonarJob


class PairJob(SonarJob):
    """An example is a pair."""

    network: PairNetwork

    @property
    def examples(self) -> int:  # type: ignore[override]
        return len(self.training_set.pairs)

    def load(self, indices: Array) -> Batch:
        data = self.training_set
        return {
            "patches": torch.from_numpy(data.patches[data.pairs[indices]]),
            "matches": torch.from_numpy(data.labels[indices]),
        }

    def losses(self, batch: Batch, position: Position) -> dict[str, Tensor]:
        with full_precision(batch["noise"]):
            a, b = self._augmented(batch["patches"], batch["noise"]).split(1, 1)
        return {"match": self.network.loss(self.network(a, b), batch["matches"])}

    def _augmented(self, pairs: Tensor, noise: Tensor) -> Tensor:
        """Either order, both mirrored or neither, and a gain for each: changes that cost next to nothing."""
        settings = self.config.augmentation
        if settings is None:
            return pairs / 255
        swapped = noise[:, 0] < 0.5
        pairs[swapped] = pairs[swapped].flip(1)
        if settings.flip:
            mirrored = noise[:, 1] < 0.5
            pairs[mirrored] = pairs[mirrored].flip(3)
        return pairs * (torch.exp(settings.gain * (2 * noise[:, 2:4] - 1)) / 255)[..., None, None]

    def measure(self, network: nn.Module, indices: Array, device: torch.device) -> dict[str, Array]:
        chunks = (
            torch.from_numpy(self.validation.patches[self.pairs[chunk]]).to(device) / 255
            for chunk in batched(indices, 128)
        )
        return {"raw": np.concatenate([network(*pairs.split(1, 1)).cpu().numpy() for pairs in chunks])[:, None]}

    def graphs(self, network: nn.Module, raw: Array) -> tuple[dict[str, GraphSpec], dict[str, Any]]:
        assert isinstance(network, PairNetwork)
        layers = network.dropout_layers()
        masks = {f"mask_{n}": torch.from_numpy(mask) for n, mask in enumerate(dropout_masks(layers, 1, 0))}
        patches = {name: torch.zeros(3, PATCH, PATCH, dtype=torch.uint8) for name in "ab"}
        free = {name: {0: "passes"} for name in masks} | {"raw": {1: "passes"}}
        patch = torch.zeros(1, 1, PATCH, PATCH)
        spec = GraphSpec(PairGraph(network), patches | masks, ("raw",), free)
        return {PAIR_GRAPH: spec}, {"dropout": layers, "flops": count_flops(network, patch, patch)}
