"""The paper's recipe: each eye is synthesised from the other at four scales, and a discriminator may judge that."""

from torch import Tensor

from fathomer.depth.config import DepthConfig
from fathomer.depth.networks.discriminator import Discriminator
from fathomer.depth.networks.network import DepthNetwork
from fathomer.depth.training.augmentation import as_float, jitter_colour
from fathomer.depth.training.dataset import Dataset
from fathomer.depth.training.job import DepthJob
from fathomer.depth.training.paper_loss import adversarial_losses, view_synthesis_losses
from fathomer.depth.training.view_synthesis import disparity_share
from fathomer.training.job import Batch, Position, full_precision


class PaperJob(DepthJob):
    """The network predicts both eyes' parallax from the left image. The depth from both eyes only validates it."""

    def __init__(self, network: DepthNetwork, config: DepthConfig, dataset: Dataset) -> None:
        super().__init__(network, config, dataset)
        self.discriminator = None
        if config.loss.adversarial:
            self.discriminator = Discriminator(config.network, config.loss.discriminator_widths)

    def losses(self, batch: Batch, position: Position) -> dict[str, Tensor]:
        weights = self.config.loss
        left = jitter_colour(as_float(batch["images"][:, 0]), batch["noise"], self.augmentation)
        right = jitter_colour(as_float(batch["images"][:, 1]), batch["noise"], self.augmentation)
        predictions, _ = self.network(left)
        with full_precision(left):
            disparities = [disparity_share(parallax, batch["scale"]) for parallax in predictions]
            terms, real, synthesised = view_synthesis_losses(left, right, disparities, weights)
        if self.discriminator is not None:
            with_feature = feature_loss_is_on(self.config, position)
            terms |= adversarial_losses(self.discriminator, real, synthesised, weights, with_feature)
        return terms


def feature_loss_is_on(config: DepthConfig, position: Position) -> bool:
    """Whether the discriminator has had its head start."""
    if config.training.minutes is not None:
        return position.share >= config.loss.feature_from_share
    return position.epoch >= config.loss.feature_from_epoch
