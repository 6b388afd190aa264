"""Features of a frozen DINOv2, added to the encoder's maps."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from fathomer.nn.pretrained import import_transformers, load_pretrained

_TOKENS = 192  # the cost grows with these, and the wired encoder supplies the fine detail
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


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
        self.project = nn.ModuleList(nn.Conv2d(2 * dinov2.config.hidden_size, width, 1) for width in widths[1:])

    def stored_config(self) -> dict[str, Any]:
        """What rebuilds the architecture without the hub."""
        return {key: value for key, value in self.dinov2.config.to_dict().items() if key != "_name_or_path"}

    def forward(self, image: Tensor, maps: list[Tensor]) -> list[Tensor]:
        """`image` is B x 3 x H x W, from 0 to 1."""
        height, width = int(image.shape[2]), int(image.shape[3])
        rows = round((_TOKENS * height / width) ** 0.5)
        columns, patch = round(_TOKENS / rows), self.dinov2.config.patch_size
        with torch.no_grad():
            image = functional.interpolate(image, (rows * patch, columns * patch), mode="bilinear")
            image = (image - image.new_tensor(_MEAN)[:, None, None]) / image.new_tensor(_DEVIATION)[:, None, None]
            layers = self.dinov2.eval()(image, output_hidden_states=True).hidden_states
            tokens = torch.cat([self.dinov2.layernorm(layers[i])[:, 1:] for i in (2 * len(layers) // 3, -1)], 2)
        features = tokens.unflatten(1, (rows, columns)).permute(0, 3, 1, 2)
        added = (
            own + functional.interpolate(project(features), own.shape[2:], mode="bilinear")
            for own, project in zip(maps[1:], self.project, strict=True)
        )
        return [maps[0], *added]
