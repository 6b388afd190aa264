"""Turning the best weights so far into a model, a log and a page."""

import copy
import time
from functools import partial

import numpy as np
import torch
from torch import nn

from fathomer.io.csv_files import write_table
from fathomer.runtime.graphs import count_parameters, write_weights
from fathomer.runtime.model_folder import SAMPLES, WEIGHTS, Manifest, Task, Writer, save_model
from fathomer.training.config import RunConfig
from fathomer.training.folder import LOG, PAGE, RunFolder
from fathomer.training.job import REFITTED, Job, Product, Verdict
from fathomer.training.page import History, training_page
from fathomer.training.validation import Snapshot


class Publisher:
    """Writes a run's results."""

    def __init__(self, folder: RunFolder, task: Task, config: RunConfig) -> None:
        self.folder, self.task, self.config = folder, task, config
        self.duration_s = 0.0  # of the last save, without the page

    @torch.no_grad()
    def publish(self, job: Job, best: Snapshot, history: History, outcome: str | None = None) -> None:
        """Replace the folder's model with this snapshot. A run that has an `outcome` is over, and gets its page."""
        begun = time.time()
        network = copy.deepcopy(job.network).to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
        network.load_state_dict(best.weights)
        product, verdict = job.product(network, best.measured), job.verdict(best.measured)
        training = job.summary | _progress(best, history, verdict)
        manifest = self._save_model(network, product, training)
        (self.folder.path / PAGE).unlink(missing_ok=True)  # it describes the weights that were just replaced
        with self.folder.results.file(SAMPLES) as file:
            np.save(file, product.samples)
        self._write_log(history)
        self.duration_s = time.time() - begun
        if outcome is not None:
            started_from = self.folder.recorded().get("started_from")
            report = training_page(job, manifest, history, outcome, started_from, verdict)
            job.illustrate(report, network, best.measured)
            with self.folder.results.file(PAGE) as file:
                report.write(file)

    def _save_model(self, network: nn.Module, product: Product, training: dict[str, object]) -> Manifest:
        manifest = Manifest(
            task=self.task,
            preset=self.config.preset,
            parameters=count_parameters(network),
            config=self.config.to_store(),
            wirings=product.wirings,
            details=product.details,
            training=training,
        )
        files: dict[str, Writer] = {name: graph.write for name, graph in product.graphs.items()}
        files[WEIGHTS] = partial(write_weights, network)
        save_model(self.folder.path, manifest, files)
        return manifest

    def _write_log(self, history: History) -> None:
        columns = list(dict.fromkeys(name for row in history for name in row))
        with self.folder.results.file(LOG) as file:
            write_table(file, columns, [[row.get(name) for name in columns] for row in history])


def _progress(best: Snapshot, history: History, verdict: Verdict | None) -> dict[str, object]:
    progress: dict[str, object] = {
        "steps": history[-1]["step"],
        "seconds": round(history[-1]["seconds"], 1),
        "best_step": best.step,
        "validation": {name: value for name, value in best.metrics.items() if not name.startswith(REFITTED)},
    }
    refitted = {name.removeprefix(REFITTED): value for name, value in best.metrics.items() if name.startswith(REFITTED)}
    if refitted:
        progress["refitted"] = refitted
    if verdict is not None:
        progress["verdict"] = verdict.text
    return progress
