"""Searching a sonar preset's hyper-parameters."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fathomer.core.arrays import PathLike, as_paths
from fathomer.runtime.model_folder import ModelFolder
from fathomer.sonar.config import PIPELINE, NetworkSettings, SonarConfig
from fathomer.sonar.data.options import TrainingDataOptions
from fathomer.sonar.matching.matcher import load_matcher
from fathomer.sonar.patches import PATCH
from fathomer.sonar.training.options import SonarTuneOptions
from fathomer.sonar.training.train import train
from fathomer.training.options import TrainOptions
from fathomer.training.study import Study
from fathomer.training.tuning import SearchSpace, search, time_ms

if TYPE_CHECKING:
    from optuna import Trial


def _around(trial: "Trial", name: str, value: int) -> int:
    return trial.suggest_int(name, max(2, value // 2), 2 * value, log=True)


def _dropout_rate(trial: "Trial", name: str, value: float) -> float:
    return trial.suggest_float(name, max(0.0, value - 0.2), min(0.9, value + 0.2))


def _suggest_network(trial: "Trial", own: NetworkSettings) -> dict[str, Any]:
    network: dict[str, Any] = {"filters": _around(trial, "filters", own.filters)}
    if own.comparison == "descriptors":  # it has its own trunk and no head
        return network
    if own.trunk == "densenet":
        network["growth"] = _around(trial, "growth", own.growth)
        network["blocks"] = [trial.suggest_int("layers", 1, 4)] * len(own.blocks)
        network["compression"] = trial.suggest_float("compression", 0.3, 0.9)
        network["trunk_dropout"] = _dropout_rate(trial, "trunk_dropout", own.trunk_dropout)
    if own.dense:
        network["dense"] = _around(trial, "dense", own.dense)
        network["dropout"] = _dropout_rate(trial, "dropout", own.dropout)
    return network


def suggest(trial: "Trial", base: SonarConfig) -> dict[str, Any]:
    """A trial's settings, from ranges around the preset's own values."""
    network, learning_rate = _suggest_network(trial, base.network), base.training.learning_rate
    training = {
        "learning_rate": trial.suggest_float("learning_rate", learning_rate / 5, learning_rate * 5, log=True),
        "batch_size": _around(trial, "batch_size", base.training.batch_size),
    }
    return {"network": network, "training": training}


def _own_values(base: SonarConfig) -> dict[str, Any]:
    """A configuration's values, under the names that `suggest` uses."""
    return base.network.model_dump() | base.training.model_dump() | {"layers": base.network.blocks[0]}


def _latency_ms(model: ModelFolder) -> float:
    """For one pair of a batch, without Monte Carlo dropout."""
    matcher = load_matcher(model.path)
    patches = np.random.default_rng(0).integers(1, 256, (64, PATCH, PATCH), np.uint8)
    return time_ms(lambda: matcher.score(patches, patches, passes=0), repeats=7) / len(patches)


def tune(data: PathLike | Sequence[PathLike], out: PathLike, **options: Any) -> Study:
    """Search on validation data, and write trials.csv, trials.png and best.yaml. `options` are `SonarTuneOptions`."""
    chosen = SonarTuneOptions.of(options)
    reading = chosen.as_group(TrainingDataOptions).given()

    def train_trial(folder: Path, trial_options: TrainOptions) -> ModelFolder:
        return train(data, folder, **reading, **trial_options.given())

    space = SearchSpace(PIPELINE, suggest, _own_values, train_trial, _latency_ms)
    return search(space, out, chosen, inputs=as_paths(data))
