"""What all depth recipes share: their examples, their validation, and what their models store."""

from abc import abstractmethod

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fathomer.core.arrays import Array
from fathomer.core.concurrency import batched
from fathomer.depth.config import DepthConfig
from fathomer.depth.details import GRAPH, ErrorModel
from fathomer.depth.networks.network import DepthGraph, DepthNetwork
from fathomer.depth.training.augmentation import flip_eyes
from fathomer.depth.training.dataset import Dataset
from fathomer.depth.training.examples import sparse
from fathomer.depth.training.verdict import HeldOutErrors, relative_errors
from fathomer.io.frames import spread
from fathomer.io.images import resize
from fathomer.nn.blocks import wirings_of
from fathomer.reports.colour_maps import colourise
from fathomer.reports.page import Report
from fathomer.reports.pictures import captioned, grid
from fathomer.runtime.graphs import GraphSpec, count_flops
from fathomer.runtime.out_of_distribution import FeatureDistribution
from fathomer.training.job import Batch, Job, Position, Product, Verdict

_CPU = torch.device("cpu")
_UNCALIBRATED = ErrorModel(gain=1.0)  # passes the network's own spread through
_COLLAPSED_ERROR = 0.9  # a median relative error that no working network has
_SETTLING_STEPS = 100  # before which no error counts as a collapse
# The training frames' features are summarised from as many frames as this arithmetic allows, within these limits.
_FEATURE_FLOPS, _FEWEST_FEATURE_FRAMES, _MOST_FEATURE_FRAMES = 2e11, 4, 40
_NOVELTY_ROOM = 2.5  # a frame is unfamiliar from this many times as far out as most held-out frames
_FRAMES_SHOWN = 3


class DepthJob(Job):
    """Validation compares with SGBM on held-out pairs, which is a proxy for the truth. A subclass gives the losses."""

    network: DepthNetwork
    metric_names = {  # noqa: RUF012
        "loss": "Mean relative difference from both eyes (a share; lower is better)",
        "median_error": "Median relative difference from both eyes (a share; lower is better)",
    }

    def __init__(self, network: DepthNetwork, config: DepthConfig, dataset: Dataset) -> None:
        super().__init__()
        self.network, self.config, self.dataset = network, config, dataset
        self.examples, self.validation_examples = len(dataset.training), len(dataset.validation)
        self.summary = dataset.summary
        self.augmentation = config.augmentation

    @abstractmethod
    def error_model(self, log_errors: Array, spreads: Array) -> ErrorModel:
        """The error bars, from the held-out pixels' errors and the second channel of their predictions."""

    def load(self, indices: Array) -> Batch:
        records = self.dataset.training.read(indices) | {"scale": self.dataset.training.scales(indices)}
        return {name: torch.from_numpy(values) for name, values in records.items()}

    def batch(self, indices: Array, noise: Tensor) -> Batch:
        """The eyes are flipped here, on the CPU, because choosing examples on a GPU would make it wait."""
        batch = super().batch(indices, noise)
        for name in self.dataset.training.fields:
            batch[name] = flip_eyes(batch[name], noise, self.augmentation)
        return batch

    def measure(self, network: nn.Module, indices: Array, device: torch.device) -> dict[str, Array]:
        chunks = []
        for chunk in batched(indices, self.config.training.batch_size):
            records = self.dataset.validation.read(chunk)
            parallax, spreads, embedding = _predict(network, records["images"], device)
            maps = {"parallax": parallax, "spread": spreads, "hint": records["hints"][:, 0].astype(np.float32)}
            chunks.append({name: sparse(values) for name, values in maps.items()} | {"embedding": embedding})
        return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}

    def score(self, measured: dict[str, Array]) -> dict[str, float]:
        errors = relative_errors(measured["parallax"], measured["hint"])
        return {"loss": float(errors.clip(max=1).mean()), "median_error": float(np.median(errors))}

    def collapse(self, metrics: dict[str, float], position: Position) -> str | None:
        if position.step >= _SETTLING_STEPS and metrics["median_error"] > _COLLAPSED_ERROR:
            return f"the disparity collapsed ({metrics['median_error']:.0%} off SGBM at step {position.step})"
        return None

    def product(self, network: nn.Module, measured: dict[str, Array]) -> Product:
        assert isinstance(network, DepthNetwork)
        has_hint = measured["hint"] > 0
        log_errors = np.log(measured["parallax"][has_hint] / measured["hint"][has_hint])
        error = self.error_model(log_errors, measured["spread"][has_hint])
        width, height = self.dataset.details.input_size
        example = torch.zeros(1, height, width, 3, dtype=torch.uint8)
        flops = count_flops(DepthGraph(network, error), example)
        trained_on = self._training_embeddings(network, flops)
        distribution = FeatureDistribution.fit(trained_on, measured["embedding"], room=_NOVELTY_ROOM)
        learned = {
            "error": error,
            "familiarity": distribution,
            "flops": flops,
            "pretrained_config": network.pretrained.stored_config() if network.pretrained else None,
        }
        graph = DepthGraph(network, error, distribution)
        return Product(
            graphs={GRAPH: GraphSpec(graph, {"image": example}, ("parallax", "relative_deviation", "embedding"))},
            wirings=wirings_of(network),
            details=self.dataset.details.model_copy(update=learned).model_dump(mode="json"),
            samples=self.dataset.validation.read([0])["images"][0],
        )

    def _training_embeddings(self, network: nn.Module, flops_a_frame: int) -> Array:
        count = int(np.clip(_FEATURE_FLOPS / flops_a_frame, _FEWEST_FEATURE_FRAMES, _MOST_FEATURE_FRAMES))
        embeddings = []
        for chunk in batched(spread(range(self.examples), count), _FEWEST_FEATURE_FRAMES):
            _, _, embedding = _predict(network, self.dataset.training.read(chunk)["images"], _CPU)
            embeddings.append(embedding)
        return np.concatenate(embeddings)

    def verdict(self, measured: dict[str, Array]) -> Verdict:
        return HeldOutErrors.of(measured["parallax"], measured["hint"], self.dataset).verdict()

    def illustrate(self, report: Report, network: nn.Module, measured: dict[str, Array]) -> None:
        report.tables(HeldOutErrors.of(measured["parallax"], measured["hint"], self.dataset).table())
        records = self.dataset.validation.read(spread(range(self.validation_examples), _FRAMES_SHOWN))
        parallax, _, _ = _predict(network, records["images"], _CPU)
        panels = []
        for eyes, predicted, hints in zip(records["images"], parallax, records["hints"][:, 0], strict=True):
            panels += [
                captioned(eyes[0], "held-out frame"),
                captioned(self._coloured(predicted), "model, from the left eye"),
                captioned(self._coloured(np.where(hints > 0, hints, np.nan)), "SGBM, from both"),
            ]
        report.picture("Disparity", grid(panels, 3))

    def _coloured(self, parallax: Array) -> Array:
        """A map at the network's input size, on one scale in that size's pixels."""
        size = self.dataset.details.input_size
        low, high = self.dataset.details.parallax_range
        width = size[0]
        return colourise(resize(parallax.astype(np.float32) * width, size), low * width, high * width, "px")


def _predict(network: nn.Module, pairs: Array, device: torch.device) -> list[Array]:
    """For the left eyes of B x 2 x H x W x 3 pairs: parallax and spread at half size, and the embedding."""
    assert isinstance(network, DepthNetwork)
    parallax, spreads, embedding = DepthGraph(network, _UNCALIBRATED)(torch.from_numpy(pairs[:, 0]).to(device))
    half_size = pairs.shape[2] // 2, pairs.shape[3] // 2
    maps = functional.interpolate(torch.stack([parallax, spreads], dim=1), half_size, mode="bilinear")
    return [values.float().cpu().numpy() for values in (maps[:, 0], maps[:, 1], embedding)]
