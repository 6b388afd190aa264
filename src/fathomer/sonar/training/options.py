"""The options of sonar's `train` and `tune`."""

from fathomer.core.options import option
from fathomer.sonar.data.options import TrainingDataOptions
from fathomer.training.options import SearchOptions, TrainOptions


class SonarTrainOptions(TrainOptions, TrainingDataOptions):
    """Keyword arguments of `train`."""

    refit: bool = option(False, help="Go on from the model of --from with the validation part as training data too.")


class SonarTuneOptions(SearchOptions, TrainingDataOptions):
    """Keyword arguments of `tune`."""
