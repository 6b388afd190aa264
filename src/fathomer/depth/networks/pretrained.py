"""Features of a frozen DINOv2, added to the encoder's maps."""

from collections.abc import Sequence
from typing import Any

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
    return transformers.Dinov2Model(transformers.Dinov2Config.from_dict(stored_config))


class PretrainedFeatures(nn.Module):
    """Projects DINOv2's patch features onto each of the encoder's coarse maps."""

    def __init__(self, dinov2: Any, widths: Sequence[int]) -> None:
        super().__init__()
        self.dinov2 = dinov2.requires_grad_(False)
        channels = 2 * dinov2.config.hidden_size  # of two layers' features
        self.project = nn.ModuleList(nn.Conv2d(channels, width, kernel_size=1) for width in widths[1:])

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
        patch = self.dinov2.config.patch_size
        resized = functional.interpolate(image, (rows * patch, columns * patch), mode="bilinear")
        mean = image.new_tensor(_IMAGENET_MEAN)[:, None, None]
        deviation = image.new_tensor(_IMAGENET_DEVIATION)[:, None, None]
        layers = self.dinov2.eval()((resized - mean) / deviation, output_hidden_states=True).hidden_states
        chosen = layers[2 * len(layers) // 3], layers[-1]
        tokens = torch.cat([self.dinov2.layernorm(layer)[:, 1:] for layer in chosen], dim=2)  # 0 is the class token
        return tokens.unflatten(1, (rows, columns)).permute(0, 3, 1, 2)
