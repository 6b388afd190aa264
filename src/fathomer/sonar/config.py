"""The sonar pipeline's settings and presets."""

from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from fathomer.core.settings import Settings, merged
from fathomer.nn.pretrained import PretrainedName
from fathomer.nn.wiring import WiringSettings
from fathomer.sonar.details import DESCRIPTOR_GRAPH, MAP_GRAPH, PAIR_GRAPH, PLACE_GRAPH
from fathomer.sonar.kinds import KINDS
from fathomer.training.config import RunConfig
from fathomer.training.run import Pipeline

if TYPE_CHECKING:
    Comparison = str
else:
    Comparison = Literal[*KINDS]


class NetworkSettings(Settings):
    """A trunk and a way of comparing, which combine freely. "descriptors", ours, has its own trunk."""

    comparison: Comparison = "two-channel"
    trunk: Literal["densenet", "vgg", "cnn", "wired"] = "densenet"
    filters: int = Field(default=32, gt=0, le=512)  # of the first layer
    # DenseNet's layers in each block
    blocks: tuple[PositiveInt, ...] = Field(default=(2, 2, 2), min_length=1, max_length=4)
    growth: PositiveInt = 18  # channels that each of those layers adds
    compression: float = Field(default=0.5, gt=0, le=1)  # the share of channels that a transition keeps
    trunk_dropout: float = Field(default=0.0, ge=0, lt=1)  # inside DenseNet
    wiring: WiringSettings = WiringSettings(nodes=4, neighbours=2)
    pooling: Literal["average", "flatten"] = "average"
    dense: int = Field(default=0, ge=0)  # width of the hidden layer or the embedding; 0 for none
    dropout: float = Field(default=0.0, ge=0, lt=1)  # in the head
    margin: float = Field(default=1.0, gt=0)  # of the contrastive loss
    # A ResNet's folder or hub name. New descriptors get a part that is distilled from its features.
    teacher: PretrainedName | None = None
    rings: bool = False  # descriptors end in features pooled over rings, in place of their summary

    @model_validator(mode="after")
    def _has_embedding(self) -> Self:
        if self.comparison in ("siamese", "contrastive") and not self.dense:
            raise ValueError(f"a {self.comparison} comparison needs a dense width above 0")
        return self


class AugmentationSettings(Settings):
    """How two views of one thing may differ. The paper's networks use the first five."""

    flip: bool = True
    shift: float = Field(default=0.025, ge=0)  # share of the patch
    turn_rad: float = Field(default=0.3, ge=0)
    zoom: float = Field(default=0.1, ge=0)  # natural log of the largest factor, as are the next two
    gain: float = Field(default=0.25, ge=0)
    gamma: float = Field(default=0.25, ge=0)
    speckle: float = Field(default=0.12, ge=0)  # largest standard deviation, as a share of a pixel's value
    clutter: float = Field(default=1.0, ge=0)  # strength of another patch's texture, added


class GroupSettings(Settings):
    """What a batch of "descriptors" is made of: groups of views that all match each other."""

    views: int = Field(default=4, ge=2)  # in each group
    synthetic_share: float = Field(default=0.44, ge=0, le=1)  # of made-up objects on real seabed
    place_share: float = Field(default=0.28, gt=0, le=1)  # of one piece of seabed under known warps
    rescale: float = Field(default=0.45, ge=0)  # a real class at another size counts as a new class
    temperature: float = Field(default=0.15, gt=0)  # of the contrastive loss
    lessons: int = Field(default=24_000, ge=256, le=200_000)  # distillation targets: views that a teacher describes
    teacher_weight: float = Field(default=40.0, gt=0)  # of the distillation loss


class SonarConfig(RunConfig):
    """Everything that defines a sonar run."""

    network: NetworkSettings = NetworkSettings()
    augmentation: AugmentationSettings | None = AugmentationSettings()
    groups: GroupSettings = GroupSettings()
    shared_patches: int | None = Field(default=None, ge=4)  # a siamese batch's pairs are drawn among this many

    @model_validator(mode="after")
    def _has_views(self) -> Self:
        if self.network.comparison == "descriptors" and self.augmentation is None:
            raise ValueError("descriptors are learned from augmented views, so augmentation cannot be off")
        return self


# Where the paper is silent, for all of its networks.
_PAPER: dict[str, Any] = {
    "augmentation": {"zoom": 0.5, "turn_rad": 0.5},
    "training": {"epochs": 6, "schedule": "constant", "average": 0.99},
}
# For the siamese networks, whose batches draw their pairs among a few patches.
_SHARING = {"shared_patches": 48, "augmentation": {"turn_rad": 1.5}, "training": {"epochs": 4}}
# The 2017 baselines.
_CNN = merged(
    _PAPER,
    {
        "network": {"trunk": "cnn", "filters": 16, "pooling": "flatten", "dropout": 0.5},
        "training": {"epochs": 2, "batch_size": 128, "optimizer": "adam", "learning_rate": 1e-3},
    },
)

PRESETS: dict[str, dict[str, Any]] = {
    "fast": {
        "network": {"comparison": "descriptors", "filters": 16, "rings": True},
        "training": {"minutes": 10, "batch_size": 32, "learning_rate": 4e-3, "weight_decay": 0.05, "average": 0.99},
    },
    "densenet-two-channel": merged(
        _PAPER,
        {
            "network": {"trunk_dropout": 0.2},
            "training": {"batch_size": 128, "optimizer": "adadelta", "learning_rate": 0.03},
        },
    ),
    "densenet-siamese": merged(
        _PAPER,
        _SHARING,
        {
            "network": {
                "comparison": "siamese",
                "filters": 16,
                "blocks": (2, 2),
                "growth": 30,
                "compression": 0.7,
                "trunk_dropout": 0.4,
                "pooling": "flatten",
                "dense": 512,
                "dropout": 0.7,
            },
            "shared_patches": 32,
            "training": {"batch_size": 64, "optimizer": "adadelta", "learning_rate": 0.07},
        },
    ),
    "vgg-siamese": merged(
        _PAPER,
        _SHARING,
        {
            "network": {
                "comparison": "contrastive",
                "trunk": "vgg",
                "filters": 16,
                "pooling": "flatten",
                "dense": 2048,
                "dropout": 0.6,
            },
            "training": {"batch_size": 256, "optimizer": "nadam", "learning_rate": 2e-4},
        },
    ),
    "cnn-two-channel": merged(_CNN, {"network": {"dense": 384}}),
    "cnn-siamese": merged(_CNN, _SHARING, {"network": {"comparison": "siamese", "dense": 192}}),
}
PIPELINE = Pipeline("sonar", SonarConfig, PRESETS, graphs=(PAIR_GRAPH, DESCRIPTOR_GRAPH, MAP_GRAPH, PLACE_GRAPH))
