"""The default recipe: the depth from both eyes guides the network, which also learns how wrong it is likely to be."""

import torch
from torch import Tensor
from torch.nn import functional

from fathomer.depth.config import DepthConfig
from fathomer.depth.networks.network import DepthNetwork
from fathomer.depth.training.augmentation import as_float, jitter_colour, warp
from fathomer.depth.training.dataset import Dataset
from fathomer.depth.training.guided_loss import Targets, guided_losses
from fathomer.depth.training.job import DepthJob
from fathomer.io.frames import spread
from fathomer.training.job import Batch, Position, full_precision

_FRAMES_FOR_DISTANCE = 8


class GuidedJob(DepthJob):
    """The network predicts the left eye's parallax and its spread."""

    predicts_spread = True

    def __init__(self, network: DepthNetwork, config: DepthConfig, dataset: Dataset) -> None:
        super().__init__(network, config, dataset)
        self.fall_off = dataset.training.fall_off()
        if config.augmentation.full_variation:
            self.augmentation = config.augmentation.for_variation(dataset.training.variation())

    @torch.no_grad()
    def start_from_bundled_weights(self) -> None:
        """Their output is first scaled to this rig, so that the first steps need not bend their features."""
        self.has_fixed_statistics = self.network.load_starting_weights()
        self.started_from = "bundled-start"
        batch = self.load(spread(range(self.examples), _FRAMES_FOR_DISTANCE))
        predictions, _ = self.network.eval()(as_float(batch["images"][:, 0]))
        targets = _targets(batch)
        errors = _at_size_of(predictions[0], targets)[:, :1].log() - targets.log_parallax
        self.network.train().typical /= ((errors * targets.weight).sum() / targets.weight.sum().clamp(min=1)).exp()

    def losses(self, batch: Batch, position: Position) -> dict[str, Tensor]:
        noise = batch["noise"]
        with full_precision(noise):
            left = as_float(batch["images"][:, 0])
            left, targets = warp(left, _targets(batch), noise, self.augmentation, self.fall_off)
            left = jitter_colour(left, noise, self.augmentation)
        predictions, _ = self.network(left)
        with full_precision(noise):
            return guided_losses(_at_size_of(predictions[0], targets), targets, self.config.loss)


def _targets(batch: Batch) -> Targets:
    return Targets.of(batch["hints"][:, :1].float(), batch["deviations"][:, :1].float())


def _at_size_of(prediction: Tensor, targets: Targets) -> Tensor:
    size = targets.weight.shape[2:]
    if prediction.shape[2:] == size:
        return prediction.contiguous()
    return functional.interpolate(prediction, size, mode="bilinear")
