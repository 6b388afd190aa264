"""The whole depth network, and the graph that is exported from it."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from fathomer.depth.config import DepthConfig, NetworkSettings
from fathomer.depth.details import DepthDetails, ErrorModel
from fathomer.depth.networks.decoder import Decoder
from fathomer.depth.networks.encoders import build_encoder
from fathomer.depth.networks.pretrained import PretrainedFeatures, load_dinov2
from fathomer.runtime.graphs import load_weights
from fathomer.runtime.model_folder import ModelFolder, Wiring
from fathomer.runtime.out_of_distribution import Familiarity

PAPER_CEILING = 0.3
_TYPICAL_LOG_SPREAD = -3.0


class DepthNetwork(nn.Module):
    """Predicts parallax (see `details`) from one image."""

    typical: Tensor  # the parallax that an untrained network predicts
    ceiling: Tensor  # the most that the paper's sigmoid can predict

    def __init__(
        self, settings: NetworkSettings, wirings: Sequence[Wiring] = (), pretrained_config: dict[str, Any] | None = None
    ) -> None:
        super().__init__()
        self.settings = settings
        graphs = settings.wiring.wirings(wirings)
        self.encoder = build_encoder(settings, graphs)
        self.decoder = Decoder(settings, self.encoder.widths, graphs)
        self.pretrained = None
        if settings.pretrained is not None:
            self.pretrained = PretrainedFeatures(
                load_dinov2(settings.pretrained, pretrained_config), self.encoder.widths
            )
        self.register_buffer("typical", torch.tensor(PAPER_CEILING / 2))
        self.register_buffer("ceiling", torch.tensor(PAPER_CEILING))

    @classmethod
    def load(cls, folder: ModelFolder, settings: NetworkSettings | None = None) -> "DepthNetwork":
        """A stored model's network."""
        manifest = folder.manifest
        settings = settings or DepthConfig.parse(manifest.config, folder.path).network
        network = cls(settings, manifest.wirings, DepthDetails.parse(manifest.details, folder.path).pretrained_config)
        load_weights(network, folder)
        return network

    def set_range(self, typical: float, highest: float) -> None:
        """Fit the output to some footage."""
        self.typical.fill_(typical)
        self.ceiling.fill_(max(PAPER_CEILING, 1.5 * highest))

    def forward(self, image: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """From B x 3 x H x W in 0 to 1: float32 predictions, finest first, and the encoder's maps.

        A prediction's two channels are the left and right parallax, or the left parallax and the expected
        error of its logarithm.
        """
        centred = image if self.settings.stem_width else image * 4 - 1.6  # the stem scales its own input
        maps = self.encoder(centred)
        if self.pretrained is not None:
            maps = self.pretrained(image, maps)
        raw = [prediction.float() for prediction in self.decoder([centred, *maps])]
        if self.settings.output == "both-eyes":
            start = (self.typical / (self.ceiling - self.typical)).log()
            return [self.ceiling * (scale + start).sigmoid() for scale in raw], maps
        start = torch.stack([self.typical.log(), self.typical.new_tensor(_TYPICAL_LOG_SPREAD)])
        return [(functional.pixel_shuffle(raw[0].clamp(-5, 5), 2) + start[:, None, None]).exp()], maps


class DepthGraph(nn.Module):
    """B x H x W x 3 uint8 at the input size, to parallax, its relative deviation and an embedding."""

    def __init__(self, network: DepthNetwork, error: ErrorModel, familiarity: Familiarity | None = None) -> None:
        super().__init__()
        self.network, self.error, self.familiarity = network, error, familiarity

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        predictions, maps = self.network(image.permute(0, 3, 1, 2).float() * (1 / 255))
        embedding = torch.cat([features.mean((2, 3)).float() for features in maps], 1)
        deviation = self.error.deviation(predictions[0][:, 1])
        if self.familiarity is not None and self.error.growth:
            newness = self.familiarity.novelty(embedding, embedding.new_tensor) / self.familiarity.usual
            deviation = deviation * (newness.clamp(min=1) ** self.error.growth)[:, None, None]
        return predictions[0][:, 0], deviation, embedding
