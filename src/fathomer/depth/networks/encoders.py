"""The encoders: the paper's wired one, and its rivals'."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from fathomer.depth.config import NetworkSettings
from fathomer.nn.blocks import StagedEncoder, conv_unit, wired_stage
from fathomer.runtime.model_folder import Wiring


def plain_conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    """Convolution and ELU, without normalisation, as the Monodepth networks have."""
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2), nn.ELU(inplace=True))


class Stem(nn.Module):
    """One convolution of stride 4 on log intensity, in which the light's fall-off with distance is a sum."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(0.1 * torch.randn(outputs, 3, 4, 4))
        self.finish = nn.Sequential(nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))

    def forward(self, image: Tensor) -> Tensor:
        # Texture is faint beside shading. Without this balance, each update to a filter's sum drowns it.
        mean = self.weight.mean((2, 3), keepdim=True)
        weight = self.weight - 0.8 * mean
        return self.finish(functional.conv2d(torch.add(image.new_tensor(0.1), image, alpha=2).log_(), weight, stride=4))


class Residual(nn.Module):
    """ResNet's basic block."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(conv_unit(inputs, outputs, 3, stride), conv_unit(outputs, outputs)[:2])
        self.shortcut = conv_unit(inputs, outputs, 1, stride)[:2] if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return (self.body(x) + self.shortcut(x)).relu()


def build_encoder(settings: NetworkSettings, wirings: Iterator[Wiring]) -> StagedEncoder:
    """An encoder for RGB images."""
    stages: list[nn.Module]
    if settings.encoder == "resnet18":
        stages = [
            conv_unit(3, 64, 7, 2),
            nn.Sequential(nn.MaxPool2d(3, 2, 1), Residual(64, 64, 1), Residual(64, 64, 1)),
        ]
        stages += [nn.Sequential(Residual(w // 2, w, 2), Residual(w, w, 1)) for w in (128, 256, 512)]
        return StagedEncoder(stages, (64, 64, 128, 256, 512))
    stem = settings.stem_width
    stages = [Stem(stem)] if stem else []
    shapes = zip((stem or 3, *settings.widths), settings.widths, settings.kernels, strict=False)
    for stage, (before, width, kernel) in enumerate(shapes):
        if settings.encoder == "vgg":
            stages.append(nn.Sequential(plain_conv(before, width, kernel), plain_conv(width, width, kernel, 2)))
        else:
            heads = settings.heads if stage >= settings.attention_from else 0
            stages.append(wired_stage(next(wirings), before, width, kernel, heads, settings.activation))
    return StagedEncoder(stages, (stem, *settings.widths) if stem else settings.widths)
