"""Training a sonar matcher."""

from collections.abc import Sequence
from typing import Unpack

from fathomer.core.arrays import PathLike, as_paths
from fathomer.core.settings import picked
from fathomer.runtime.model_folder import ModelFolder
from fathomer.sonar.bundle import model_path
from fathomer.sonar.config import PIPELINE
from fathomer.sonar.data.sources import ArrayKeys, training_pairs
from fathomer.sonar.details import SonarDetails
from fathomer.sonar.recordings.geometry import RecordingOptions
from fathomer.training.config import TrainOptions


class SonarTrainOptions(TrainOptions, RecordingOptions, ArrayKeys, total=False):
    """Keyword arguments of `train`."""


def train(data: PathLike | Sequence[PathLike], out: PathLike, **options: Unpack[SonarTrainOptions]) -> ModelFolder:
    """Learn a matcher from pairs files, labelled frames, crops, pair lists or unlabelled recordings.

    `start_from="bundled"` fine-tunes the matcher that ships with Fathomer.
    """
    training_options, reading, keys = picked(options, TrainOptions, RecordingOptions, ArrayKeys)
    if training_options.get("start_from") is not None:
        training_options["start_from"] = model_path(training_options["start_from"])
    with PIPELINE.start(out, training_options) as run:
        training, validation = training_pairs(as_paths(data), keys, reading)
        import torch

        from fathomer.sonar.networks.build import build_network, load_network
        from fathomer.sonar.training.group_job import GroupJob
        from fathomer.sonar.training.pair_job import PairJob

        torch.manual_seed(run.config.training.seed)
        settings, parent = run.config.network, run.parent
        network = build_network(settings) if parent is None else load_network(parent, settings)
        job_type = GroupJob if settings.comparison == "descriptors" else PairJob
        inherited = SonarDetails.parse(parent.manifest.details, parent.path) if parent else None
        job = job_type(network, run.config, training, validation, inherited)
        if isinstance(job, GroupJob) and settings.teacher is not None and parent is None:
            job.take_lessons(settings.teacher)  # fine-tuning needs no teacher, and so no download
        return run.fit(job)
