"""Training the paper's networks, on labelled pairs."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fathomer.core.arrays import Array
from fathomer.core.concurrency import batched
from fathomer.nn.sampling import affine_grid
from fathomer.runtime.graphs import GraphSpec, count_flops
from fathomer.sonar.data.pairs import MATCH, NO_CLASS
from fathomer.sonar.data.protocol import draw_pairs
from fathomer.sonar.details import PAIR_GRAPH, dropout_masks
from fathomer.sonar.networks.pair import PairGraph, PairNetwork
from fathomer.sonar.patches import PATCH
from fathomer.sonar.training.job import SonarJob
from fathomer.sonar.training.views import rotations
from fathomer.training.job import NOISE_VALUES, Batch, Position, full_precision

_VARIANTS = 3  # of each class in a batch of shared patches


class PairJob(SonarJob):
    """An example is a pair."""

    network: PairNetwork

    @property
    def examples(self) -> int:  # type: ignore[override]
        return len(self.training_set.pairs)

    @cached_property
    def _shares_patches(self) -> bool:
        """New pairs can be drawn only where the classes decide every label."""
        data = self.training_set
        first, second = data.classes[data.pairs.T]
        return (
            self.config.shared_patches is not None
            and self.config.network.comparison != "two-channel"
            and len(set(data.class_names)) == len(data.class_names)
            and np.array_equal((first == second) & (first != NO_CLASS), data.labels)
            and NO_CLASS not in first
        )

    def load(self, indices: Array) -> Batch:
        data = self.training_set
        arrays = (
            self._shared(indices)
            if self._shares_patches
            else {"patches": data.patches[data.pairs[indices]], "matches": data.labels[indices]}
        )
        return {name: torch.from_numpy(values) for name, values in arrays.items()}

    def _shared(self, indices: Array) -> dict[str, Array]:
        """As many pairs, drawn among the patches of the first few.

        A class under another warp counts as a new class, so the network cannot learn a handful by heart.
        """
        data, rng = self.training_set, np.random.default_rng(indices)
        rows = data.pairs[indices].ravel()[: self.config.shared_patches]
        classes, order = data.classes[rows], np.arange(len(rows))
        if self.config.augmentation is not None:
            classes = np.where(classes == NO_CLASS, NO_CLASS, _VARIANTS * classes + order // 2 % _VARIANTS)
        pairs, kinds = draw_pairs(classes, rng)
        chosen = np.resize(rng.permutation(len(pairs)), len(indices))
        first_alike = np.where(classes == NO_CLASS, order, (classes[:, None] == classes).argmax(1))
        return {
            "patches": data.patches[rows],
            "pairs": pairs[chosen],
            "matches": kinds[chosen] == MATCH,
            "warps": rng.random((len(rows), NOISE_VALUES), np.float32)[first_alike],
        }

    def losses(self, batch: Batch, position: Position) -> dict[str, Tensor]:
        patches, noise = batch["patches"], batch["noise"]
        if "pairs" in batch:
            gains = noise[:, 2:4].reshape(-1, 1)[: len(patches)]
            raw = self.network.among(self._augmented(patches[:, None], batch["warps"], gains), batch["pairs"])
        else:
            if self.config.augmentation is not None:
                swapped = noise[:, 0] < 0.5
                patches[swapped] = patches[swapped].flip(1)
            raw = self.network(*self._augmented(patches, noise, noise[:, 2:4]).split(1, 1))
        return {"match": self.network.loss(raw, batch["matches"])}

    def _augmented(self, sets: Tensor, noise: Tensor, gains: Tensor) -> Tensor:
        """One warp for each set of patches, and a gain for each patch."""
        settings = self.config.augmentation
        if settings is None:
            return sets / 255
        with full_precision(noise):
            flip, turn, zoom_x, zoom_y, x, y = (2 * noise[:, 4:10] - 1).T
            scales = torch.exp(settings.zoom * torch.stack([zoom_x, zoom_x + 0.4 * zoom_y], 1))
            if settings.flip:
                scales[:, 0] *= flip.sign()
            linear = rotations(settings.turn_rad * turn) * scales[:, None]
            affines = torch.cat([linear, 2 * settings.shift * torch.stack([x, y], 1)[..., None]], 2)
            warped = functional.grid_sample(
                sets.float(), affine_grid(affines, PATCH, PATCH), "nearest", "reflection", align_corners=False
            )
            return warped.mul_((torch.exp(settings.gain * (2 * gains - 1)) / 255)[..., None, None])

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
