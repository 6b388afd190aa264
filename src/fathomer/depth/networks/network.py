"""The whole depth network, and the graph that is exported from it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from fathomer.depth.config import DepthConfig, NetworkSettings
from fathomer.depth.details import DepthDetails, ErrorModel
from fathomer.depth.known_views import KnownViews
from fathomer.depth.networks.appearance import appearance, overall_log_parallax
from fathomer.depth.networks.decoder import Decoder
from fathomer.depth.networks.encoders import build_encoder, local_contrast
from fathomer.depth.networks.outputs import OUTPUTS
from fathomer.depth.networks.pretrained import PretrainedFeatures, load_dinov2
from fathomer.depth.networks.pyramid import PyramidDecoder
from fathomer.runtime.graphs import load_weights
from fathomer.runtime.model_folder import ModelFolder, Wiring
from fathomer.runtime.out_of_distribution import FeatureDistribution

STARTING_WEIGHTS = Path(__file__).parents[1] / "bundled" / "start" / "weights.safetensors"
PAPER_CEILING = 0.3  # of parallax
_HEADROOM = 1.5  # the ceiling rises to this many times the footage's highest parallax
_PIXEL_GAIN, _PIXEL_OFFSET = 4, 1.6  # bring pixels with a mean of 0.4 and a deviation of 0.25 to 0 and 1


class DepthNetwork(nn.Module):
    """Predicts parallax (see `details`) from one image."""

    typical: Tensor  # the parallax that an untrained network predicts
    ceiling: Tensor  # the most that the paper's sigmoid can predict

    def __init__(
        self, settings: NetworkSettings, wirings: Sequence[Wiring] = (), pretrained_config: dict[str, Any] | None = None
    ) -> None:
        super().__init__()
        self.settings, self.output = settings, OUTPUTS[settings.output]
        graphs = settings.wiring.wirings(wirings)
        self.encoder = build_encoder(settings, graphs)
        self.decoder: nn.Module
        if settings.decoder == "pyramid":
            self.decoder = PyramidDecoder(settings, self.encoder.widths, self.output.raw_channels)
        else:
            self.decoder = Decoder(settings, self.encoder.widths, graphs, self.output.raw_channels)
        self.pretrained = None
        if settings.pretrained is not None:
            dinov2 = load_dinov2(settings.pretrained, pretrained_config)
            self.pretrained = PretrainedFeatures(dinov2, self.encoder.widths)
        self.register_buffer("typical", torch.tensor(PAPER_CEILING / 2))
        self.register_buffer("ceiling", torch.tensor(PAPER_CEILING))

    @classmethod
    def load(cls, folder: ModelFolder, settings: NetworkSettings | None = None) -> "DepthNetwork":
        """A stored model's network."""
        manifest = folder.manifest
        settings = settings or DepthConfig.stored(manifest.config, folder.path).network
        details = DepthDetails.parse(manifest.details, folder.path)
        with torch.random.fork_rng(devices=[]):  # new layers draw random weights
            network = cls(settings, manifest.wirings, details.pretrained_config)
        load_weights(network, folder)
        return network

    def load_starting_weights(self) -> bool:
        """Take each bundled tensor that fits, and say whether all did. With another wiring, the rest stay random."""
        own, bundled = self.state_dict(), safetensors.torch.load_file(STARTING_WEIGHTS)
        fitting = {name: values for name, values in bundled.items() if name in own and own[name].shape == values.shape}
        left_random = self.load_state_dict(fitting, strict=False).missing_keys
        return len(fitting) == len(bundled) and all(name.startswith("pretrained.") for name in left_random)

    def set_range(self, typical: float, highest: float) -> None:
        """Fit the output to some footage."""
        self.typical.fill_(typical)
        self.ceiling.fill_(max(PAPER_CEILING, _HEADROOM * highest))

    def forward(self, image: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """From B x 3 x H x W in 0 to 1: float32 predictions, finest first, and the encoder's maps.

        A prediction has two channels, which `outputs` describes. The first is the left eye's parallax.
        """
        has_stem = self.settings.stem_width > 0  # which scales its own input
        centred = image if has_stem else image * _PIXEL_GAIN - _PIXEL_OFFSET
        if self.settings.local_contrast:
            centred = centred + local_contrast(image)
        maps = self.encoder(centred)
        if self.pretrained is not None:
            maps = self.pretrained(image, maps)
        raw_maps = self.decoder([centred, *maps])
        return [self.output.decode(raw.float(), self.typical, self.ceiling) for raw in raw_maps], maps


class DepthGraph(nn.Module):
    """B x H x W x 3 uint8 at the input size, to parallax, its relative deviation and an embedding."""

    def __init__(
        self, network: DepthNetwork, error: ErrorModel, familiarity: KnownViews | FeatureDistribution | None = None
    ) -> None:
        super().__init__()
        self.network, self.error, self.familiarity = network, error, familiarity

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        image = image.permute(0, 3, 1, 2).float() * (1 / 255)
        predictions, maps = self.network(image)
        parallax, deviation = predictions[0][:, 0], self.error.deviation(predictions[0][:, 1])
        if isinstance(self.familiarity, FeatureDistribution):
            embedding = torch.cat([features.mean(dim=(2, 3)).float() for features in maps], dim=1)
        else:
            embedding = appearance(image)
        if self.familiarity is None:
            return parallax, deviation, embedding

        novelty = self.familiarity.novelty(embedding, embedding.new_tensor)[:, None, None]
        deviation = deviation * self.error.widening(novelty / self.familiarity.usual)
        if isinstance(self.familiarity, KnownViews):
            distance = novelty * self.familiarity.limit
            deviation = deviation.maximum(self.error.least_deviation(distance))
            too_near = overall_log_parallax(parallax, image)[:, None, None] - self.familiarity.usual_log_parallax
            parallax = parallax * (-self.familiarity.pull(distance) * too_near).exp()
        return parallax, deviation, embedding
