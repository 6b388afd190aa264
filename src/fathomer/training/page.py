"""The parts of a training page that every job has."""

from collections.abc import Sequence

from fathomer.core.arrays import Array
from fathomer.reports.page import Report
from fathomer.reports.pictures import new_figure, rendered
from fathomer.reports.table import Table
from fathomer.runtime.model_folder import Manifest
from fathomer.training.folder import COMPLETE, INTERRUPTED
from fathomer.training.job import Verdict

History = Sequence[dict[str, float]]


def training_page(
    manifest: Manifest, history: History, outcome: str, started_from: str | None, verdict: Verdict | None
) -> Report:
    """How the run ended and began, its figures and its curves."""
    report = Report(f"Training: {manifest.task}, preset {manifest.preset}")
    if outcome == INTERRUPTED:
        report.verdict("This run was interrupted, so the model is unfinished. --resume goes on with it.", good=False)
    elif outcome != COMPLETE:
        report.verdict(f"This run failed: {outcome}. The model has the best weights from before that.", good=False)
    if verdict is not None:
        report.verdict(verdict.text, verdict.good)
    report.text(f"It started from the model {started_from}." if started_from else "It started from scratch.")
    metrics = manifest.training["validation"]
    facts = {name: value for name, value in manifest.training.items() if name not in ("validation", "verdict")}
    facts["parameters"] = manifest.parameters
    report.tables(
        Table("Kept weights, on held-out data", [_in_words(name) for name in metrics], [list(metrics.values())]),
        Table("Run", ["", "value"], [(_in_words(name), value) for name, value in facts.items()]),
    )
    return report.picture("Curves", _curves(history, manifest.training["best_step"]))


def _in_words(key: str) -> str:
    return key.replace("_", " ")


def _curves(history: History, kept_step: int) -> Array:
    """One panel for the terms of the training loss, and one for each validation metric, since their units differ."""
    panels = {"training loss": [name for name in history[-1] if name.startswith("train_")]}
    for name in history[-1]:
        if name.startswith("validation_"):
            panels[_in_words(name)] = [name]
    figure = new_figure(11, 3.6)
    all_axes = figure.subplots(1, len(panels))
    for axes, (title, names) in zip(all_axes, panels.items(), strict=True):
        for name in names:
            rows = [row for row in history if name in row]  # a term may join the loss late
            axes.plot([row["step"] for row in rows], [row[name] for row in rows], ".-", label=name.partition("_")[2])
        axes.axvline(kept_step, color="grey", linestyle=":", label="kept weights")
        axes.set(title=title, xlabel="step")
    all_axes[0].legend(fontsize=8, ncols=3, loc="upper center", bbox_to_anchor=(0.5, -0.2))  # below, hiding nothing
    return rendered(figure)
