"""Depth training, as the shared loop sees it."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fathomer.core.arrays import Array
from fathomer.core.concurrency import batched
from fathomer.depth.config import DepthConfig
from fathomer.depth.details import GRAPH, ErrorModel
from fathomer.depth.networks.discriminator import Discriminator
from fathomer.depth.networks.network import DepthGraph, DepthNetwork
from fathomer.depth.training import int8_copy
from fathomer.depth.training.augmentation import Warp, flip_eyes, jitter_colour
from fathomer.depth.training.dataset import Dataset
from fathomer.depth.training.guided_loss import guided_losses
from fathomer.depth.training.paper_loss import adversarial_losses, view_synthesis_losses
from fathomer.depth.training.uncertainty import fit_error_model
from fathomer.io.frames import spread
from fathomer.io.images import resize
from fathomer.nn.blocks import wirings_of
from fathomer.reports.colour_maps import colourise
from fathomer.reports.page import Report
from fathomer.reports.pictures import captioned, grid
from fathomer.reports.table import Table
from fathomer.runtime.engine import LARGE_GRAPH_BYTES, runs_int8
from fathomer.runtime.graphs import GraphSpec, count_flops, count_parameters
from fathomer.runtime.out_of_distribution import Familiarity
from fathomer.training.job import Batch, Job, Position, Product, full_precision

_STEP = 3  # validation looks at every third pixel of the half-size maps
_UNCALIBRATED = ErrorModel(gain=1.0)
_INT8_FROM_MINUTES = 5  # a shorter budget is better spent on training
_EMBEDDING_FLOPS = 2e11  # spent on learning what the training frames look like


def _as_float(eye: Tensor) -> Tensor:
    """B x H x W x 3 uint8 as B x 3 x H x W in 0 to 1."""
    return eye.permute(0, 3, 1, 2).float().mul_(1 / 255)


class DepthJob(Job):
    """Validation compares with SGBM on held-out pairs, which is a proxy for the truth."""

    def __init__(self, network: DepthNetwork, config: DepthConfig, dataset: Dataset) -> None:
        super().__init__()
        self.network, self.config, self.dataset = network, config, dataset
        self.examples, self.validation_examples = len(dataset.training), len(dataset.validation)
        self.summary = dataset.summary
        self.augmentation = config.augmentation
        if config.augmentation.full_variation:
            self.augmentation = config.augmentation.for_variation(dataset.training.variation())
        adversarial = config.loss.adversarial > 0
        self.discriminator = Discriminator(config.network, config.loss.discriminator_widths) if adversarial else None
        large = network.pretrained is None and 4 * count_parameters(network) > LARGE_GRAPH_BYTES
        if large and runs_int8() and (config.training.minutes or np.inf) >= _INT8_FROM_MINUTES:
            self.finishing_s = int8_copy.DURATION_S

    def load(self, indices: Array) -> Batch:
        return {name: torch.from_numpy(values) for name, values in self.dataset.training.read(indices).items()}

    def losses(self, batch: Batch, position: Position) -> dict[str, Tensor]:
        noise, scale = batch["noise"], batch["scale"]
        flipped = noise[:, 0] < self.augmentation.flip
        with full_precision(noise):
            eyes = {name: flip_eyes(values, flipped) for name, values in batch.items() if values.ndim > 3}
        if self.config.network.output == "uncertainty":
            return self._guided(eyes, noise, scale)
        left, right = (
            jitter_colour(_as_float(eye), noise[:, 1:7], self.augmentation) for eye in eyes["images"].unbind(1)
        )
        predictions, _ = self.network(left)
        with full_precision(left):
            disparities = [p * scale[:, :1, None, None] - scale[:, 1:, None, None] for p in predictions]
            terms, real, synthesised = view_synthesis_losses(left, right, disparities, self.config.loss)
        if self.discriminator is not None:
            terms |= adversarial_losses(
                self.discriminator, real, synthesised, self.config.loss, self.feature_loss_is_on(position)
            )
        return terms

    def feature_loss_is_on(self, position: Position) -> bool:
        """After the discriminator's head start."""
        if self.config.training.minutes is not None:
            return position.share >= self.config.loss.feature_from_share
        return position.epoch >= self.config.loss.feature_from_epoch

    def _guided(self, eyes: Batch, noise: Tensor, scale: Tensor) -> dict[str, Tensor]:
        with full_precision(noise):
            left = _as_float(eyes["images"][:, 0])
            warp = Warp(noise[:, 7:12], self.augmentation, left.shape[3] / left.shape[2])
            seen = jitter_colour(warp.apply(left), noise[:, 1:7], self.augmentation)
        predictions, _ = self.network(seen)
        with full_precision(noise):
            hint = eyes["hints"][:, :1].float()
            prediction = predictions[0].contiguous()
            if prediction.shape[2:] != hint.shape[2:]:
                prediction = functional.interpolate(prediction, hint.shape[2:], mode="bilinear")
            if self.config.loss.ignore_brightness:
                appearance = eyes["contrast"] / 40
            else:
                appearance = functional.avg_pool2d(eyes["images"][..., 1] / 25, 2)
            return guided_losses(
                *warp.undo(prediction), appearance, eyes["usable"].float(), hint, scale, self.config.loss
            )

    def _predict(self, network: nn.Module, images: Array, device: torch.device) -> list[Array]:
        """Parallax and spread at half size, and the embedding, for the left eyes."""
        assert isinstance(network, DepthNetwork)
        *maps, embedding = DepthGraph(network, _UNCALIBRATED)(torch.from_numpy(images[:, 0]).to(device))
        half = images.shape[2] // 2, images.shape[3] // 2
        resized = functional.interpolate(torch.stack(maps, 1), half, mode="bilinear").unbind(1)
        return [values.float().cpu().numpy() for values in (*resized, embedding)]

    def measure(self, network: nn.Module, indices: Array, device: torch.device) -> dict[str, Array]:
        rows = []
        for chunk in batched(indices, self.config.training.batch_size):
            records = self.dataset.validation.read(chunk)
            parallax, spreads, embedding = self._predict(network, records["images"], device)
            maps = parallax, spreads, records["hints"][:, 0].astype(np.float32)
            rows.append([*(values[:, ::_STEP, ::_STEP] for values in maps), embedding])
        names = "parallax", "spread", "hint", "embedding"
        return {name: np.concatenate(values) for name, values in zip(names, zip(*rows, strict=True), strict=True)}

    def score(self, measured: dict[str, Array]) -> dict[str, float]:
        errors = _relative_errors(measured["parallax"], measured["hint"])
        return {"loss": float(errors.clip(max=1).mean()), "median_error": float(np.median(errors))}

    def collapse(self, metrics: dict[str, float], position: Position) -> str | None:
        if position.step >= 100 and metrics["median_error"] > 0.9:
            return f"the disparity collapsed ({metrics['median_error']:.0%} off SGBM at step {position.step})"
        return None

    def product(self, network: nn.Module, measured: dict[str, Array]) -> Product:
        assert isinstance(network, DepthNetwork)
        known = measured["hint"] > 0
        log_errors = np.log(measured["parallax"][known] / measured["hint"][known])
        learned = self.config.network.output == "uncertainty"
        error = fit_error_model(log_errors, measured["spread"][known] if learned else None, len(known))
        width, height = self.dataset.details.input_size
        example = torch.zeros(1, height, width, 3, dtype=torch.uint8)
        flops = count_flops(DepthGraph(network, error), example)
        chosen = spread(range(self.examples), int(np.clip(_EMBEDDING_FLOPS / flops, 4, 40)))
        images = (self.dataset.training.read(chunk)["images"] for chunk in batched(chosen, 4))
        embeddings = np.concatenate([self._predict(network, chunk, torch.device("cpu"))[2] for chunk in images])
        familiarity = Familiarity.fit(embeddings, measured["embedding"], room=2.5)
        learned_details = {
            "error": error,
            "familiarity": familiarity,
            "flops": flops,
            "pretrained_config": network.pretrained.stored_config() if network.pretrained else None,
        }
        details = self.dataset.details.model_copy(update=learned_details).model_dump(mode="json")
        graph = DepthGraph(network, error, familiarity)
        spec = GraphSpec(graph, {"image": example}, ("parallax", "relative_deviation", "embedding"))
        return Product({GRAPH: spec}, wirings_of(network), details, self.dataset.validation.read([0])["images"][0])

    def finish(self, folder: Path) -> None:
        if self.finishing_s:
            trained_on = self.dataset.training.read(np.resize(spread(range(self.examples), 6), 6))
            held_out = self.dataset.validation.read(spread(range(self.validation_examples), 3))
            int8_copy.add_int8_copy(folder / GRAPH, trained_on["images"][:, 0], held_out["images"][:, 0])

    def illustrate(self, report: Report, network: nn.Module, measured: dict[str, Array]) -> None:
        guesses: dict[str, Array | float] = {
            "this model": measured["parallax"],
            "one constant disparity": self.dataset.typical_parallax,
        }
        rows = [(name, float(np.median(_relative_errors(guess, measured["hint"])))) for name, guess in guesses.items()]
        report.tables(
            Table("Against SGBM on held-out pairs (a proxy, not the truth)", ["", "median relative error"], rows)
        )
        records = self.dataset.validation.read(spread(range(self.validation_examples), 3))
        parallax = self._predict(network, records["images"], torch.device("cpu"))[0]
        size, (low, high) = self.dataset.details.input_size, self.dataset.details.parallax_range
        panels = []
        for images, predicted, hints in zip(records["images"], parallax, records["hints"][:, 0], strict=True):
            maps = {"model, from the left eye": predicted, "SGBM, from both": np.where(hints > 0, hints, np.nan)}
            panels.append(captioned(images[0], "held-out frame"))
            for name, values in maps.items():
                shown = resize(values.astype(np.float32) * size[0], size)
                panels.append(captioned(colourise(shown, low * size[0], high * size[0], "px"), name))
        report.picture("Disparity", grid(panels, 3))


def _relative_errors(parallax: Array | float, hint: Array) -> Array:
    known = hint > 0
    return np.abs((parallax / np.where(known, hint, 1))[known] - 1) if known.any() else np.full(1, 0.5)
