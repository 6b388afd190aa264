"""The decoder: pixel shuffle, learnable skips and a prediction at each of the last scales."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from fathomer.depth.config import NetworkSettings
from fathomer.depth.networks.encoders import plain_conv
from fathomer.nn.attention import SqueezeExcite
from fathomer.nn.blocks import WiredBlock, conv_unit
from fathomer.runtime.model_folder import Wiring


def _fit(x: Tensor, like: Tensor) -> Tensor:
    """Doubling a map whose size was rounded up when halving leaves a row or column too many."""
    height, width = int(like.shape[2]), int(like.shape[3])
    return x if (int(x.shape[2]), int(x.shape[3])) == (height, width) else x[:, :, :height, :width]


def _doubled(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2.0)


class LearnableSkip(nn.Module):
    """Merges the encoder's map with the previous skip, and weights the channels."""

    def __init__(self, previous: int, encoded: int, outputs: int, settings: NetworkSettings) -> None:
        super().__init__()
        # One 1x1 convolution of the two maps concatenated, with the coarse half done before upsampling.
        self.previous = nn.Conv2d(previous, outputs, 1, bias=False)
        self.encoded, *rest = conv_unit(encoded, outputs, 1, 1, settings.activation)
        self.finish = nn.Sequential(*rest, SqueezeExcite(outputs))

    def forward(self, previous: Tensor, encoded: Tensor) -> Tensor:
        return self.finish(_fit(_doubled(self.previous(previous)), encoded) + self.encoded(encoded))


class Stage(nn.Module):
    """Doubles the resolution."""

    def __init__(self, settings: NetworkSettings, index: int, widths: Sequence[int], wirings: Iterator[Wiring]) -> None:
        """`widths` are the encoder's, coarsest first, and then the image's."""
        super().__init__()
        before = settings.decoder_widths[index - 1] if index else widths[0]
        upsampled, outputs, activation = (
            settings.upsampled_widths[index],
            settings.decoder_widths[index],
            settings.activation,
        )
        skipped, self.skip = widths[index + 1], None
        if settings.skip_widths is not None:
            previous = settings.skip_widths[index - 1] if index else widths[0]
            self.skip = LearnableSkip(previous, skipped, settings.skip_widths[index], settings)
            skipped = settings.skip_widths[index]
        # The Monodepth networks have no skip from the image itself.
        self.uses_skip = settings.decoder != "interpolate" or index + 2 < len(widths)
        first_prediction = len(settings.decoder_widths) - settings.scales
        self.takes_prediction = settings.feed_disparity and index > first_prediction
        joined = upsampled + skipped * self.uses_skip + 2 * self.takes_prediction
        self.fuse: nn.Module
        if settings.decoder == "interpolate":
            order = [plain_conv(before, upsampled), nn.Upsample(scale_factor=2.0)]
            self.up = nn.Sequential(*order[:: -1 if settings.encoder == "vgg" else 1])
            self.fuse = plain_conv(joined, outputs)
        else:
            self.up = nn.Sequential(
                conv_unit(before, 4 * upsampled, settings.upsample_kernel, 1, activation), nn.PixelShuffle(2)
            )
            wired = settings.decoder == "wired"
            self.fuse = (
                WiredBlock(next(wirings), joined, outputs, 3, 1, activation)
                if wired
                else conv_unit(joined, outputs, 3, 1, activation)
            )
        self.head = None
        if index >= first_prediction:
            # The uncertainty output is shuffled once more, from two channels at each of four positions.
            self.head = nn.Conv2d(outputs, 8 if settings.output == "uncertainty" else 2, 3, padding=1)
            with torch.no_grad():
                self.head.weight *= 0.1
                nn.init.zeros_(self.head.get_parameter("bias"))


class Decoder(nn.Module):
    """Turns the encoder's maps into raw predictions."""

    def __init__(self, settings: NetworkSettings, encoder_widths: Sequence[int], wirings: Iterator[Wiring]) -> None:
        super().__init__()
        widths = [*reversed(encoder_widths), 3]
        self.stages = nn.ModuleList(Stage(settings, i, widths, wirings) for i in range(len(settings.decoder_widths)))

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        """`maps` are the image and the encoder's maps, finest first. So are the predictions."""
        x = skip = maps[-1]
        predictions: list[Tensor] = []
        for stage, encoded in zip(self.stages, maps[-2::-1], strict=False):
            assert isinstance(stage, Stage)
            skip = encoded if stage.skip is None else stage.skip(skip, encoded)
            joined = [_fit(stage.up(x), encoded)] + [skip] * stage.uses_skip
            if stage.takes_prediction:
                joined.append(_fit(_doubled(predictions[-1].sigmoid()), encoded))
            x = stage.fuse(torch.cat([part.to(joined[0].dtype) for part in joined], 1))
            if stage.head is not None:
                predictions.append(stage.head(x))
        return predictions[::-1]
