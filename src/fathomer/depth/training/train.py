"""Training a depth model from stereo footage."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fathomer.core.arrays import PathLike, as_paths
from fathomer.core.errors import InputError
from fathomer.depth.config import PIPELINE, DepthConfig
from fathomer.depth.data.options import ConfiguredSource, FootageOptions
from fathomer.depth.details import DepthDetails
from fathomer.depth.training.dataset import Dataset, Source, build_dataset
from fathomer.depth.training.options import DepthTrainOptions
from fathomer.runtime.model_folder import ModelFolder
from fathomer.training.run import Run

if TYPE_CHECKING:
    from fathomer.depth.networks.network import DepthNetwork
    from fathomer.depth.training.job import DepthJob

OWN_CACHE = ".fathomer-cache"


def train(data: PathLike | Sequence[PathLike], out: PathLike, **options: Any) -> ModelFolder:
    """Learn a model from one or more stereo sources, and write it to the folder `out`."""
    return train_network(data, out, DepthTrainOptions.of(options))


def train_network(
    data: PathLike | Sequence[PathLike],
    out: PathLike,
    options: DepthTrainOptions,
    alter: Callable[["DepthJob"], None] | None = None,
) -> ModelFolder:
    """As `train`, with a chance to alter the job before the first step."""
    reading = options.as_group(FootageOptions)
    kept_cache, encoder = options.cache, options.encoder
    with PIPELINE.start(out, options, {"network": {"pretrained": str(encoder)}} if encoder else {}) as run:
        cache = Path(kept_cache) if kept_cache else run.folder.path / OWN_CACHE
        sources = [(path, reading) for path in as_paths(data)] + _configured_sources(run)
        if not sources:
            raise InputError("DATA", "no footage was named", "Name some, or list `sources` in --config")
        parent = DepthDetails.parse(run.parent.manifest.details, run.parent.path) if run.parent else None
        dataset = build_dataset(sources, run.config, cache, parent)
        from fathomer.depth.training.job import DepthJob

        job = DepthJob(_network(run, dataset), run.config, dataset)
        if alter is not None:
            alter(job)
        model = run.fit(job)
        if run.writes and not kept_cache:
            shutil.rmtree(cache, ignore_errors=True)
        return model


def _configured_sources(run: Run[DepthConfig]) -> list[Source]:
    """The configuration's sources, with their paths taken from the file's folder."""
    file = run.options.config
    base = Path(file).parent if isinstance(file, str | Path) else Path()
    sources: list[Source] = []
    for entry in run.config.sources:
        values = ConfiguredSource.parse(entry, file or "sources").given()
        if "calibration" in values:
            values["calibration"] = [base / path for path in as_paths(values["calibration"])]
        sources.append((base / values.pop("data"), FootageOptions.of(values)))
    return sources


def _network(run: Run[DepthConfig], dataset: Dataset) -> "DepthNetwork":
    import torch

    from fathomer.depth.networks.network import DepthNetwork

    torch.manual_seed(run.config.training.seed)
    typical, highest = dataset.typical_parallax, dataset.details.parallax_range[1]
    if run.parent is None:
        network = DepthNetwork(run.config.network)
    else:
        network = DepthNetwork.load(run.parent, run.config.network)
        if 0.5 < typical / float(network.typical) < 2 and highest < float(network.ceiling):
            return network
    network.set_range(typical, highest)
    return network
