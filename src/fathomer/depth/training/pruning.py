"""Making a depth model smaller, by dropping its weakest edges and fine-tuning what is left."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fathomer.core.arrays import PathLike
from fathomer.core.errors import InputError
from fathomer.depth.training.options import DepthTrainOptions, PruneOptions
from fathomer.depth.training.train import train_network
from fathomer.depth.training.tuning import latency_ms
from fathomer.reports.table import Table
from fathomer.runtime.bundled import model_path
from fathomer.runtime.model_folder import ModelFolder
from fathomer.training.run import states_length

if TYPE_CHECKING:
    from fathomer.depth.training.job import DepthJob

_DEFAULT_MINUTES = 2


@dataclass(frozen=True)
class Pruning:
    """A model before and after: its nodes, parameters, latency and error against both eyes on the same pairs."""

    before: dict[str, float]
    after: dict[str, float]

    def to_json(self) -> dict[str, Any]:
        """As plain values."""
        return {
            "before": self.before,
            "after": self.after,
            "speed_up": self.before["latency_ms"] / self.after["latency_ms"],
            "error_ratio": self.after["loss"] / self.before["loss"],
        }

    def table(self) -> Table:
        """For people."""
        rows = [["before", *self.before.values()], ["after", *self.after.values()]]
        return Table("Pruning", ["", *self.before], rows)


def prune(
    model: PathLike,
    data: PathLike | Sequence[PathLike],
    out: PathLike,
    keep: float = 0.5,
    **options: Any,
) -> Pruning:
    """Drop weak edges until `keep` of each block's nodes are left, and fine-tune, by default for two minutes.

    The options are those of `PruneOptions`.
    """
    chosen = PruneOptions.of(options)
    chosen.refuse(["preset", "start_from"], "pruning starts from the model that it is given")
    if not 0 < keep < 1:
        raise InputError(f"--keep {keep}", "it must be between 0 and 1", "Try 0.5")
    source = ModelFolder.open(model_path(model), "depth")
    if not source.manifest.wirings:
        raise InputError(model, "it has no wired block to prune", "Name a model of a wired preset, such as fast")
    if not states_length(chosen) and not chosen.resume:
        chosen = chosen.updated(minutes=_DEFAULT_MINUTES)
    before: dict[str, float] = {}

    def measure_and_prune(job: "DepthJob") -> None:
        from fathomer.nn.pruning import prune_network

        before.update(_figures(source, _validation_metrics(job)))
        prune_network(job.network, keep)

    training = chosen.as_group(DepthTrainOptions).updated(start_from=model)
    pruned = train_network(data, out, training, alter=measure_and_prune)
    # A model that ended by training on its held-out pairs is compared with a pruned one that has done so too.
    record = pruned.manifest.training
    return Pruning(before, _figures(pruned, record.get("refitted", record["validation"])))


def _validation_metrics(job: "DepthJob") -> dict[str, float]:
    """Of the job's network as it is, on the pairs that will also judge the pruned one."""
    import torch

    with torch.no_grad():
        measured = job.measure(job.network.eval(), np.arange(job.validation_examples), torch.device("cpu"))
    job.network.train()
    return job.score(measured)


def _figures(folder: ModelFolder, validation: dict[str, float]) -> dict[str, float]:
    return {
        "nodes": sum(wiring.nodes for wiring in folder.manifest.wirings),
        "parameters": folder.manifest.parameters,
        "latency_ms": latency_ms(folder),
        **validation,
    }
