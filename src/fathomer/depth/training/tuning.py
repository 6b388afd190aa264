"""Searching for a better wiring."""

import shutil
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fathomer.core.arrays import PathLike
from fathomer.core.errors import InputError
from fathomer.depth.config import PIPELINE, DepthConfig
from fathomer.depth.data.options import FootageOptions
from fathomer.depth.inference.one_eye.model import DepthModel
from fathomer.depth.training.options import DepthTuneOptions
from fathomer.depth.training.train import OWN_CACHE, footage_inputs, train
from fathomer.runtime.model_folder import ModelFolder
from fathomer.training.options import TrainOptions
from fathomer.training.study import Study
from fathomer.training.tuning import SearchSpace, search, time_ms

if TYPE_CHECKING:
    from optuna import Trial


def suggest(trial: "Trial", base: DepthConfig) -> dict[str, Any]:
    """The paper's global seed, and the family of graphs that it draws from."""
    wiring = {
        "seed": trial.suggest_int("seed", 1, 9999),
        "nodes": trial.suggest_int("nodes", 3, 8),
        "neighbours": trial.suggest_categorical("neighbours", sorted({2, 4, base.network.wiring.neighbours})),
        "rewiring": trial.suggest_float("rewiring", 0, 1, step=0.25),
    }
    return {"network": {"wiring": wiring}}


def graphs_of(config: DepthConfig) -> Hashable:
    """The edges of every block, which different seeds and settings can share."""
    network = config.network
    blocks = 0
    if network.encoder == "wired":
        blocks += len(network.widths)
    if network.decoder == "wired":
        blocks += len(network.decoder_widths)
    if not blocks:
        raise InputError(f"preset {config.preset}", "it has no wired block", "Search a wired preset, such as fast")
    return tuple(network.wiring.draw(block).edges for block in range(blocks))


def latency_ms(folder: ModelFolder) -> float:
    """Of the network alone, on one frame."""
    model = DepthModel(folder)
    width, height = model.details.input_size
    frame = np.random.default_rng(0).integers(0, 256, (1, height, width, 3), dtype=np.uint8)
    return time_ms(lambda: model.graph(frame), repeats=40)


def tune(data: PathLike | Sequence[PathLike], out: PathLike, **options: Any) -> Study:
    """Search on held-out pairs, and write trials.csv, trials.png and best.yaml.

    The options are those of `DepthTuneOptions`.
    """
    chosen = DepthTuneOptions.of(options)
    cache = chosen.cache or Path(out).expanduser() / OWN_CACHE

    def train_candidate(folder: Path, candidate: TrainOptions) -> ModelFolder:
        return train(data, folder, cache=cache, **chosen.as_group(FootageOptions).given(), **candidate.given())

    space = SearchSpace(
        PIPELINE,
        suggest=suggest,
        own=lambda base: base.network.wiring.model_dump(),
        train=train_candidate,
        latency_ms=latency_ms,
        identity=graphs_of,
    )
    study = search(space, out, chosen, footage_inputs(data, chosen))
    others_are_running = any(trial["state"] == "running" for trial in study.trials)
    if chosen.cache is None and not others_are_running:
        shutil.rmtree(cache, ignore_errors=True)
    return study
