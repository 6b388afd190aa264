"""Features of a frozen DINOv2, added to the encoder's maps."""

from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from fathomer.nn.pretrained import import_transformers, load_pretrained

_TOKENS = 192  # the cost grows with these, and the wired encoder supplies the fine detail
_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


def load_dinov2(name: str, stored_config: dict[str, Any] | None) -> Any:
    """The named model; or, from a saved model's configuration, one that awaits that model's weights."""
    transformers = import_transformers("preset accurate")
    if stored_config is None:
        return load_pretrained("Dinov2Model", name, "--encoder")
    return transformers.Dinov2Model(transformers.Dinov2Config.from_dict(stored_config)).eval()


def patch_features(dinov2: Any, image: Tensor, grid: tuple[int, int], layers: Sequence[int]) -> list[Tensor]:
    """For a B x 3 x H x W image in 0 to 1, each layer's patch tokens as a map of `grid` rows and columns."""
    patch = dinov2.config.patch_size
    resized = functional.interpolate(image, (grid[0] * patch, grid[1] * patch), mode="bilinear")
    mean = image.new_tensor(_IMAGENET_MEAN)[:, None, None]
    deviation = image.new_tensor(_IMAGENET_DEVIATION)[:, None, None]
    states = dinov2((resized - mean) / deviation, output_hidden_states=True).hidden_states
    tokens = [dinov2.layernorm(states[layer])[:, 1:] for layer in layers]  # 0 is the class token
    return [of_layer.unflatten(1, grid).permute(0, 3, 1, 2) for of_layer in tokens]


class PretrainedFeatures(nn.Module):
    """Projects DINOv2's patch features onto each of the encoder's coarse maps."""

    def __init__(self, dinov2: Any, widths: Sequence[int]) -> None:
        super().__init__()
        self.dinov2 = dinov2.requires_grad_(False)
        channels = 2 * dinov2.config.hidden_size  # of two layers' features
        self.project = nn.ModuleList(nn.Conv2d(channels, width, kernel_size=1) for width in widths[1:])
        for weight in self.project.parameters():  # so that they begin by leaving a pretrained encoder's maps alone
            nn.init.zeros_(weight)

    def train(self, mode: bool = True) -> Self:
        """The frozen DINOv2 stays as it predicts, and nothing else here has a mode."""
        self.training = mode
        return self

    def stored_config(self) -> dict[str, Any]:
        """What rebuilds the architecture without the hub. The name is left out, since it may be a private path."""
        return {key: value for key, value in self.dinov2.config.to_dict().items() if key != "_name_or_path"}

    def forward(self, image: Tensor, maps: list[Tensor]) -> list[Tensor]:
        """The encoder's `maps` of a B x 3 x H x W image in 0 to 1, with the features added to all but the finest."""
        features = self._features(image)
        finest, *coarser = maps
        enriched = [finest]
        for own, project in zip(coarser, self.project, strict=True):
            enriched.append(own + functional.interpolate(project(features), own.shape[2:], mode="bilinear"))
        return enriched

    @torch.no_grad()
    def _features(self, image: Tensor) -> Tensor:
        """The patch tokens of a middle layer and of the last one, as one B x C x rows x columns map."""
        height, width = int(image.shape[2]), int(image.shape[3])
        rows = round((_TOKENS * height / width) ** 0.5)
        columns = round(_TOKENS / rows)
        depth = self.dinov2.config.num_hidden_layers + 1
        return torch.cat(patch_features(self.dinov2, image, (rows, columns), layers=[2 * depth // 3, -1]), dim=1)
