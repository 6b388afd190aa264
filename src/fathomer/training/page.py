"""The parts of a training page that every job has."""

from collections.abc import Sequence

from fathomer.core.arrays import Array
from fathomer.reports.page import Report
from fathomer.reports.pictures import new_figure, rendered
from fathomer.reports.table import Table
from fathomer.runtime.model_folder import Manifest
from fathomer.training.folder import COMPLETE, INTERRUPTED
from fathomer.training.job import REFITTED, Job, Verdict

History = Sequence[dict[str, float]]

_FACT_NAMES = {
    "pairs": "Pairs in the footage",
    "training_pairs": "Pairs trained on",
    "validation_pairs": "Pairs held out",
    "training_classes": "Classes trained on",
    "validation_classes": "Classes held out",
    "steps": "Steps taken",
    "seconds": "Time taken, s",
    "best_step": "Step whose weights were kept",
}
_CURVE_NAMES = {"validation_": "held-out data", REFITTED: "then trained on"}
_CHART_SIZE_IN = 3.6, 3.3  # three fit a desktop's page, and one a phone's


def training_page(
    job: Job, manifest: Manifest, history: History, outcome: str, started_from: str | None, verdict: Verdict | None
) -> Report:
    """How the run ended and began, its figures and its curves."""
    report, training = Report(f"Training: {manifest.task}, preset {manifest.preset}"), manifest.training
    if outcome == INTERRUPTED:
        report.verdict("This run was interrupted, so the model is unfinished. --resume goes on with it.", good=False)
    elif outcome != COMPLETE:
        report.verdict(f"This run failed: {outcome}. The model has the best weights from before that.", good=False)
    elif verdict is None:
        report.verdict(f"This run finished, and kept the weights of step {training['best_step']}.")
    if verdict is not None:
        report.verdict(verdict.text, verdict.good)
    report.text(f"It started from the model {started_from}." if started_from else "It started from scratch.")

    metrics = [(job.metric_name(key), value) for key, value in training["validation"].items()]
    facts = [
        (_FACT_NAMES.get(key, key.replace("_", " ").capitalize()), value)
        for key, value in training.items()
        if key not in ("validation", "refitted", "verdict") and value != ""
    ]
    report.tables(
        Table("On held-out data", ["Figure", "Measured"], metrics),
        Table("The run", ["Figure", "Value"], [*facts, ("Weights in the network", manifest.parameters)]),
    )
    return report.picture("Progress", *_charts(history, training["best_step"], job))


def _charts(history: History, kept_step: int, job: Job) -> list[Array]:
    """One for the terms of the training loss, and one for each validation metric, since their units differ."""
    columns = {"Terms of the training loss (lower is better)": [key for key in history[-1] if key.startswith("train_")]}
    for key in history[0]:
        if key.startswith("validation_"):
            metric = key.removeprefix("validation_")
            columns[job.metric_name(metric)] = [key, REFITTED + metric] if REFITTED + metric in history[-1] else [key]
    return [_chart(title, keys, history, kept_step) for title, keys in columns.items()]


def _chart(title: str, keys: Sequence[str], history: History, kept_step: int) -> Array:
    figure = new_figure(*_CHART_SIZE_IN)
    axes = figure.subplots()
    for key in keys:
        rows = [row for row in history if key in row]  # a term may join the loss late
        kind, _, name = key.partition("_")
        label = _CURVE_NAMES.get(f"{kind}_", name.replace("_", " "))
        axes.plot([row["step"] for row in rows], [row[key] for row in rows], ".-", label=label)
    axes.axvline(kept_step, color="grey", linestyle=":", label="kept weights")
    axes.set_xlabel("step")
    figure.suptitle(title.replace(" (", "\n("), fontsize=10, wrap=True)
    figure.legend(fontsize=8, ncols=3, columnspacing=0.8, handlelength=1.4, loc="outside lower center")
    return rendered(figure)
