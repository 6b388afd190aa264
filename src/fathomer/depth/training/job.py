"""What all depth recipes share: their examples, their validation, and what their models store."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fathomer.core.arrays import Array
from fathomer.core.concurrency import batched
from fathomer.depth.config import DepthConfig
from fathomer.depth.details import GRAPH, ErrorModel
from fathomer.depth.known_views import KnownViews, distances
from fathomer.depth.networks.network import DepthGraph, DepthNetwork
from fathomer.depth.training.augmentation import flip_eyes
from fathomer.depth.training.dataset import Dataset
from fathomer.depth.training.examples import Indices, matched_hints, sparse
from fathomer.depth.training.scenes import distinct_views
from fathomer.depth.training.uncertainty import Residuals, fit_error_model
from fathomer.depth.training.verdict import HeldOutErrors, relative_errors
from fathomer.io.frames import spread
from fathomer.io.images import resize
from fathomer.nn.blocks import wirings_of
from fathomer.reports.colour_maps import colourise
from fathomer.reports.page import Report
from fathomer.reports.pictures import captioned, grid
from fathomer.runtime.graphs import GraphSpec, count_flops
from fathomer.training.job import REFITTED, Batch, Job, Position, Product, Verdict

_CPU = torch.device("cpu")
_UNCALIBRATED = ErrorModel(gain=1.0)  # passes the network's own spread through
_COLLAPSED_ERROR = 0.9  # a median relative error that no working network has
_SETTLING_STEPS = 100  # before which no error counts as a collapse
_FRAMES_SHOWN = 3


class DepthJob(Job):
    """Validation compares with both eyes on held-out scenes, a proxy for the truth. A subclass gives the losses."""

    network: DepthNetwork
    predicts_spread = False  # in its second channel
    metric_names = {  # noqa: RUF012
        "loss": "Mean relative difference from both eyes (a share; lower is better)",
        "median_error": "Median relative difference from both eyes (a share; lower is better)",
    }

    def __init__(self, network: DepthNetwork, config: DepthConfig, dataset: Dataset) -> None:
        super().__init__()
        self.network, self.config, self.dataset = network, config, dataset
        self.examples, self.validation_examples = dataset.training_count, len(dataset.validation)
        self.held_out_examples = len(dataset.examples) - dataset.training_count
        self.summary = dataset.summary
        self.augmentation = config.augmentation
        validation_views = dataset.validation.appearances()
        self.held_out_views = distinct_views(validation_views)
        self.held_out_distances = distances(validation_views, dataset.seen_views(with_held_out=False))

    def load(self, indices: Indices) -> Batch:
        records = self.dataset.examples.read(indices) | {"scale": self.dataset.examples.scales(indices)}
        return {name: torch.from_numpy(values) for name, values in records.items()}

    def batch(self, indices: Array, noise: Tensor) -> Batch:
        """The eyes are flipped here, on the CPU, because choosing examples on a GPU would make it wait."""
        batch = super().batch(indices, noise)
        for name in self.dataset.examples.fields:
            batch[name] = flip_eyes(batch[name], noise, self.augmentation)
        return batch

    def measure(self, network: nn.Module, indices: Array, device: torch.device) -> dict[str, Array]:
        chunks = []
        for chunk in batched(indices, self.config.training.batch_size):
            records = self.dataset.validation.read(chunk)
            parallax, spreads = _predict(network, records["images"], device)
            maps = {"parallax": parallax, "spread": spreads, "hint": matched_hints(records)}
            chunks.append({name: sparse(values) for name, values in maps.items()})
        return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}

    def score(self, measured: dict[str, Array]) -> dict[str, float]:
        errors = relative_errors(measured["parallax"], measured["hint"])
        return {"loss": float(errors.clip(max=1).mean()), "median_error": float(np.median(errors))}

    def collapse(self, metrics: dict[str, float], position: Position) -> str | None:
        if position.step >= _SETTLING_STEPS and metrics["median_error"] > _COLLAPSED_ERROR:
            return f"the disparity collapsed ({metrics['median_error']:.0%} off both eyes at step {position.step})"
        return None

    def product(self, network: nn.Module, measured: dict[str, Array]) -> Product:
        assert isinstance(network, DepthNetwork)
        error, known = self._calibrate(measured)
        width, height = self.dataset.details.input_size
        example = torch.zeros(1, height, width, 3, dtype=torch.uint8)
        graph = DepthGraph(network, error, known)
        learned = {
            "error": error,
            "familiarity": known,
            "flops": count_flops(graph, example),
            "pretrained_config": network.pretrained.stored_config() if network.pretrained else None,
        }
        return Product(
            graphs={GRAPH: GraphSpec(graph, {"image": example}, ("parallax", "relative_deviation", "embedding"))},
            wirings=wirings_of(network),
            details=self.dataset.details.model_copy(update=learned).model_dump(mode="json"),
            samples=self.dataset.validation.read([0])["images"][0],
        )

    def _calibrate(self, measured: dict[str, Array]) -> tuple[ErrorModel, KnownViews]:
        """The error bars, and the views from which they widen."""
        was_refitted = REFITTED + "parallax" in measured
        known = KnownViews.fit(self.dataset.seen_views(with_held_out=was_refitted), self.held_out_distances)
        relative_novelty = self.held_out_distances / (known.usual * known.limit)
        held_out = self._residuals(measured, "", relative_novelty)
        trained_on = self._residuals(measured, REFITTED, relative_novelty) if was_refitted else None
        if "hints" in self.dataset.examples.fields and len(overall := self.dataset.examples.overall_log_parallax()):
            doubt = min(1.0, float(np.mean(held_out.log_errors**2) / (overall.var() + 1e-9)))
            known = known.model_copy(update={"usual_log_parallax": float(overall.mean()), "doubt": doubt})
        return fit_error_model(held_out, trained_on, self.held_out_views), known

    def _residuals(self, measured: dict[str, Array], prefix: str, relative_novelty: Array) -> Residuals:
        has_hint = measured["hint"] > 0
        return Residuals(
            log_errors=np.log(measured[prefix + "parallax"][has_hint] / measured["hint"][has_hint]),
            spreads=measured[prefix + "spread"][has_hint] if self.predicts_spread else None,
            relative_novelty=np.broadcast_to(relative_novelty[:, None, None], has_hint.shape)[has_hint],
        )

    def _held_out_errors(self, measured: dict[str, Array]) -> HeldOutErrors:
        return HeldOutErrors.of(measured, self.dataset, self.held_out_views, self.held_out_distances)

    def verdict(self, measured: dict[str, Array]) -> Verdict:
        return self._held_out_errors(measured).verdict()

    def illustrate(self, report: Report, network: nn.Module, measured: dict[str, Array]) -> None:
        """The pictures are of what was measured, since the network may have trained on these frames since."""
        report.tables(self._held_out_errors(measured).table())
        shown = spread(range(self.validation_examples), _FRAMES_SHOWN)
        records, panels = self.dataset.validation.read(shown), []
        for eyes, predicted, hints in zip(
            records["images"], measured["parallax"][shown], matched_hints(records), strict=True
        ):
            panels += [
                captioned(eyes[0], "held-out frame"),
                captioned(self._coloured(predicted), "from one eye, while held out"),
                captioned(self._coloured(np.where(hints > 0, hints, np.nan)), "from both eyes"),
            ]
        report.picture("Disparity", grid(panels, 3))

    def _coloured(self, parallax: Array) -> Array:
        """A map at the network's input size, on one scale in that size's pixels."""
        size = self.dataset.details.input_size
        low, high = self.dataset.details.parallax_range
        width = size[0]
        return colourise(resize(parallax.astype(np.float32) * width, size), low * width, high * width, "px")


def _predict(network: nn.Module, pairs: Array, device: torch.device) -> list[Array]:
    """For the left eyes of B x 2 x H x W x 3 pairs: parallax and spread at half size."""
    assert isinstance(network, DepthNetwork)
    parallax, spreads, _ = DepthGraph(network, _UNCALIBRATED)(torch.from_numpy(pairs[:, 0]).to(device))
    half_size = pairs.shape[2] // 2, pairs.shape[3] // 2
    maps = functional.interpolate(torch.stack([parallax, spreads], dim=1), half_size, mode="bilinear")
    return [values.float().cpu().numpy() for values in (maps[:, 0], maps[:, 1])]
