"""Training a sonar matcher."""

from collections.abc import Sequence
from typing import Any

from fathomer.core.arrays import PathLike, as_paths
from fathomer.runtime.model_folder import ModelFolder
from fathomer.sonar.bundle import model_path
from fathomer.sonar.config import PIPELINE
from fathomer.sonar.data.sources import training_pairs
from fathomer.sonar.details import SonarDetails
from fathomer.sonar.training.options import SonarTrainOptions


def train(data: PathLike | Sequence[PathLike], out: PathLike, **options: Any) -> ModelFolder:
    """Learn a matcher from pairs files, labelled frames, crops, pair lists or unlabelled recordings.

    `start_from="bundled"` fine-tunes the matcher that ships with Fathomer.
    """
    chosen = SonarTrainOptions.of(options)
    if chosen.start_from is not None:
        chosen = chosen.updated(start_from=model_path(chosen.start_from))
    with PIPELINE.start(out, chosen) as run:
        training, validation = training_pairs(as_paths(data), chosen)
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
