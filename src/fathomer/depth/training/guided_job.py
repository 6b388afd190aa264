"""The default recipe: stereo matching guides the network, which also learns how wrong it is likely to be."""

from torch import Tensor
from torch.nn import functional

from fathomer.core.arrays import Array
from fathomer.depth.config import DepthConfig
from fathomer.depth.details import ErrorModel
from fathomer.depth.networks.network import DepthNetwork
from fathomer.depth.training.augmentation import Warp, as_float, jitter_colour
from fathomer.depth.training.cache import CONTRAST_STEPS
from fathomer.depth.training.dataset import Dataset
from fathomer.depth.training.guided_loss import Targets, guided_losses
from fathomer.depth.training.job import DepthJob
from fathomer.depth.training.uncertainty import fit_error_model
from fathomer.training.job import Batch, Position, full_precision

_GREEN = 1
_LEVELS_A_UNIT = 25  # of brightness, which then varies about as much as local contrast does


class GuidedJob(DepthJob):
    """The network predicts the left eye's parallax and its spread."""

    def __init__(self, network: DepthNetwork, config: DepthConfig, dataset: Dataset) -> None:
        super().__init__(network, config, dataset)
        if config.augmentation.full_variation:
            self.augmentation = config.augmentation.for_variation(dataset.training.variation())

    def losses(self, batch: Batch, position: Position) -> dict[str, Tensor]:
        noise = batch["noise"]
        with full_precision(noise):
            left = as_float(batch["images"][:, 0])
            warp = Warp(noise, self.augmentation, aspect=left.shape[3] / left.shape[2])
            augmented = jitter_colour(warp.apply(left), noise, self.augmentation)
        predictions, _ = self.network(augmented)
        with full_precision(noise):
            targets = self._targets(batch)
            prediction = predictions[0].contiguous()
            if prediction.shape[2:] != targets.hint.shape[2:]:
                prediction = functional.interpolate(prediction, targets.hint.shape[2:], mode="bilinear")
            prediction, seen = warp.undo(prediction)
            return guided_losses(prediction, seen, targets, self.config.loss)

    def _targets(self, batch: Batch) -> Targets:
        if self.config.loss.ignore_brightness:
            appearance = batch["contrast"] / CONTRAST_STEPS
        else:
            appearance = functional.avg_pool2d(batch["images"][..., _GREEN] / _LEVELS_A_UNIT, kernel_size=2)
        return Targets(
            hint=batch["hints"][:, :1].float(),
            appearance=appearance,
            usable=batch["usable"].float(),
            scale=batch["scale"],
        )

    def error_model(self, log_errors: Array, spreads: Array) -> ErrorModel:
        return fit_error_model(log_errors, spreads, frames=self.validation_examples)
