"""A training run that starts from a model and has only recordings without labels."""

from collections.abc import Sequence
from dataclasses import replace

from fathomer.runtime.model_folder import ModelFolder
from fathomer.sonar.config import SonarConfig
from fathomer.sonar.data.unlabelled import warped_pairs
from fathomer.sonar.details import SonarDetails
from fathomer.sonar.recordings.recording import Recording
from fathomer.sonar.training.adapting.landmarks import landmark_pairs
from fathomer.training.config import LENGTHS
from fathomer.training.run import Run


def adapt(run: Run[SonarConfig], recordings: Sequence[Recording]) -> ModelFolder:
    """The model in the run's folder is the adapted one if that is clearly better, and else the starting one."""
    from fathomer.sonar.networks.build import load_network  # PyTorch takes seconds to load
    from fathomer.sonar.networks.descriptors import DescriptorNetwork
    from fathomer.sonar.training.adapting.job import AdaptingJob

    parent, parts = run.parent, landmark_pairs(recordings)
    assert parent is not None
    if parts is None:
        # The start will be kept whatever is learned, so one step on stand-in pairs serves to write its folder.
        one_step = run.config.training.model_copy(update=dict.fromkeys(LENGTHS) | {"steps": 1})
        run = replace(run, config=run.config.model_copy(update={"training": one_step}))
        stand_ins = warped_pairs(recordings[0], seed=0)
        parts = stand_ins["train"], stand_ins["validation"]
    details = SonarDetails.parse(parent.manifest.details, parent.path)
    with run.seeded():
        network = load_network(parent, run.config.network)
        assert isinstance(network, DescriptorNetwork)
        job = AdaptingJob(network, run.config, *parts, details)
    return run.fit(job)
