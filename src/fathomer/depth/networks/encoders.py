"""The encoders: the paper's wired one, and its rivals'."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from fathomer.depth.config import NetworkSettings
from fathomer.nn.blocks import StagedEncoder, conv_unit, wired_stage
from fathomer.runtime.model_folder import Wiring

_STEM_STRIDE = 4
_BLACK_OFFSET = 0.1  # added before the logarithm, so that noise in the dark is not magnified
# Texture is faint beside shading. Unless most of a filter's mean is taken off, each update to that mean drowns it.
_MEAN_REMOVED = 0.8
_FAINT_CONTRAST = 0.02  # of tissue's texture, as a share of the brightness
_CONTRAST_RANGE = 2  # about that of the centred pixels to which it is added
_TEXTURE_GAIN = 40  # at which a few grey levels of contrast begin to saturate a texture filter


def plain_conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    """Convolution and ELU, without normalisation, as the Monodepth networks have."""
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2), nn.ELU(inplace=True))


def local_contrast(image: Tensor) -> Tensor:
    """B x 1 x H x W: how much brighter each pixel of an RGB image in 0 to 1 is than its 3 x 3 neighbourhood.

    It saturates, so that tissue's faint texture is as strong as an edge or a highlight.
    """
    grey = image.mean(dim=1, keepdim=True)
    mean = functional.avg_pool2d(grey, kernel_size=3, stride=1, padding=1, count_include_pad=False)
    return _CONTRAST_RANGE * ((grey - mean) / (mean + _BLACK_OFFSET / 2) / _FAINT_CONTRAST).tanh()


class Stem(nn.Module):
    """One convolution of stride 4 on log intensity, in which the light's fall-off with distance is a sum.

    A share of its filters are blind to brightness and saturate, so that faint texture counts as much as a
    highlight's edge does.
    """

    def __init__(self, outputs: int, texture_share: float) -> None:
        super().__init__()
        texture_width = int(texture_share * outputs)
        self.widths = [outputs - texture_width, texture_width]
        self.weight = nn.Parameter(0.1 * torch.randn(outputs, 3, _STEM_STRIDE, _STEM_STRIDE))
        self.finish = nn.Sequential(nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))

    def forward(self, image: Tensor) -> Tensor:
        # log(offset + 2 x image), with one pass less over the frame than that expression takes.
        log_intensity = torch.add(image.new_tensor(_BLACK_OFFSET), image, alpha=2).log_()
        shading, texture = self.weight.split(self.widths)
        shading = shading - _MEAN_REMOVED * shading.mean(dim=(2, 3), keepdim=True)
        features = functional.conv2d(log_intensity, shading, stride=_STEM_STRIDE)
        if self.widths[1]:
            texture = _TEXTURE_GAIN * (texture - texture.mean(dim=(2, 3), keepdim=True))
            features = torch.cat([features, functional.conv2d(log_intensity, texture, stride=_STEM_STRIDE).tanh()], 1)
        return self.finish(features)


class Residual(nn.Module):
    """ResNet's basic block."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.body = nn.Sequential(conv_unit(inputs, outputs, stride=stride), _conv_norm(outputs, outputs, kernel=3))
        self.shortcut = _conv_norm(inputs, outputs, kernel=1, stride=stride) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return (self.body(x) + self.shortcut(x)).relu()


def _conv_norm(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    convolution, norm, _activation = conv_unit(inputs, outputs, kernel, stride)
    return nn.Sequential(convolution, norm)


def _resnet18(first: int) -> StagedEncoder:
    stages = [
        conv_unit(3, first, kernel=7, stride=2),
        nn.Sequential(nn.MaxPool2d(kernel_size=3, stride=2, padding=1), Residual(first, first), Residual(first, first)),
    ]
    later = 2 * first, 4 * first, 8 * first
    for width in later:
        stages.append(nn.Sequential(Residual(width // 2, width, stride=2), Residual(width, width)))
    return StagedEncoder(stages, widths=(first, first, *later))


def build_encoder(settings: NetworkSettings, wirings: Iterator[Wiring]) -> StagedEncoder:
    """An encoder for RGB images."""
    if settings.encoder == "resnet18":
        return _resnet18(settings.resnet_width)
    stages: list[nn.Module] = []
    widths: list[int] = []
    if settings.stem_width:
        stages.append(Stem(settings.stem_width, settings.texture_share))
        widths.append(settings.stem_width)
    for index, (width, kernel) in enumerate(zip(settings.widths, settings.kernels, strict=True)):
        inputs = widths[-1] if widths else 3
        if settings.encoder == "vgg":
            stage = nn.Sequential(plain_conv(inputs, width, kernel), plain_conv(width, width, kernel, stride=2))
        else:
            heads = settings.heads if index >= settings.attention_from else 0
            stage = wired_stage(next(wirings), inputs, width, kernel, heads, settings.activation)
        stages.append(stage)
        widths.append(width)
    return StagedEncoder(stages, widths)
