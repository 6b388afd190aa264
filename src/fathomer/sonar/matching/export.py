"""A matcher, or an ensemble, as one module from two batches of patches to a probability and its spread."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fathomer.core.arrays import Array
from fathomer.io.frames import spread
from fathomer.runtime.engine import Graph
from fathomer.runtime.export import Exportable
from fathomer.runtime.graphs import GraphSpec
from fathomer.runtime.model_folder import SAMPLES, ModelFolder
from fathomer.sonar.data.options import TrainingDataOptions
from fathomer.sonar.data.simulation.recordings import Seabed, SonarPose
from fathomer.sonar.data.sources import training_pairs
from fathomer.sonar.matching.evidence import row_weights
from fathomer.sonar.matching.loading import network_member, torch_module
from fathomer.sonar.matching.matcher import load_matcher
from fathomer.sonar.matching.scores import Sampling, Scores, ensemble
from fathomer.sonar.networks.evidence import EvidenceNetwork
from fathomer.sonar.patches import INSIDE_COVERAGE, PATCH, cut

_SIMULATED_PAIRS = 32
_PAIRS_FROM_DATA = 128
_PAIRS_IN_A_BATCH = 8


def _resized(images: Tensor) -> Tensor:
    """With ONNX's plainest operator, which equals `io.images.resize` up to twice a patch's size."""
    return functional.interpolate(images, (PATCH, PATCH), mode="bilinear").round()


def _as_patches(images: Tensor) -> Tensor:
    """B x H x W of any size as B x 96 x 96 floats. As in `resize_fan`, the outside is not blended into the rim."""
    values = images[:, None].float()
    resized = _resized(values)
    coverage = _resized(255 * values.clamp(max=1))
    return (resized.clamp(min=1) * (coverage > INSIDE_COVERAGE))[:, 0]


class _TracedMember(nn.Module):
    """A stored model's own member, run on tensors."""

    def __init__(self, folder: ModelFolder) -> None:
        super().__init__()
        self.member = network_member(str(folder.path), folder, self._graph)
        self.module = torch_module(folder, self.member.graph_file)

    def _graph(self, file: str) -> Graph:
        def run(*inputs: Any) -> Any:
            # The dropout masks come as arrays, and become constants of the export.
            return self.module(*(torch.from_numpy(one) if isinstance(one, np.ndarray) else one for one in inputs))

        return run

    def scores(self, a: Any, b: Any) -> Scores:
        """For two batches of patches, row by row."""
        return self.member.compare(self.member.features(a), self.member.features(b), Sampling())


class StandaloneMatcher(nn.Module):
    """Two B x H x W uint8 batches of any size, to B probabilities and B standard deviations."""

    def __init__(self, folders: Sequence[ModelFolder]) -> None:
        super().__init__()
        self.members: Any = nn.ModuleList([_TracedMember(folder) for folder in folders])
        self.evidence = EvidenceNetwork.bundled()

    def forward(self, a: Tensor, b: Tensor) -> tuple[Any, Any]:
        a, b = _as_patches(a), _as_patches(b)
        weights = row_weights(self.evidence(a)[0], self.evidence(b)[0])
        scores = ensemble([member.scores(a, b).times(weights) for member in self.members])
        return scores.probability, scores.std


def _simulated_pairs() -> Array:
    """Pairs from two pings of one simulated seabed. Every second one shows the same place twice."""
    seabed, rng = Seabed(0), np.random.default_rng(0)
    first, second = (seabed.fan(SonarPose(0, 0, 0), rng).image for _ in range(2))
    places = rng.integers(low=(200, 40), high=(380, 200), size=(_SIMULATED_PAIRS, 2))  # inside the fan
    partners = places[::2].repeat(2, axis=0)
    return np.array([(cut(first, *one), cut(second, *other)) for one, other in zip(places, partners, strict=True)])


def _sample_pairs(folder: ModelFolder, data: Path | None) -> tuple[Array, str]:
    """N x 2 x 96 x 96 patches to check an export on, and what they are."""
    if data is not None:
        _, validation = training_pairs([data], TrainingDataOptions())
        chosen = spread(range(len(validation.pairs)), _PAIRS_FROM_DATA)
        return validation.patches[validation.pairs[chosen]], str(data)
    if (folder.path / SAMPLES).exists():
        return np.load(folder.path / SAMPLES), "held-out training patches"
    return _simulated_pairs(), "simulated patches"


def exportable(folders: Sequence[ModelFolder], data: Path | None) -> Exportable:
    """What `export` needs. Samples come from `data`, or from the first model's training, or are simulated."""
    samples, origin = _sample_pairs(folders[0], data)
    matcher = load_matcher([folder.path for folder in folders], engine="onnxruntime")

    def difference(inputs: Sequence[Array], outputs: Sequence[Array]) -> float:
        expected = matcher.score(inputs[0], inputs[1]).probability
        return float(np.abs(outputs[0] - expected).mean())

    spec = GraphSpec(
        StandaloneMatcher(folders),
        inputs={name: torch.ones(3, PATCH, PATCH, dtype=torch.uint8) for name in ("a", "b")},
        outputs=("probability", "std"),
        free_axes={name: {1: f"height_{name}", 2: f"width_{name}"} for name in ("a", "b")},
    )
    batches = np.split(samples, range(_PAIRS_IN_A_BATCH, len(samples), _PAIRS_IN_A_BATCH))
    return Exportable(
        spec,
        metadata={"calibration": [folder.manifest.details["calibration"] for folder in folders]},
        samples=[(batch[:, 0].copy(), batch[:, 1].copy()) for batch in batches],
        samples_origin=origin,
        difference=difference,
        measure="mean difference in probability",
    )
