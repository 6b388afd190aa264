"""Turning the best weights so far into a model, a log and a report."""

import copy
import time
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from fathomer.core.arrays import Array
from fathomer.io.csv_files import write_table
from fathomer.io.files import replacing
from fathomer.reports.page import Report
from fathomer.reports.pictures import new_figure, rendered
from fathomer.reports.table import Table
from fathomer.runtime.graphs import count_parameters, write_weights
from fathomer.runtime.model_folder import SAMPLES, WEIGHTS, Manifest, Task, Writer, save_model
from fathomer.training.config import RunConfig
from fathomer.training.folder import RunFolder
from fathomer.training.job import Job


@dataclass(frozen=True)
class Snapshot:
    """Weights at one validation, with what was measured on them."""

    weights: dict[str, Tensor]
    step: int
    metrics: dict[str, float]
    measured: dict[str, Array]

    @classmethod
    def of(cls, network: nn.Module, step: int, metrics: dict[str, float], measured: dict[str, Array]) -> Self:
        """Copy a network's weights to the CPU."""
        return cls({k: v.to("cpu", copy=True) for k, v in network.state_dict().items()}, step, metrics, measured)

    def to_state(self) -> dict[str, Any]:
        """Tensors and plain values only, which load without unpickling."""
        return vars(self) | {"measured": {k: torch.from_numpy(v) for k, v in self.measured.items()}}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The inverse of `to_state`."""
        measured = {name: values.numpy() for name, values in state["measured"].items()}
        return cls(state["weights"], state["step"], state["metrics"], measured)


class Publisher:
    """Writes a run's results."""

    def __init__(self, folder: RunFolder, task: Task, config: RunConfig) -> None:
        self.folder, self.task, self.config = folder, task, config
        self.duration_s = 0.0

    def publish(self, job: Job, best: Snapshot, history: list[dict[str, float]], outcome: str | None = None) -> None:
        """Replace the folder's model with this snapshot. A run that has an `outcome` is over, and gets its report."""
        begun = time.time()
        network = copy.deepcopy(job.network).to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
        network.load_state_dict(best.weights)
        with torch.no_grad():
            product = job.product(network, best.measured)
        progress = {"steps": history[-1]["step"], "seconds": round(history[-1]["seconds"], 1), "best_step": best.step}
        manifest = Manifest(
            task=self.task,
            preset=self.config.preset,
            parameters=count_parameters(network),
            config=self.config.model_dump(mode="json"),
            wirings=product.wirings,
            details=product.details,
            training=job.summary | progress | {"validation": best.metrics},
        )
        files: dict[str, Writer] = {name: graph.write for name, graph in product.graphs.items()}
        files[WEIGHTS] = partial(write_weights, network)
        save_model(self.folder.path, manifest, files, job.finish if outcome == "complete" else None)
        with replacing(self.folder.path / SAMPLES) as scratch:
            np.save(scratch, product.samples)
        columns = list(dict.fromkeys(name for row in history for name in row))
        write_table(self.folder.path / "log.csv", columns, ([row.get(name) for name in columns] for row in history))
        self.duration_s = time.time() - begun
        if outcome is not None:
            report = Report(f"Training: {self.task}, preset {self.config.preset}")
            report.tables(
                Table("Kept weights, on held-out data", list(best.metrics), [list(best.metrics.values())]),
                Table("Run", ["", "value"], [*(job.summary | progress).items(), ("parameters", manifest.parameters)]),
            ).picture("Curves", _curves(history, best.step))
            with torch.no_grad():
                job.illustrate(report, network, best.measured)
            report.write(self.folder.path / "report.html")


def _curves(history: list[dict[str, float]], best_step: int) -> Array:
    figure = new_figure(10, 3.2)
    for axes, prefix in zip(figure.subplots(1, 2), ("train_", "validation_"), strict=True):
        for name in (name for name in history[-1] if name.startswith(prefix)):
            rows = [row for row in history if name in row]
            axes.plot([row["step"] for row in rows], [row[name] for row in rows], ".-", label=name.removeprefix(prefix))
        axes.axvline(best_step, color="grey", linestyle=":", label="kept")
        axes.set(title=prefix.rstrip("_"), xlabel="step")
        axes.legend(fontsize=8, loc="upper right")
    return rendered(figure)
