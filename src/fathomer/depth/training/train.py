"""Training a depth model from stereo footage."""

import shutil
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from fathomer.core.arrays import PathLike, as_paths
from fathomer.core.errors import InputError
from fathomer.depth.config import PIPELINE, DepthConfig
from fathomer.depth.data.options import FootageOptions
from fathomer.depth.details import DepthDetails
from fathomer.depth.training.dataset import Dataset, Source, build_dataset
from fathomer.depth.training.options import DepthTrainOptions, TrainingFootageOptions
from fathomer.nn.pretrained import name_to_store
from fathomer.runtime.bundled import model_path
from fathomer.runtime.model_folder import ModelFolder
from fathomer.training.run import Run

if TYPE_CHECKING:
    from fathomer.depth.networks.network import DepthNetwork
    from fathomer.depth.training.job import DepthJob

OWN_CACHE = ".fathomer-cache"
_SIMILAR_PARALLAX = 2  # within this factor of its own footage's, a model that is fine-tuned keeps its output's range


def train(data: PathLike | Sequence[PathLike], out: PathLike, **options: Any) -> ModelFolder:
    """Learn a model from one or more stereo sources, and write it to the folder `out`.

    The options are those of `DepthTrainOptions`.

    >>> from fathomer.depth import simulate_stereo
    >>> footage = simulate_stereo("footage", scenes=1, frames_each=3, size=(160, 128))
    >>> train(footage, "model", steps=1, config={"size": (64, 48)}).manifest.training["steps"]
    1
    """
    return train_network(data, out, DepthTrainOptions.of(options))


def train_network(
    data: PathLike | Sequence[PathLike],
    out: PathLike,
    options: DepthTrainOptions,
    alter: Callable[["DepthJob"], None] | None = None,
) -> ModelFolder:
    """As `train`, with a chance to alter the job before the first step."""
    if options.start_from is not None:
        options.refuse(["encoder"], "the model to fine-tune brings its own encoder")
        options = options.updated(start_from=model_path(options.start_from))
    encoder = {"network": {"pretrained": options.encoder}} if options.encoder else None
    with PIPELINE.start(out, options, footage_inputs(data, options), last=encoder) as run:
        parent = None
        if run.parent is not None:
            _require_parents_network(run.config, run.parent)
            parent = DepthDetails.parse(run.parent.manifest.details, run.parent.path)
        cache = options.cache or run.folder.path / OWN_CACHE
        sources = _sources(data, options, run.config)
        dataset = build_dataset(sources, run.config, cache, parent, training_hints=run.config.recipe == "guided")
        with run.seeded():
            job = _job(run, dataset)
            if alter is not None:
                alter(job)
        model = run.fit(job)
        if run.writes and options.cache is None:
            shutil.rmtree(cache, ignore_errors=True)
        return model


def footage_inputs(data: PathLike | Sequence[PathLike], options: TrainingFootageOptions) -> list[object]:
    """What a command reads besides its configuration, and so must not replace."""
    return [*as_paths(data), options.calibration]


def _sources(data: PathLike | Sequence[PathLike], options: DepthTrainOptions, config: DepthConfig) -> list[Source]:
    """The footage that was named, and then the configuration's."""
    sources = [Source(path, options.as_group(FootageOptions)) for path in as_paths(data)]
    if not sources and not config.sources:
        raise InputError("DATA", "no footage was named", "Name some, or list `sources` in --config")
    if not sources:
        options.refuse(FootageOptions.model_fields, "each of the configuration's sources has its own options")
    return sources + [Source(source.data, source.as_group(FootageOptions)) for source in config.sources]


def _require_parents_network(config: DepthConfig, parent: ModelFolder) -> None:
    """A stored model's graphs and encoder are used whatever the settings say, so other ones would be ignored."""
    own, parents = config.network, DepthConfig.stored(parent.manifest.config, parent.path).network
    same_encoder = name_to_store(own.pretrained or "") == name_to_store(parents.pretrained or "")
    if own.wiring != parents.wiring or not same_encoder:
        cause = "its wiring and its encoder cannot be changed"
        raise InputError(parent.path, cause, "Leave out --preset and the network settings, or train without --from")


def _job(run: Run[DepthConfig], dataset: Dataset) -> "DepthJob":
    from fathomer.depth.training.guided_job import GuidedJob
    from fathomer.depth.training.paper_job import PaperJob

    if run.config.recipe == "paper":
        return PaperJob(_network(run, dataset), run.config, dataset)
    job = GuidedJob(_network(run, dataset), run.config, dataset)
    if run.parent is None and run.config.start == "bundled":
        job.start_from_bundled_weights()
    return job


def _network(run: Run[DepthConfig], dataset: Dataset) -> "DepthNetwork":
    from fathomer.depth.networks.network import DepthNetwork

    typical, highest = dataset.typical_parallax, dataset.details.parallax_range[1]
    if run.parent is None:
        network = DepthNetwork(run.config.network)
    else:
        network = DepthNetwork.load(run.parent, run.config.network)
        ratio = typical / float(network.typical)
        if 1 / _SIMILAR_PARALLAX < ratio < _SIMILAR_PARALLAX and highest < float(network.ceiling):
            return network
    network.set_range(typical, highest)
    return network
