"""The options of depth's `train`, `prune` and `tune`."""

from pathlib import Path

from fathomer.core.options import option
from fathomer.depth.data.options import FootageOptions
from fathomer.training.options import SearchOptions, TrainOptions


class TrainingFootageOptions(FootageOptions):
    """How to read footage, and where to keep what is prepared from it."""

    cache: Path | None = option(help="Keep the prepared frames here, for later runs.")


class PruneOptions(TrainOptions, TrainingFootageOptions):
    """Keyword arguments of `prune`."""


class DepthTrainOptions(PruneOptions):
    """Keyword arguments of `train`."""

    encoder: str | None = option(help="The accurate preset's DINOv2: a folder or a hub name.")


class DepthTuneOptions(SearchOptions, TrainingFootageOptions):
    """Keyword arguments of `tune`."""
