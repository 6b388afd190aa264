"""A search's results: its trials as a table and a picture, and the best one's settings."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from fathomer.core.arrays import Array
from fathomer.core.progress import log
from fathomer.io.csv_files import write_table
from fathomer.io.images import write_image
from fathomer.io.results import Results
from fathomer.reports.pictures import new_figure, rendered
from fathomer.reports.table import Table
from fathomer.training.config import RunConfig

TABLE, PICTURE, BEST_CONFIG = "trials.csv", "trials.png", "best.yaml"
_PATHS_LEFT_OUT = "Paths are left out of these settings, since they can name a patient. Give yours again to train."


@dataclass(frozen=True)
class Study:
    """The trials, best first."""

    trials: list[dict[str, Any]]
    best_config: Path

    def table(self) -> Table:
        """For people."""
        header = list(dict.fromkeys(name for trial in self.trials for name in trial))
        return Table("Trials", header, [[trial.get(name) for name in header] for trial in self.trials])

    def to_json(self) -> dict[str, Any]:
        """As plain values."""
        return {"trials": self.trials, "best_config": str(self.best_config)}


def write_study(results: Results, trials: list[dict[str, Any]], best: RunConfig) -> Study:
    """Write the three files."""
    study = Study(trials, results.folder / BEST_CONFIG)
    table = study.table()
    with results.file(TABLE) as file:
        write_table(file, table.header, table.rows)
    with results.file(PICTURE) as file:
        write_image(file, _picture(trials))
    settings = yaml.safe_dump(best.to_store(), sort_keys=False)
    if best.inputs():
        log.warning("%s: %s", study.best_config, _PATHS_LEFT_OUT)
        settings = f"# {_PATHS_LEFT_OUT}\n{settings}"
    with results.file(BEST_CONFIG) as file:
        file.write_text(settings, encoding="utf-8")
    return study


def _picture(trials: list[dict[str, Any]]) -> Array:
    """The loss against the trial's number, and against its latency."""
    figure = new_figure(9, 3.5)
    by_number, by_latency = figure.subplots(1, 2, sharey=True)
    for state, marker in (("complete", "o"), ("stopped early", "x")):
        shown = [trial for trial in trials if trial["state"] == state and "loss" in trial]
        losses = [trial["loss"] for trial in shown]
        by_number.plot([trial["trial"] for trial in shown], losses, marker, label=state)
        by_latency.plot([trial["latency_ms"] for trial in shown], losses, marker, label=state)
    by_number.set(xlabel="trial", ylabel="validation loss")
    by_latency.set(xlabel="latency, ms")
    by_latency.legend()
    return rendered(figure)
