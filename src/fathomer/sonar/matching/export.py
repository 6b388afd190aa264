"""A matcher, or an ensemble, as one module from two batches of patches to a probability and its spread."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from fathomer.core.arrays import Array
from fathomer.io.frames import spread
from fathomer.nn.sampling import resize_inside_graph
from fathomer.runtime.export import Exportable
from fathomer.runtime.graphs import GraphSpec
from fathomer.runtime.model_folder import SAMPLES, ModelFolder
from fathomer.sonar.data.options import TrainingDataOptions
from fathomer.sonar.data.simulation import Seabed, SonarPose
from fathomer.sonar.data.sources import training_pairs
from fathomer.sonar.details import DESCRIPTOR_GRAPH, PAIR_GRAPH, Logistic, SonarDetails, dropout_masks
from fathomer.sonar.matching.matcher import PASSES, load_matcher
from fathomer.sonar.matching.members import torch_module
from fathomer.sonar.patches import PATCH, cut

_PAIRS = 32


def _probability(raw: Tensor, calibration: Logistic) -> Tensor:
    return (calibration.gain * raw + calibration.bias).sigmoid()


def _variance(values: Tensor) -> Tensor:
    return (values - values.mean(1, True)).square().mean(1)


class _Member(nn.Module):
    """Probability and variance, as `members` computes them."""

    def __init__(self, folder: ModelFolder) -> None:
        super().__init__()
        self.details = SonarDetails.parse(folder.manifest.details, folder.path)
        self.graph = torch_module(folder, DESCRIPTOR_GRAPH if self.details.part_widths else PAIR_GRAPH)
        self.masks = [torch.from_numpy(mask) for mask in dropout_masks(self.details.dropout, PASSES, 0)]

    def forward(self, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
        details = self.details
        if details.part_widths:
            parts = [part.sum(1) for part in (self.graph(a)[0] * self.graph(b)[0]).split(list(details.part_widths), 1)]
            probability = _probability(torch.stack(parts, 1).mean(1), details.calibration)
            return probability, details.part_spread(parts, probability).square()
        samples = _probability(self.graph(a, b, *self.masks)[0], details.calibration)
        return samples[:, 0], _variance(samples[:, bool(self.masks) :])


class StandaloneMatcher(nn.Module):
    """Two B x H x W uint8 batches of any size, to B probabilities and B standard deviations."""

    def __init__(self, folders: Sequence[ModelFolder]) -> None:
        super().__init__()
        self.members = nn.ModuleList(map(_Member, folders))

    def forward(self, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
        a, b = (resize_inside_graph(patches[:, None].float(), (PATCH, PATCH))[:, 0] for patches in (a, b))
        probabilities, variances = (
            torch.stack(values, 1) for values in zip(*(member(a, b) for member in self.members), strict=True)
        )
        return probabilities.mean(1), (variances.mean(1) + _variance(probabilities)).sqrt()


def _simulated_pairs() -> Array:
    seabed, rng = Seabed(0), np.random.default_rng(0)
    views = [seabed.fan(SonarPose(0, 0, 0), rng).image for _ in range(2)]
    places = rng.integers((200, 40), (380, 200), (_PAIRS, 2))
    return np.array([(cut(views[0], *place), cut(views[1], *places[n - n % 2])) for n, place in enumerate(places)])


def exportable(folders: Sequence[ModelFolder], data: Path | None) -> Exportable:
    """What `export` needs. Samples come from `data`, or from the first model's training, or are simulated."""
    stored = folders[0].path / SAMPLES
    if data is not None:
        pairs = training_pairs([data], TrainingDataOptions())[1]
        samples, origin = pairs.patches[pairs.pairs[spread(range(len(pairs.pairs)), 4 * _PAIRS)]], str(data)
    elif stored.exists():
        samples, origin = np.load(stored), "held-out training patches"
    else:
        samples, origin = _simulated_pairs(), "simulated patches"
    matcher = load_matcher([folder.path for folder in folders], engine="onnxruntime")

    def difference(inputs: Sequence[Array], outputs: Sequence[Array]) -> float:
        return float(np.abs(outputs[0] - matcher.score(*inputs).probability).mean())  # type: ignore[arg-type]

    example = {name: torch.ones(3, PATCH, PATCH, dtype=torch.uint8) for name in "ab"}
    free = {name: {1: f"height_{name}", 2: f"width_{name}"} for name in "ab"}
    spec = GraphSpec(StandaloneMatcher(folders), example, ("probability", "std"), free)
    metadata = {"calibration": [folder.manifest.details["calibration"] for folder in folders]}
    batches = [tuple(samples[n : n + 8].swapaxes(0, 1).copy()) for n in range(0, len(samples), 8)]
    return Exportable(spec, metadata, batches, origin, difference, "mean difference in probability")
