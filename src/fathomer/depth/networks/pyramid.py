"""A light decoder that enlarges by interpolation, so that its output has no blocks."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional

from fathomer.depth.config import NetworkSettings
from fathomer.depth.networks.decoder import cropped_like, prediction_head
from fathomer.nn.blocks import conv_unit


class PyramidStage(nn.Module):
    """Adds the coarser stage's map, doubled, to the encoder's, and convolves the sum."""

    def __init__(self, coarser: int, encoded: int, outputs: int, settings: NetworkSettings) -> None:
        super().__init__()
        self.coarser = nn.Conv2d(coarser, outputs, kernel_size=1, bias=False)
        self.encoded = nn.Conv2d(encoded, outputs, kernel_size=1, bias=False)
        self.fuse = conv_unit(outputs, outputs, activation=settings.activation)

    def forward(self, coarser: Tensor, encoded: Tensor) -> Tensor:
        doubled = functional.interpolate(self.coarser(coarser), scale_factor=2.0, mode="bilinear")
        return self.fuse(cropped_like(doubled, encoded) + self.encoded(encoded))


class PyramidDecoder(nn.Module):
    """Turns the encoder's maps into one raw prediction of `head_channels`."""

    def __init__(self, settings: NetworkSettings, encoder_widths: Sequence[int], head_channels: int) -> None:
        super().__init__()
        coarser, *finer = reversed(encoder_widths)
        self.stages = nn.ModuleList()
        for encoded, outputs in zip(finer, settings.decoder_widths, strict=False):
            self.stages.append(PyramidStage(coarser, encoded, outputs, settings))
            coarser = outputs
        self.head = prediction_head(coarser, head_channels)

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        """`maps` are the image and the encoder's maps, finest first."""
        x, *finer = reversed(maps)
        for stage, encoded in zip(self.stages, finer, strict=False):
            x = stage(x, encoded)
        return [self.head(x)]
