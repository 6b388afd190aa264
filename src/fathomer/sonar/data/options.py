"""The options of everything that reads pairs of patches."""

from fathomer.core.options import Options, option
from fathomer.sonar.recordings.options import RecordingOptions


class ArrayKeys(Options):
    """The names of the arrays in someone else's HDF5 file, where their shapes do not tell."""

    pairs_key: str | None = option(help="The pairs array in someone else's HDF5 file.")
    labels_key: str | None = option(help="The labels array in someone else's HDF5 file.")


class TrainingDataOptions(RecordingOptions, ArrayKeys):
    """How to read whatever a matcher can learn from."""
