"""Searching a sonar preset's hyper-parameters."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fathomer.core.arrays import PathLike
from fathomer.runtime.model_folder import ModelFolder
from fathomer.sonar.config import PIPELINE, SonarConfig
from fathomer.sonar.data.options import TrainingDataOptions
from fathomer.sonar.matching.matcher import load_matcher
from fathomer.sonar.patches import PATCH
from fathomer.sonar.training.options import SonarTuneOptions
from fathomer.sonar.training.train import train
from fathomer.training.tuning import SearchSpace, Study, search, time_ms

if TYPE_CHECKING:
    from optuna import Trial


def suggest(trial: "Trial", base: SonarConfig) -> dict[str, Any]:
    """Ranges around the preset's own values."""

    def around(name: str, value: int) -> int:
        return trial.suggest_int(name, max(2, value // 2), 2 * value, log=True)

    def rate(name: str, value: float) -> float:
        return trial.suggest_float(name, max(0.0, value - 0.2), min(0.9, value + 0.2))

    own, learning_rate = base.network, base.training.learning_rate
    network: dict[str, Any] = {"filters": around("filters", own.filters)}
    if own.comparison != "descriptors":
        if own.trunk == "densenet":
            network |= {
                "growth": around("growth", own.growth),
                "blocks": [trial.suggest_int("layers", 1, 4)] * len(own.blocks),
                "compression": trial.suggest_float("compression", 0.3, 0.9),
                "trunk_dropout": rate("trunk_dropout", own.trunk_dropout),
            }
        if own.dense:
            network |= {"dense": around("dense", own.dense), "dropout": rate("dropout", own.dropout)}
    training = {
        "learning_rate": trial.suggest_float("learning_rate", learning_rate / 5, learning_rate * 5, log=True),
        "batch_size": around("batch_size", base.training.batch_size),
    }
    return {"network": network, "training": training}


def _own(base: SonarConfig) -> dict[str, Any]:
    return base.network.model_dump() | base.training.model_dump() | {"layers": base.network.blocks[0]}


def _latency_ms(model: ModelFolder) -> float:
    matcher, patches = (
        load_matcher(model.path),
        np.random.default_rng(0).integers(1, 256, (64, PATCH, PATCH), np.uint8),
    )
    return time_ms(lambda: matcher.score(patches, patches, passes=0), 7) / len(patches)


def tune(data: PathLike | Sequence[PathLike], out: PathLike, **options: Any) -> Study:
    """Search on validation data, and write trials.csv, trials.png and best.yaml."""
    searching = SonarTuneOptions.of(options)
    reading = searching.as_group(TrainingDataOptions).given()
    space = SearchSpace(
        PIPELINE, suggest, _own, lambda folder, own: train(data, folder, **reading | own.given()), _latency_ms
    )
    return search(space, out, searching)
