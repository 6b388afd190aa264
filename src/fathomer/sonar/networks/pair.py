"""The paper's ways of comparing two patches, on any trunk."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from fathomer.runtime.model_folder import Wiring
from fathomer.sonar.config import NetworkSettings
from fathomer.sonar.details import DropoutLayer
from fathomer.sonar.networks.base import SonarNetwork
from fathomer.sonar.networks.dropout import Dropout, SampledDropout
from fathomer.sonar.networks.trunks import build_trunk
from fathomer.sonar.patches import PATCH


class PairNetwork(SonarNetwork):
    """Two B x 1 x 96 x 96 patches in 0 to 1, to a raw value: a logit, or a contrastive network's distance."""

    def __init__(self, settings: NetworkSettings, wirings: Sequence[Wiring] = ()) -> None:
        super().__init__(settings)
        channels = 2 if settings.comparison == "two-channel" else 1
        self.trunk = build_trunk(channels, settings, wirings)
        width = self._feature_width(channels)
        self.hidden = nn.Sequential()
        if settings.comparison == "contrastive":
            self.output = nn.Linear(width, settings.dense)
            nn.init.xavier_normal_(self.output.weight, gain=0.05)  # so that distances start near the margin
            self.output.get_parameter("bias").requires_grad_(False)  # it cancels in a distance
            return
        if settings.comparison == "siamese":
            width *= 2  # the two branches, side by side
        if settings.dense:
            self.hidden.extend([nn.Linear(width, settings.dense), nn.ReLU(), nn.BatchNorm1d(settings.dense)])
        self.output = nn.Linear(settings.dense or width, 1)
        if settings.comparison == "siamese":
            self._start_from_differences()

    @torch.no_grad()
    def _feature_width(self, channels: int) -> int:
        self.eval()  # so that the trial leaves BatchNorm's statistics alone
        features = self._features(torch.zeros(1, channels, PATCH, PATCH), Dropout(training=False))
        self.train()
        return features.shape[1]

    @torch.no_grad()
    def _start_from_differences(self) -> None:
        """Most hidden units begin by subtracting the branches, which a concatenation is slow to find by itself."""
        units = 3 * self.settings.dense // 4
        on_first, on_second = self.hidden.get_parameter("0.weight")[:units].chunk(2, dim=1)
        on_second.copy_(-on_first)
        self.output.weight[:, :units] = -2 / self.settings.dense  # a difference counts against a match

    def _features(self, patches: Tensor, dropout: Dropout) -> Tensor:
        standardised = patches * 5 - 1.5  # sonar pixels have a mean of about 0.3 and a deviation of about 0.2
        maps = self.trunk(standardised.contiguous(memory_format=torch.channels_last), dropout)
        if self.settings.pooling == "average":
            return maps.mean(dim=(2, 3))
        return maps.permute(0, 2, 3, 1).flatten(1)

    def _logit(self, features: Tensor, dropout: Dropout) -> Tensor:
        return self.output(dropout(self.hidden(features), self.settings.dropout))[:, 0].float()

    def _compare(self, first: Tensor, second: Tensor, dropout: Dropout) -> Tensor:
        if self.settings.comparison == "siamese":
            return self._logit(torch.cat([first, second], dim=1), dropout)
        # The embedding is linear, so the embedding of the difference is the difference of the embeddings.
        difference = functional.linear(dropout(first - second, self.settings.dropout), self.output.weight)
        return (difference.float().square().sum(dim=1) + 1e-12).sqrt()

    def forward(self, a: Tensor, b: Tensor, dropout: Dropout | None = None) -> Tensor:
        dropout = dropout or Dropout(self.training)
        if self.settings.comparison == "two-channel":
            return self._logit(self._features(torch.cat([a, b], dim=1), dropout), dropout)
        both = self._features(torch.cat([a, b]), dropout)
        first, second = both.reshape(2, -1, both.shape[1]).unbind()
        return self._compare(first, second, dropout)

    def compare_shared(self, patches: Tensor, pairs: Tensor) -> Tensor:
        """The raw values of B x 2 indices into patches that each pass the trunk once. Not for two channels."""
        dropout = Dropout(self.training)
        features = self._features(patches, dropout)
        return self._compare(features.index_select(0, pairs[:, 0]), features.index_select(0, pairs[:, 1]), dropout)

    def loss(self, raw: Tensor, matches: Tensor) -> Tensor:
        """Cross-entropy, or for a distance the paper's equation 2."""
        if self.settings.comparison != "contrastive":
            return functional.binary_cross_entropy_with_logits(raw, matches.float())
        inside_margin = (self.settings.margin - raw).clamp(min=0)
        return (torch.where(matches, raw, inside_margin).square() / 2).mean()

    def dropout_layers(self) -> tuple[DropoutLayer, ...]:
        """The shape and rate of each mask that `PairGraph` takes. The network must be in evaluation mode."""
        dropout, patch = Dropout(training=False), torch.zeros(1, 1, PATCH, PATCH)
        self(patch, patch, dropout)
        return tuple(dropout.layers)

    def graph(self, file: str) -> nn.Module:
        return PairGraph(self)


class PairGraph(nn.Module):
    """Two B x 96 x 96 uint8 patches and P masks for each dropout layer, to B x P raw values."""

    def __init__(self, network: PairNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, a: Tensor, b: Tensor, *masks: Tensor) -> tuple[Tensor]:
        raw = self.network(a[:, None].float() / 255, b[:, None].float() / 255, SampledDropout(masks))
        return (raw.reshape(a.shape[0], -1),)
