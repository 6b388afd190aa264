"""The options of sonar's `train` and `tune`."""

from fathomer.sonar.data.options import TrainingDataOptions
from fathomer.training.options import SearchOptions, TrainOptions


class SonarTrainOptions(TrainOptions, TrainingDataOptions):
    """Keyword arguments of `train`."""


class SonarTuneOptions(SearchOptions, TrainingDataOptions):
    """Keyword arguments of `tune`."""
