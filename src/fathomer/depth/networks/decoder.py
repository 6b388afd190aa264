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

_IMAGE_CHANNELS = 3
_HEAD_GAIN = 0.1  # on the initial weights, so that an untrained network predicts about the typical parallax


def cropped_like(x: Tensor, like: Tensor) -> Tensor:
    """Doubling a map whose size was rounded up when halving leaves a row or column too many."""
    height, width = int(like.shape[2]), int(like.shape[3])
    if (int(x.shape[2]), int(x.shape[3])) == (height, width):
        return x
    return x[:, :, :height, :width]


def _doubled(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2.0)


class LearnableSkip(nn.Module):
    """Merges the encoder's map with the previous skip, and weights the channels."""

    def __init__(self, previous: int, encoded: int, outputs: int, settings: NetworkSettings) -> None:
        super().__init__()
        # One 1x1 convolution of the two maps concatenated, with the coarse half done before upsampling.
        self.previous = nn.Conv2d(previous, outputs, kernel_size=1, bias=False)
        self.encoded, norm, activation = conv_unit(encoded, outputs, kernel=1, activation=settings.activation)
        self.finish = nn.Sequential(norm, activation, SqueezeExcite(outputs))

    def forward(self, previous: Tensor, encoded: Tensor) -> Tensor:
        upsampled = cropped_like(_doubled(self.previous(previous)), encoded)
        return self.finish(upsampled + self.encoded(encoded))


class Stage(nn.Module):
    """Doubles the resolution, and joins the result to the skip and to the previous stage's prediction."""

    def __init__(
        self,
        settings: NetworkSettings,
        index: int,
        widths: Sequence[int],
        wirings: Iterator[Wiring],
        head_channels: int,
    ) -> None:
        """`widths` are the encoder's, coarsest first, and then the image's."""
        super().__init__()
        inputs = settings.decoder_widths[index - 1] if index else widths[0]
        upsampled, outputs = settings.upsampled_widths[index], settings.decoder_widths[index]
        first_predicting = len(settings.decoder_widths) - settings.scales
        meets_the_image = index + 2 == len(widths)
        # The Monodepth networks have no skip from the image itself.
        self.uses_skip = not (meets_the_image and settings.decoder == "interpolate")
        self.takes_prediction = settings.feed_disparity and index > first_predicting

        self.skip = None
        skip_width = widths[index + 1]
        if settings.skip_widths is not None:
            previous_width = settings.skip_widths[index - 1] if index else widths[0]
            skip_width = settings.skip_widths[index]
            self.skip = LearnableSkip(previous_width, widths[index + 1], skip_width, settings)

        joined = upsampled
        if self.uses_skip:
            joined += skip_width
        if self.takes_prediction:
            joined += head_channels
        self.up = _upsampler(settings, inputs, upsampled)
        self.fuse = _fuser(settings, joined, outputs, wirings)
        self.head = prediction_head(outputs, head_channels) if index >= first_predicting else None


def _upsampler(settings: NetworkSettings, inputs: int, outputs: int) -> nn.Sequential:
    if settings.decoder != "interpolate":
        widen = conv_unit(inputs, 4 * outputs, kernel=settings.upsample_kernel, activation=settings.activation)
        return nn.Sequential(widen, nn.PixelShuffle(2))
    convolve, double = plain_conv(inputs, outputs), nn.Upsample(scale_factor=2.0)
    if settings.encoder == "vgg":  # Monodepth's order; the other is Monodepth2's
        return nn.Sequential(double, convolve)
    return nn.Sequential(convolve, double)


def _fuser(settings: NetworkSettings, inputs: int, outputs: int, wirings: Iterator[Wiring]) -> nn.Module:
    if settings.decoder == "interpolate":
        return plain_conv(inputs, outputs)
    if settings.decoder == "wired":
        return WiredBlock(next(wirings), inputs, outputs, kernel=3, stride=1, activation=settings.activation)
    return conv_unit(inputs, outputs, activation=settings.activation)


def prediction_head(inputs: int, outputs: int) -> nn.Conv2d:
    head = nn.Conv2d(inputs, outputs, kernel_size=3, padding=1)
    with torch.no_grad():
        head.weight *= _HEAD_GAIN
        nn.init.zeros_(head.get_parameter("bias"))
    return head


class Decoder(nn.Module):
    """Turns the encoder's maps into raw predictions of `head_channels` each."""

    def __init__(
        self, settings: NetworkSettings, encoder_widths: Sequence[int], wirings: Iterator[Wiring], head_channels: int
    ) -> None:
        super().__init__()
        widths = [*reversed(encoder_widths), _IMAGE_CHANNELS]
        self.stages = nn.ModuleList(
            Stage(settings, index, widths, wirings, head_channels) for index in range(len(settings.decoder_widths))
        )

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        """`maps` are the image and the encoder's maps, finest first. So are the predictions."""
        coarsest, *finer = reversed(maps)
        x = skip = coarsest
        predictions: list[Tensor] = []
        for stage, encoded in zip(self.stages, finer, strict=False):  # a short decoder stops before the finest maps
            assert isinstance(stage, Stage)
            skip = encoded if stage.skip is None else stage.skip(skip, encoded)
            upsampled = cropped_like(stage.up(x), encoded)
            joined = [upsampled]
            if stage.uses_skip:
                joined.append(skip)
            if stage.takes_prediction:
                joined.append(cropped_like(_doubled(predictions[-1].sigmoid()), encoded))
            x = stage.fuse(torch.cat([part.to(upsampled.dtype) for part in joined], dim=1))
            if stage.head is not None:
                predictions.append(stage.head(x))
        return predictions[::-1]
