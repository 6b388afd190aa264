"""The paper's ways of comparing two patches, on any trunk."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fathomer.runtime.model_folder import Wiring
from fathomer.sonar.config import NetworkSettings
from fathomer.sonar.details import DropoutLayer
from fathomer.sonar.networks.dropout import Dropout, SampledDropout
from fathomer.sonar.networks.trunks import build_trunk
from fathomer.sonar.patches import PATCH


class PairNetwork(nn.Module):
    """Two B x 1 x 96 x 96 patches in 0 to 1, to a raw value: a logit, or a contrastive network's distance."""

    def __init__(self, settings: NetworkSettings, wirings: Sequence[Wiring] = ()) -> None:
        super().__init__()
        self.settings = settings
        channels = 2 if settings.comparison == "two-channel" else 1
        self.trunk = build_trunk(channels, settings, wirings)
        with torch.no_grad():
            width = self.eval()._features(torch.zeros(1, channels, PATCH, PATCH), Dropout(False)).shape[1]
        self.hidden = nn.Sequential()
        if settings.comparison == "contrastive":
            self.output = nn.Linear(width, settings.dense)
            nn.init.xavier_normal_(self.output.weight, gain=0.05)  # so that distances start near the margin
            self.output.get_parameter("bias").requires_grad_(False)  # it cancels in a distance
        else:
            width *= 2 if settings.comparison == "siamese" else 1
            if settings.dense:
                self.hidden.extend([nn.Linear(width, settings.dense), nn.ReLU(), nn.BatchNorm1d(settings.dense)])
            self.output = nn.Linear(settings.dense or width, 1)
            if settings.comparison == "siamese":
                self._start_from_differences()
        self.train()

    @torch.no_grad()
    def _start_from_differences(self) -> None:
        """Most hidden units begin by subtracting the branches, which a concatenation is slow to find by itself."""
        units = 3 * self.settings.dense // 4
        first, second = self.hidden.get_parameter("0.weight")[:units].chunk(2, 1)
        second.copy_(-first)
        self.output.weight[:, :units] = -2 / self.settings.dense

    def _features(self, x: Tensor, dropout: Dropout) -> Tensor:
        maps = self.trunk((x * 5 - 1.5).contiguous(memory_format=torch.channels_last), dropout)
        return maps.mean((2, 3)) if self.settings.pooling == "average" else maps.permute(0, 2, 3, 1).flatten(1)

    def _decide(self, joined: Tensor, dropout: Dropout) -> Tensor:
        return self.output(dropout(self.hidden(joined), self.settings.dropout))[:, 0].float()

    def _compare(self, first: Tensor, second: Tensor, dropout: Dropout) -> Tensor:
        if self.settings.comparison == "siamese":
            return self._decide(torch.cat([first, second], 1), dropout)
        # The embedding is linear, so it can take the difference.
        moved = nn.functional.linear(dropout(first - second, self.settings.dropout), self.output.weight)
        return (moved.float().square().sum(1) + 1e-12).sqrt()

    def forward(self, a: Tensor, b: Tensor, dropout: Dropout | None = None) -> Tensor:
        dropout = dropout or Dropout(self.training)
        if self.settings.comparison == "two-channel":
            return self._decide(self._features(torch.cat([a, b], 1), dropout), dropout)
        both = self._features(torch.cat([a, b]), dropout)
        first, second = both.reshape(2, -1, both.shape[1]).unbind()
        return self._compare(first, second, dropout)

    def among(self, patches: Tensor, pairs: Tensor) -> Tensor:
        """The raw values of B x 2 indices, with each patch through the trunk once. Not for two channels."""
        dropout = Dropout(self.training)
        features = self._features(patches, dropout)
        first, second = (features.index_select(0, side) for side in pairs.T)
        return self._compare(first, second, dropout)

    def loss(self, raw: Tensor, matches: Tensor) -> Tensor:
        """Cross-entropy, or the paper's equation 2."""
        if self.settings.comparison != "contrastive":
            return nn.functional.binary_cross_entropy_with_logits(raw, matches.float())
        return (torch.where(matches, raw, (self.settings.margin - raw).clamp(min=0)).square() / 2).mean()

    def dropout_layers(self) -> tuple[DropoutLayer, ...]:
        """The shape and rate of each mask that `PairGraph` takes. The network must be in evaluation mode."""
        dropout, patch = Dropout(False), torch.zeros(1, 1, PATCH, PATCH)
        self(patch, patch, dropout)
        return tuple(dropout.layers)


class PairGraph(nn.Module):
    """Two B x 96 x 96 uint8 patches and P masks for each dropout layer, to B x P raw values."""

    def __init__(self, network: PairNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, a: Tensor, b: Tensor, *masks: Tensor) -> tuple[Tensor]:
        raw = self.network(*(patch[:, None].float() / 255 for patch in (a, b)), SampledDropout(masks))
        return (raw.reshape(a.shape[0], -1),)
