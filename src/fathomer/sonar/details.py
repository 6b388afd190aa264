"""What a sonar model stores beside its weights: its graphs, and the `details` of its manifest."""

from typing import Any, Self

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.settings import Settings
from fathomer.runtime.out_of_distribution import FeatureDistribution

PAIR_GRAPH = "pair.onnx"  # two patches and dropout masks, to raw values
DESCRIPTOR_GRAPH = "descriptors.onnx"  # one patch, to unit vectors
MAP_GRAPH = "maps.onnx"  # a whole frame, to the map that the first descriptor is a window of
PLACE_GRAPH = "places.onnx"  # a whole frame, to a descriptor of each place

MAP_STRIDE = 8  # a frame's pixels from one cell of the map to the next
MAP_CELLS = 12  # along a patch's side
PLACE_STRIDE = 4
OBJECTNESS_SHARE = 1 / 3  # the square of a descriptor's last value for a sure object; for seabed it is 0


def centre_weights(cells: int, width: float = 0.22) -> Array:
    """A Gaussian over a patch's cells, so that what is in the middle counts most. `width` is a share of the side."""
    offsets = (np.arange(cells, dtype=np.float32) + 0.5) / cells - 0.5
    return np.exp(-(offsets[:, None] ** 2 + offsets**2) / (2 * width**2))


def library_of(values: Any) -> Any:
    """PyTorch for a tensor, and else NumPy, so that one rule serves both scoring and an export."""
    if isinstance(values, np.ndarray | np.generic | float):
        return np
    import torch

    return torch


class Logistic(Settings):
    """Platt scaling: from a raw value to the probability of a match.

    >>> float(Logistic(gain=10, bias=-5)(0.5))
    0.5
    """

    gain: float = 1.0
    bias: float = 0.0

    @classmethod
    def fit(cls, raw: Array, labels: Array, balanced: bool = True) -> Self:
        """Fit by maximum likelihood; when `balanced`, as if matches were half of the pairs."""
        from sklearn.linear_model import LogisticRegression

        centre, scale = float(raw.mean()), float(raw.std())
        tells_nothing = not scale > 0 or len(np.unique(labels)) < 2
        if tells_nothing:
            return cls(gain=0.0)
        model = LogisticRegression(class_weight="balanced" if balanced else None)
        model.fit((raw[:, None] - centre) / scale, labels)
        gain = float(model.coef_[0, 0]) / scale
        return cls(gain=gain, bias=float(model.intercept_[0]) - gain * centre)

    def logit(self, raw: Any) -> Any:
        """The log odds of a match."""
        return self.gain * raw + self.bias

    def __call__(self, raw: Any) -> Any:
        # The logistic function, in a form that cannot overflow.
        return 0.5 + 0.5 * library_of(raw).tanh(self.logit(raw) / 2)


class DropoutLayer(Settings):
    """Where a network drops values."""

    shape: tuple[int, ...]
    rate: float


def dropout_masks(layers: tuple[DropoutLayer, ...], passes: int, seed: int) -> list[Array]:
    """For each layer, 1 + `passes` masks. The first drops nothing. All pairs share them, whatever the batch."""
    rng = np.random.default_rng(seed)
    masks = []
    for layer in layers:
        kept = rng.random((1 + passes, *layer.shape), np.float32) >= layer.rate
        mask = kept / np.float32(1 - layer.rate)
        mask[0] = 1
        masks.append(mask)
    return masks


class SonarDetails(Settings):
    """The `details` of a sonar model's manifest."""

    calibration: Logistic
    dropout: tuple[DropoutLayer, ...] = ()
    part_widths: tuple[int, ...] = ()  # of each unit vector in a descriptor
    part_calibrations: tuple[Logistic, ...] = ()
    windows: Logistic | None = None  # from a pair's logit to a sliding window's probability
    familiarity: FeatureDistribution | None = None  # of the training patches' texture statistics
    flops: int = 0  # for one pair
