"""The settings and options that every training run has."""

from typing import Literal, Self

from pydantic import Field, model_validator

from fathomer.core.settings import Settings

LENGTHS = ("minutes", "epochs", "steps")


class TrainSettings(Settings):
    """How a network is optimised, and for how long."""

    minutes: float | None = Field(default=None, gt=0)
    epochs: float | None = Field(default=None, gt=0)
    steps: int | None = Field(default=None, gt=0)
    batch_size: int = Field(default=8, gt=0, le=65536)  # for each process
    optimizer: Literal["adam", "adamw", "adadelta", "nadam"] = "adamw"
    learning_rate: float = Field(default=1e-3, gt=0)
    weight_decay: float = Field(default=0.0, ge=0)
    schedule: Literal["constant", "cosine"] = "cosine"
    clip_norm: float | None = Field(default=None, gt=0)
    average: float = Field(default=0.0, ge=0, lt=1)  # decay of the weights' moving average; 0 keeps none
    freeze_statistics: float = Field(default=1.0, ge=0, le=1)  # share of the run after which BatchNorm's are fixed
    validations: int = Field(default=8, gt=0)  # spread evenly over the run
    tolerance: float = Field(default=0.0, ge=0)  # later weights are kept while this close to the lowest loss
    precision: Literal["auto", "float32"] = "auto"
    compile: bool = False  # torch.compile, which takes a minute or more before the first step
    seed: int = Field(default=0, ge=0, lt=2**32)

    @model_validator(mode="after")
    def _one_length(self) -> Self:
        if sum(getattr(self, name) is not None for name in LENGTHS) != 1:
            raise ValueError("give one of minutes, epochs and steps")
        return self


class RunConfig(Settings):
    """What the configurations of both jobs share."""

    preset: str
    training: TrainSettings
