"""The depth pipeline's settings and presets."""

from collections.abc import Mapping
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, PositiveInt, SerializationInfo, field_serializer, model_validator

from fathomer.core.arrays import Size
from fathomer.core.settings import Settings, merged
from fathomer.depth.data.options import ConfiguredSource
from fathomer.depth.details import GRAPH
from fathomer.nn.pretrained import PretrainedName
from fathomer.nn.wiring import WiringSettings
from fathomer.training.config import RunConfig
from fathomer.training.run import Pipeline

Recipe = Literal["paper", "guided"]

DISCRIMINATOR_SCALES = 4
_RESNET_STAGES = 5
_SIDE_MULTIPLE, _SHORTEST_SIDE, _LONGEST_SIDE = 16, 32, 4096  # of the network's input

# Each recipe trains one kind of output, whose name is what settings and models store.
_RECIPES: dict[str, Recipe] = {"both-eyes": "paper", "uncertainty": "guided"}
_SETTINGS_OF_ONE_RECIPE = {
    "paper": ("loss.reconstruction", "loss.smoothness", "loss.consistency", "loss.adversarial", "loss.feature"),
    "guided": ("loss.hints", "loss.distance", "loss.slopes", "augmentation.warp", "augmentation.full_variation"),
}


class NetworkSettings(Settings):
    """The architecture. The defaults are the paper's."""

    encoder: Literal["wired", "resnet18", "vgg"] = "wired"
    widths: tuple[PositiveInt, ...] = (32, 64, 128, 256, 512)
    kernels: tuple[PositiveInt, ...] = (7, 5, 3, 3, 3)
    resnet_width: PositiveInt = 64  # of ResNet-18's first stage, which takes no `widths`
    local_contrast: bool = False  # raise the input's faint texture, which a short run otherwise never finds
    wiring: WiringSettings = WiringSettings()
    heads: int = Field(default=8, ge=0)  # of attention; 0 leaves it out
    attention_from: int = 0  # the first wired stage that has attention
    activation: Literal["elu", "relu"] = "elu"
    stem_width: int = Field(default=0, ge=0)  # a first convolution of stride 4, ahead of the wired stages
    texture_share: float = Field(default=0.0, ge=0, lt=1)  # of the stem's channels, which see only fine texture
    pretrained: PretrainedName | None = None  # a DINOv2 folder or hub name, whose features join the encoder's
    decoder: Literal["shuffle", "wired", "interpolate", "pyramid"] = "shuffle"
    decoder_widths: tuple[PositiveInt, ...] = (256, 256, 128, 64, 32)  # coarsest first
    upsampled_widths: tuple[PositiveInt, ...] = (128, 64, 32, 16, 8)
    upsample_kernel: int = 3
    skip_widths: tuple[PositiveInt, ...] | None = (512, 256, 128, 64, 32)  # None for plain skips
    scales: int = Field(default=4, ge=1)  # how many of the last stages predict
    feed_disparity: bool = True  # each prediction is an input of the next stage
    output: Literal["both-eyes", "uncertainty"] = "both-eyes"  # of the paper's recipe, or of the guided one

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        stages = len(self.decoder_widths)
        if len(self.widths) != len(self.kernels) or any(kernel % 2 == 0 for kernel in self.kernels):
            raise ValueError("give one odd kernel for each width")
        lengths = {len(self.upsampled_widths), len(self.skip_widths or self.decoder_widths)}
        if self.decoder != "pyramid" and lengths != {stages}:  # a pyramid has neither
            raise ValueError("decoder_widths, upsampled_widths and skip_widths must be equally long")
        encoder_stages = _RESNET_STAGES if self.encoder == "resnet18" else len(self.widths)
        if not self.scales <= stages <= encoder_stages:
            raise ValueError("the decoder needs at least as many stages as scales, and no more than the encoder")
        if self.decoder == "pyramid" and (self.scales > 1 or self.feed_disparity):
            raise ValueError("a pyramid decoder predicts at one scale, and feeds no disparity back")
        if self.encoder == "wired" and self.heads and any(width % self.heads for width in self.widths):
            raise ValueError("heads must divide every width")
        if self.local_contrast and self.stem_width:
            raise ValueError("a stem prepares its own input, so it takes no local_contrast")
        return self


class LossSettings(Settings):
    """The weight of each term. The defaults are the paper's equation 1."""

    reconstruction: float = Field(default=0.85, ge=0)  # the paper's recipe only, as are the next seven
    smoothness: float = Field(default=1.0, ge=0)
    consistency: float = Field(default=1.0, ge=0)
    adversarial: float = Field(default=0.0, ge=0)
    feature: float = Field(default=0.0, ge=0)
    feature_from_epoch: float = 10  # the discriminator's head start
    feature_from_share: float = 0.05  # under a time budget: 10 of the paper's 200 epochs
    discriminator_widths: tuple[PositiveInt, ...] = Field(default=(32, 64, 128, 256, 256), min_length=5, max_length=5)
    hints: float = Field(default=0.0, ge=0)  # the error in a frame's shape; the guided recipe only, as are the next two
    distance: float = Field(default=0.0, ge=0)  # the error in its overall distance
    slopes: float = Field(default=0.0, ge=0)  # the error in the steps between nearby pixels


class AugmentationSettings(Settings):
    """Random changes to what the network sees. The defaults are the paper's."""

    flip: float = Field(default=0.5, ge=0, le=1)  # probability of mirroring both eyes and exchanging them
    colour: float = Field(default=0.5, ge=0, le=1)  # probability
    gamma: float = Field(default=0.2, ge=0, lt=1)  # 1 plus or minus this, as is the next
    channel_gain: float = Field(default=0.2, ge=0, lt=1)
    brightness: tuple[float, float] = (0.5, 2.0)  # the lowest and the highest gain
    warp: float = Field(default=0.0, ge=0, le=1)  # probability of the next three; the guided recipe only
    shift: float = Field(default=0.1, ge=0)  # share of the image
    turn_rad: float = Field(default=0.2, ge=0)
    zoom: float = Field(default=0.2, ge=0)  # natural log of the largest factor; the target is as much nearer
    full_variation: float = Field(default=0.0, ge=0)  # footage whose disparity varies less gets less of all this

    def for_variation(self, variation: float) -> "AugmentationSettings":
        """A still camera's footage is fitted best as it is; varied footage needs help to generalise."""
        if variation >= self.full_variation:
            return self
        strength = variation / self.full_variation
        weaker = {name: getattr(self, name) * strength for name in ("colour", "shift", "turn_rad", "zoom")}
        weaker["flip"] = self.flip if strength > 0.5 else 0.0  # a mirror image cannot be made milder
        return self.model_copy(update=weaker)


class DepthConfig(RunConfig):
    """Everything that defines a depth run."""

    size: Size | None = (512, 256)  # of the network's input; None follows the footage's shape
    pixels: int = Field(default=256 * 512, ge=32 * 32, le=4096 * 4096)  # when `size` is None
    network: NetworkSettings = NetworkSettings()
    start: Literal["bundled", "random"] = "random"  # the first weights, unless a model is fine-tuned
    loss: LossSettings = LossSettings()
    augmentation: AugmentationSettings = AugmentationSettings()
    validation_share: float = Field(default=0.1, gt=0, lt=1)
    sources: tuple[ConfiguredSource, ...] = ()  # footage from several rigs: `data`, and how to read it

    @classmethod
    def upgraded(cls, stored: Mapping[str, Any]) -> Mapping[str, Any]:
        """Release 0.1 stored two settings of a view synthesis that the guided recipe no longer has."""
        if "masks" not in stored.get("loss", {}):
            return stored
        if stored["network"]["output"] == "uncertainty":
            return {**stored, "loss": _FAST["loss"]}
        return {
            **stored,
            "loss": {key: value for key, value in stored["loss"].items() if key in LossSettings.model_fields},
        }

    @property
    def recipe(self) -> Recipe:
        """Which job trains the network."""
        return _RECIPES[self.network.output]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.size and any(
            side % _SIDE_MULTIPLE or not _SHORTEST_SIDE <= side <= _LONGEST_SIDE for side in self.size
        ):
            raise ValueError(f"size must be multiples of {_SIDE_MULTIPLE}, from {_SHORTEST_SIDE} to {_LONGEST_SIDE}")
        for output, recipe in _RECIPES.items():
            turned_on = [name for name in _SETTINGS_OF_ONE_RECIPE[recipe] if attrgetter(name)(self)]
            if turned_on and recipe != self.recipe:
                raise ValueError(f"only the {recipe} recipe (network.output: {output}) has {', '.join(turned_on)}")
        if self.recipe == "guided" and (self.network.scales > 1 or self.network.feed_disparity):
            raise ValueError("the guided recipe predicts at one scale, and feeds no disparity back")
        if self.start == "bundled" and self.recipe != "guided":
            raise ValueError("only the guided recipe (network.output: uncertainty) has bundled starting weights")
        if self.loss.feature and not self.loss.adversarial:
            raise ValueError("the feature loss needs the adversarial loss to train its discriminator")
        if self.loss.adversarial and self.network.scales != DISCRIMINATOR_SCALES:
            raise ValueError(f"the discriminator needs {DISCRIMINATOR_SCALES} scales")
        return self

    @field_serializer("sources")
    def _dump_sources(self, sources: tuple[ConfiguredSource, ...], info: SerializationInfo) -> list[dict[str, Any]]:
        """No file gets the sources, since the name of some footage often holds a patient's."""
        return [] if info.mode_is_json() else [source.given() for source in sources]

    def inputs(self) -> list[Path]:
        paths = [path for source in self.sources for path in (Path(source.data), *_calibration_files(source))]
        if self.network.pretrained is not None and Path(self.network.pretrained).exists():
            paths.append(Path(self.network.pretrained))
        return paths

    def with_paths_from(self, folder: Path) -> Self:
        sources = []
        for source in self.sources:
            calibration = [folder / file.expanduser() for file in _calibration_files(source)] or source.calibration
            sources.append(source.updated(data=folder / Path(source.data).expanduser(), calibration=calibration))
        return self.model_copy(update={"sources": tuple(sources)})

    def input_size(self, picture: tuple[float, float]) -> Size:
        """The network's input for pictures of this shape. Small pictures are not enlarged.

        >>> DepthConfig.parse(PRESETS["fast"] | {"preset": "fast"}, "the preset").input_size((1280, 1024))
        (320, 256)
        """
        if self.size is not None:
            return self.size
        zoom = min(1.0, (self.pixels / (picture[0] * picture[1])) ** 0.5)
        width, height = (max(_SHORTEST_SIDE, _SIDE_MULTIPLE * round(side * zoom / _SIDE_MULTIPLE)) for side in picture)
        return width, height


def _calibration_files(source: ConfiguredSource) -> list[Path]:
    """None where the calibration is an object, or is left to be found."""
    named = source.calibration if isinstance(source.calibration, list | tuple) else [source.calibration]
    return [Path(file) for file in named if isinstance(file, str | Path)]


_PAPER_SSIM: dict[str, Any] = {
    "training": {
        "epochs": 200,
        "batch_size": 8,
        "optimizer": "adam",
        "learning_rate": 1e-4,
        "schedule": "constant",
        "validations": 20,
    }
}
_PAPER = merged(_PAPER_SSIM, {"loss": {"adversarial": 1.0, "feature": 0.05}})
_MONODEPTH_NETWORK = {
    "encoder": "vgg",
    "widths": (32, 64, 128, 256, 512, 512, 512),
    "kernels": (7, 5, 3, 3, 3, 3, 3),
    "decoder": "interpolate",
    "decoder_widths": (512, 512, 256, 128, 64, 32, 16),
    "upsampled_widths": (512, 512, 256, 128, 64, 32, 16),
    "skip_widths": None,
}
_RESNET_UNET_NETWORK = {
    "encoder": "resnet18",
    "decoder": "interpolate",
    "decoder_widths": (256, 128, 64, 32, 16),
    "upsampled_widths": (256, 128, 64, 32, 16),
    "skip_widths": None,
    "feed_disparity": False,
}
_FAST: dict[str, Any] = {
    "size": None,
    "pixels": 320 * 256,
    "start": "bundled",
    "validation_share": 0.25,
    "network": {
        "stem_width": 32,
        "texture_share": 0.5,
        "widths": (32, 64, 96, 128),
        "kernels": (3, 3, 3, 3),
        "wiring": {"nodes": 4, "neighbours": 2},
        "heads": 2,
        "attention_from": 2,
        "activation": "relu",
        "decoder": "pyramid",
        "decoder_widths": (96, 64, 32, 16),
        "scales": 1,
        "feed_disparity": False,
        "output": "uncertainty",
    },
    "loss": {"reconstruction": 0, "smoothness": 0, "consistency": 0, "hints": 1.0, "distance": 1.0, "slopes": 1.0},
    "augmentation": {
        "colour": 0.8,
        "gamma": 0.05,
        "channel_gain": 0.04,
        "brightness": (0.9, 1.1),  # more would hide the light's fall-off, which tells distance
        "warp": 0.85,
        "full_variation": 0.08,
    },
    "training": {
        "minutes": 10,
        "batch_size": 4,
        "optimizer": "muon",
        "learning_rate": 6e-4,
        "weight_decay": 0.05,
        "clip_norm": 1.0,
        "average": 0.98,
        "freeze_statistics": 0.5,  # a small batch's own mean hides the absolute scale
        "statistics_batches": 16,
        "hold_out_until": 0.6,
    },
}

PRESETS: dict[str, dict[str, Any]] = {
    "fast": _FAST,
    "accurate": merged(_FAST, {"network": {"pretrained": "facebook/dinov2-small"}}),
    "paper": _PAPER,
    "paper-ssim": _PAPER_SSIM,
    "paper-no-skips": merged(_PAPER_SSIM, {"network": {"skip_widths": None}}),
    "fully-random": merged(_PAPER_SSIM, {"network": {"decoder": "wired"}}),
    "hybrid": merged(_PAPER_SSIM, {"network": {"encoder": "resnet18", "decoder": "wired"}}),
    "monodepth": merged(_PAPER_SSIM, {"network": _MONODEPTH_NETWORK}),
    "resnet18-unet": merged(_PAPER_SSIM, {"network": _RESNET_UNET_NETWORK}),
}
PIPELINE = Pipeline("depth", DepthConfig, PRESETS, graphs=[GRAPH])
