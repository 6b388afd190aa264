"""Reaching into a depth run."""

import csv
import json

from fathomer.depth.training.guided_job import GuidedJob
from fathomer.depth.training.paper_job import PaperJob


def after_each_step(monkeypatch, action):
    """Call `action(position, terms)` on every training step's losses. What it returns, if anything, replaces them."""

    def watching(losses):
        def watched(job, batch, position):
            terms = losses(job, batch, position)
            is_training_step = next(iter(terms.values())).requires_grad
            return (action(position, terms) if is_training_step else None) or terms

        return watched

    for job_type in (GuidedJob, PaperJob):
        monkeypatch.setattr(job_type, "losses", watching(job_type.losses))


def at_step(monkeypatch, step, action):
    after_each_step(monkeypatch, lambda position, terms: action(terms) if position.step == step else None)


def log_of(folder):
    with (folder / "log.csv").open() as file:
        return [{name: float(value) for name, value in row.items() if value} for row in csv.DictReader(file)]


def outcome_of(folder):
    return json.loads((folder / "run.json").read_text())["outcome"]


def files_holding(text, folder):
    return sorted(file.name for file in folder.rglob("*") if file.is_file() and text.encode() in file.read_bytes())
