"""Training the paper's networks, on labelled pairs."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fathomer.core.arrays import Array
from fathomer.core.concurrency import batched
from fathomer.nn.affine import random_affines, resample
from fathomer.runtime.graphs import GraphSpec, count_flops
from fathomer.sonar.data.pairs import MATCH, NO_CLASS
from fathomer.sonar.data.protocol import draw_pairs
from fathomer.sonar.details import PAIR_GRAPH, dropout_masks
from fathomer.sonar.networks.pair import PairNetwork
from fathomer.sonar.patches import PATCH
from fathomer.sonar.training.job import SonarJob
from fathomer.training.job import Batch, Position, full_precision

_VARIANTS = 3  # of each class in a batch of shared patches
_STRETCH_SHARE = 0.4  # of the zoom's range, by which a warp may also change the height alone

# What each column of an example's noise decides. A warp takes four for its affine, then a mirror and a stretch.
_SWAP, _GAINS, _WARP = 0, slice(2, 4), slice(4, 10)
_WARP_VALUES = 6


class PairJob(SonarJob):
    """An example is a pair."""

    network: PairNetwork

    @property
    def examples(self) -> int:  # type: ignore[override]
        return len(self.training_set.pairs)

    @cached_property
    def _shares_patches(self) -> bool:
        """Whether a batch draws new pairs among a few patches, which it can where the classes decide every label."""
        if self.config.shared_patches is None or self.config.network.comparison == "two-channel":
            return False
        data = self.training_set
        first, second = data.classes[data.pairs.T]
        names_are_unique = len(set(data.class_names)) == len(data.class_names)
        return names_are_unique and NO_CLASS not in first and np.array_equal(first == second, data.labels)

    def load(self, indices: Array) -> Batch:
        data = self.training_set
        if self._shares_patches:
            arrays = self._shared_batch(indices)
        else:
            arrays = {"patches": data.patches[data.pairs[indices]], "matches": data.labels[indices]}
        return {name: torch.from_numpy(values) for name, values in arrays.items()}

    def _shared_batch(self, indices: Array) -> dict[str, Array]:
        """As many pairs as there are indices, drawn among the patches of the first few.

        A class under another warp counts as a new class, so the network cannot learn a handful by heart.
        """
        data, rng = self.training_set, np.random.default_rng(indices)
        rows = data.pairs[indices].ravel()[: self.config.shared_patches]
        classes, positions = data.classes[rows], np.arange(len(rows))
        is_seabed = classes == NO_CLASS
        if self.config.augmentation is not None:
            variant = (positions // 2) % _VARIANTS  # the same for both patches of a stored pair
            classes = np.where(is_seabed, NO_CLASS, _VARIANTS * classes + variant)
        pairs, kinds = draw_pairs(classes, rng)
        chosen = np.resize(rng.permutation(len(pairs)), len(indices))

        first_of_class = (classes[:, None] == classes).argmax(axis=1)
        warp_of_patch = np.where(is_seabed, positions, first_of_class)
        return {
            "patches": data.patches[rows],
            "pairs": pairs[chosen],
            "matches": kinds[chosen] == MATCH,
            "warps": rng.random((len(rows), _WARP_VALUES), np.float32)[warp_of_patch],
            "gains": rng.random((len(rows), 1), np.float32),
        }

    def losses(self, batch: Batch, position: Position) -> dict[str, Tensor]:
        patches, noise = batch["patches"], batch["noise"]
        if self._shares_patches:
            views = self._augmented(patches[:, None], batch["warps"], batch["gains"])
            raw = self.network.compare_shared(views, batch["pairs"])
        else:
            if self.config.augmentation is not None:
                swapped = noise[:, _SWAP, None, None, None] < 0.5
                patches = torch.where(swapped, patches.flip(1), patches)
            raw = self.network(*self._augmented(patches, noise[:, _WARP], noise[:, _GAINS]).chunk(2, dim=1))
        return {"match": self.network.loss(raw, batch["matches"])}

    def _augmented(self, sets: Tensor, warp_noise: Tensor, gain_noise: Tensor) -> Tensor:
        """From B x C x 96 x 96 uint8 to 0 to 1, under one warp for each set of C patches and a gain for each patch."""
        settings = self.config.augmentation
        if settings is None:
            return sets / 255
        with full_precision(warp_noise):
            mirror, stretch = (2 * warp_noise[:, 4:] - 1).unbind(dim=1)
            x_factor = mirror.sign() if settings.flip else torch.ones_like(mirror)
            y_factor = torch.exp(_STRETCH_SHARE * settings.zoom * stretch)
            affines = random_affines(warp_noise[:, :4], settings, stretch=torch.stack([x_factor, y_factor], dim=1))
            warped = resample(sets.float(), affines, mode="nearest", padding="reflection")
            gains = torch.exp(settings.gain * (2 * gain_noise - 1))
            return warped.mul_(gains[..., None, None] / 255)

    def measure(self, network: nn.Module, indices: Array, device: torch.device) -> dict[str, Array]:
        raw = []
        for batch in batched(indices, 128):
            pairs = torch.from_numpy(self.validation.patches[self.pairs[batch]]).to(device) / 255
            raw.append(network(*pairs.chunk(2, dim=1)).cpu().numpy())
        return {"raw": np.concatenate(raw)[:, None]}

    def likeness(self, measured: dict[str, Array]) -> Array:
        raw = super().likeness(measured)
        return -raw if self.config.network.comparison == "contrastive" else raw  # that one gives a distance

    def graphs(self, network: nn.Module, raw: Array) -> tuple[dict[str, GraphSpec], dict[str, Any]]:
        assert isinstance(network, PairNetwork)
        layers = network.dropout_layers()
        patches = {name: torch.zeros(3, PATCH, PATCH, dtype=torch.uint8) for name in ("a", "b")}
        masks = {
            f"mask_{number}": torch.from_numpy(mask)
            for number, mask in enumerate(dropout_masks(layers, passes=1, seed=0))
        }
        any_passes = {name: {0: "passes"} for name in masks} | {"raw": {1: "passes"}}
        spec = GraphSpec(network.graph(PAIR_GRAPH), patches | masks, outputs=("raw",), free_axes=any_passes)
        patch = torch.zeros(1, 1, PATCH, PATCH)
        return {PAIR_GRAPH: spec}, {"dropout": layers, "flops": count_flops(network, patch, patch)}
