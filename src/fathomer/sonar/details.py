"""What a sonar model stores beside its weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.settings import Settings
from fathomer.runtime.out_of_distribution import Familiarity

PAIR_GRAPH = "pair.onnx"  # two patches and dropout masks, to raw values
DESCRIPTOR_GRAPH = "descriptors.onnx"  # one patch, to unit vectors
MAP_GRAPH = "maps.onnx"  # a whole frame, to the map that the first descriptor is a window of
PLACE_GRAPH = "places.onnx"  # a whole frame, to a descriptor of each place
MAP_STRIDE, MAP_CELLS, PLACE_STRIDE = 8, 12, 4
_SHARED_LOGIT_VARIANCE = 0.25  # three parts can agree by chance


def centre_weights(cells: int, width: float = 0.22) -> Array:
    """A Gaussian over a patch's cells, so that what is in the middle counts most."""
    offsets = (np.arange(cells, dtype=np.float32) + 0.5) / cells - 0.5
    return np.exp(-(offsets[:, None] ** 2 + offsets**2) / (2 * width**2))


class Logistic(Settings):
    """Platt scaling: from a raw value to the probability of a match."""

    gain: float = 1.0
    bias: float = 0.0

    @classmethod
    def fit(cls, raw: Array, labels: Array, balanced: bool = True) -> "Logistic":
        """Fit by maximum likelihood; when `balanced`, as if matches were half of the pairs."""
        from sklearn.linear_model import LogisticRegression

        centre, scale = float(raw.mean()), float(raw.std())
        if not scale > 0 or len(np.unique(labels)) < 2:
            return cls(gain=0.0)
        model = LogisticRegression(class_weight="balanced" if balanced else None).fit(
            (raw[:, None] - centre) / scale, labels
        )
        gain = float(model.coef_[0, 0]) / scale
        return cls(gain=gain, bias=float(model.intercept_[0]) - gain * centre)

    def __call__(self, raw: Array) -> Array:
        return 0.5 + 0.5 * np.tanh((self.gain * raw + self.bias) / 2)


class DropoutLayer(Settings):
    """Where a network drops values."""

    shape: tuple[int, ...]
    rate: float


def dropout_masks(layers: tuple[DropoutLayer, ...], passes: int, seed: int) -> list[Array]:
    """For each layer, 1 + `passes` masks. The first drops nothing. All pairs share them, whatever the batch."""
    rng = np.random.default_rng(seed)
    masks = [
        (rng.random((1 + passes, *layer.shape), np.float32) >= layer.rate) / np.float32(1 - layer.rate)
        for layer in layers
    ]
    for mask in masks:
        mask[0] = 1
    return masks


class SonarDetails(Settings):
    """The `details` of a sonar model's manifest."""

    calibration: Logistic
    dropout: tuple[DropoutLayer, ...] = ()
    part_widths: tuple[int, ...] = ()  # of each unit vector in a descriptor
    part_calibrations: tuple[Logistic, ...] = ()
    windows: Logistic | None = None  # from a pair's logit to a sliding window's probability
    familiarity: Familiarity | None = None
    flops: int = 0  # for one pair

    def part_spread(self, parts: Sequence[Any], probability: Any) -> Any:
        """The deviation of a probability, from how its parts' logits disagree. For arrays or tensors."""
        logits = [one.gain * part + one.bias for one, part in zip(self.part_calibrations, parts, strict=True)]
        mean = sum(logits) / len(logits)
        variance: Any = sum((logit - mean) ** 2 for logit in logits) / len(logits) + _SHARED_LOGIT_VARIANCE
        return probability * (1 - probability) * variance.clip(max=4) ** 0.5
