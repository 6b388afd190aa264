"""Searching the wiring, and pruning it."""

import shutil
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fathomer.core.arrays import PathLike
from fathomer.core.errors import InputError
from fathomer.depth.config import PIPELINE, DepthConfig
from fathomer.depth.data.options import FootageOptions
from fathomer.depth.inference.model import DepthModel
from fathomer.depth.training.options import DepthTrainOptions, DepthTuneOptions, PruneOptions
from fathomer.depth.training.train import OWN_CACHE, train, train_network
from fathomer.reports.table import Table
from fathomer.runtime.model_folder import ModelFolder
from fathomer.training.config import LENGTHS
from fathomer.training.tuning import SearchSpace, Study, search, time_ms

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
    blocks = len(network.widths) * (network.encoder == "wired") + len(network.decoder_widths) * (
        network.decoder == "wired"
    )
    if not blocks:
        raise InputError(f"preset {config.preset}", "it has no wired block", "Search a wired preset, such as fast")
    return tuple(network.wiring.draw(block).edges for block in range(blocks))


def latency_ms(folder: ModelFolder) -> float:
    """Of the network alone, on one frame."""
    model = DepthModel(folder)
    frame = np.random.default_rng(0).integers(0, 256, (1, *model.details.input_size[::-1], 3), np.uint8)
    return time_ms(lambda: model.graph(frame), 40)


def tune(data: PathLike | Sequence[PathLike], out: PathLike, **options: Any) -> Study:
    """Search on held-out pairs, and write trials.csv, trials.png and best.yaml."""
    searching = DepthTuneOptions.of(options)
    reading = searching.as_group(FootageOptions).given()
    cache = searching.cache or Path(out) / OWN_CACHE
    space = SearchSpace(
        PIPELINE,
        suggest,
        lambda base: base.network.wiring.model_dump(),
        lambda folder, own: train(data, folder, cache=cache, **reading | own.given()),
        latency_ms,
        graphs_of,
    )
    study = search(space, out, searching)
    if not searching.cache and all(trial["state"] != "running" for trial in study.trials):
        shutil.rmtree(cache, ignore_errors=True)
    return study


@dataclass(frozen=True)
class Pruning:
    """A model before and after: its nodes, parameters, latency and held-out error against SGBM."""

    before: dict[str, float]
    after: dict[str, float]

    def to_json(self) -> dict[str, Any]:
        """As plain values."""
        changes = {
            "speed_up": self.before["latency_ms"] / self.after["latency_ms"],
            "error_ratio": self.after["loss"] / self.before["loss"],
        }
        return vars(self) | changes

    def table(self) -> Table:
        """For people."""
        return Table("Pruning", ["", *self.before], [[name, *values.values()] for name, values in vars(self).items()])


def prune(
    model: PathLike,
    data: PathLike | Sequence[PathLike],
    out: PathLike,
    keep: float = 0.5,
    **options: Any,
) -> Pruning:
    """Drop weak edges until `keep` of each block's nodes are left, and fine-tune, by default for two minutes."""
    import torch

    from fathomer.depth.training.job import DepthJob
    from fathomer.nn.pruning import prune_network

    pruning = PruneOptions.of(options)
    pruning.refuse(["preset", "start_from"], "pruning starts from the model that it is given")
    source = ModelFolder.open(model, "depth")
    if not source.manifest.wirings or not 0 < keep < 1:
        raise InputError(model, "pruning needs a wired model, and --keep between 0 and 1", "Correct one of them")
    scores: dict[str, float] = {}

    def score_and_prune(job: DepthJob) -> None:
        with torch.no_grad():
            scores.update(
                job.score(job.measure(job.network.eval(), np.arange(job.validation_examples), torch.device("cpu")))
            )
        prune_network(job.network.train(), keep)

    def figures(folder: ModelFolder, validation: dict[str, float]) -> dict[str, float]:
        nodes = sum(wiring.nodes for wiring in folder.manifest.wirings)
        return {
            "nodes": nodes,
            "parameters": folder.manifest.parameters,
            "latency_ms": latency_ms(folder),
            **validation,
        }

    if not pruning.given().keys() & LENGTHS:
        pruning = pruning.updated(minutes=2)
    before = figures(source, {})
    pruned = train_network(data, out, pruning.as_group(DepthTrainOptions).updated(start_from=model), score_and_prune)
    return Pruning(before | scores, figures(pruned, pruned.manifest.training["validation"]))
