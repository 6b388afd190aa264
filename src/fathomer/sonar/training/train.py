"""Training a sonar matcher."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from fathomer.core.arrays import PathLike, as_paths
from fathomer.core.errors import InputError
from fathomer.runtime.bundled import model_path
from fathomer.runtime.model_folder import ModelFolder
from fathomer.sonar.config import PIPELINE, SonarConfig
from fathomer.sonar.data.pairs import PairSet
from fathomer.sonar.data.sources import training_pairs, unlabelled_recordings
from fathomer.sonar.details import SonarDetails
from fathomer.sonar.kinds import KINDS
from fathomer.sonar.training.adapting.adapt import adapt
from fathomer.sonar.training.options import SonarTrainOptions

if TYPE_CHECKING:
    from fathomer.sonar.training.job import SonarJob

_LAST_WEIGHTS = {"training": {"validations": 1}}  # pairs that are trained on cannot choose among weights


def train(data: PathLike | Sequence[PathLike], out: PathLike, **options: Any) -> ModelFolder:
    """Learn a matcher from pairs files, labelled frames, crops, pair lists or unlabelled recordings.

    `options` are `SonarTrainOptions`. `start_from="bundled"` fine-tunes the matcher that ships with Fathomer.
    """
    chosen = SonarTrainOptions.of(options)
    if chosen.refit and chosen.start_from is None:
        cause = "it leaves no pairs to calibrate on, so it needs a model that was calibrated"
        raise InputError(chosen.spelling("refit"), cause, "Train without it first, and name that model with --from")
    if chosen.start_from is not None:
        chosen = chosen.updated(start_from=model_path(chosen.start_from))
    last = _LAST_WEIGHTS if chosen.refit else None
    with PIPELINE.start(out, chosen, inputs=as_paths(data), last=last) as run:
        adapts = run.parent is not None and run.config.network.comparison == "descriptors"
        if adapts and (recordings := unlabelled_recordings(as_paths(data), chosen)):
            chosen.refuse(["refit"], because="adapting needs its held-out frames to check the result")
            return adapt(run, recordings)
        training, validation = training_pairs(as_paths(data), chosen, chosen.refit)
        with run.seeded():
            job = _make_job(run.config, run.parent, training, validation, chosen.refit)
        return run.fit(job)


def _make_job(
    config: SonarConfig, parent: ModelFolder | None, training: PairSet, validation: PairSet, is_refit: bool
) -> "SonarJob":
    # PyTorch takes seconds to load, so it waits until the options and the data have been checked.
    from fathomer.sonar.networks.build import build_network, load_network

    if parent is None:
        network, inherited = build_network(config.network), None
    else:
        network = load_network(parent, config.network)
        inherited = SonarDetails.parse(parent.manifest.details, parent.path)
    job = KINDS[config.network.comparison].load("job")(network, config, training, validation, inherited, is_refit)
    job.prepare()
    return job
