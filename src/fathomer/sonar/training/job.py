"""What training the paper's networks and ours have in common: validation, calibration and the report."""

from abc import abstractmethod
from typing import Any

import numpy as np
from torch import nn

from fathomer.core.arrays import Array
from fathomer.io.frames import spread
from fathomer.nn.blocks import wirings_of
from fathomer.reports.page import Report
from fathomer.reports.table import Table
from fathomer.runtime.graphs import GraphSpec
from fathomer.runtime.out_of_distribution import Familiarity
from fathomer.sonar.config import SonarConfig
from fathomer.sonar.data.pairs import PairSet
from fathomer.sonar.details import Logistic, SonarDetails
from fathomer.sonar.evaluation.figures import roc_picture
from fathomer.sonar.evaluation.metrics import auc
from fathomer.sonar.matching.baselines import BASELINES
from fathomer.sonar.patches import texture_statistics
from fathomer.training.job import Job, Position, Product

_MOST_VALIDATION_PAIRS = 4000


class SonarJob(Job):
    """Subclasses measure "raw": a row for each validation pair, whose mean is that pair's raw value."""

    def __init__(
        self,
        network: nn.Module,
        config: SonarConfig,
        training: PairSet,
        validation: PairSet,
        parent: SonarDetails | None,
    ) -> None:
        super().__init__()
        self.network, self.config, self.training_set, self.validation, self.parent = (
            network,
            config,
            training,
            validation,
            parent,
        )
        chosen = np.sort(np.random.default_rng(0).permutation(len(validation.pairs))[:_MOST_VALIDATION_PAIRS])
        self.pairs, self.labels = validation.pairs[chosen], validation.labels[chosen]
        self.validation_examples = len(chosen)
        self.summary = {"training_pairs": len(training.pairs), "validation_pairs": len(validation.pairs)} | {
            f"{name}_classes": ", ".join(part.class_names[:40])
            for name, part in (("training", training), ("validation", validation))
        }

    @abstractmethod
    def graphs(self, network: nn.Module, raw: Array) -> tuple[dict[str, GraphSpec], dict[str, Any]]:
        """The graphs to export, and the details that go with them."""

    def calibrated(self, network: nn.Module, details: SonarDetails) -> SonarDetails:
        """The details, with any calibration that needs the finished matcher."""
        return details

    def _likeness(self, measured: dict[str, Array]) -> Array:
        return measured["raw"].mean(axis=1) * (-1 if self.config.network.comparison == "contrastive" else 1)

    def score(self, measured: dict[str, Array]) -> dict[str, float]:
        likeness = self._likeness(measured)
        area = auc(self.labels, likeness) if np.isfinite(likeness).all() else np.nan
        return {"loss": 1 - area, "auc": area}

    def collapse(self, metrics: dict[str, float], position: Position) -> str | None:
        return "every pair gets the same score" if metrics["auc"] == 0.5 and position.step >= 100 else None

    def product(self, network: nn.Module, measured: dict[str, Array]) -> Product:
        graphs, own = self.graphs(network, measured["raw"])
        trained_on, held_out = (
            texture_statistics(part.patches[spread(range(len(part.patches)), 400)])
            for part in (self.training_set, self.validation)
        )
        details = SonarDetails(
            calibration=Logistic.fit(measured["raw"].mean(axis=1), self.labels),
            familiarity=Familiarity.fit(trained_on, held_out, room=1.5),  # it judges the median of many patches
            windows=self.parent.windows if self.parent else None,
            **own,
        )
        samples = self.validation.patches[self.pairs[spread(range(len(self.pairs)), 16)]]
        return Product(graphs, wirings_of(network), self.calibrated(network, details).model_dump(mode="json"), samples)

    def illustrate(self, report: Report, network: nn.Module, measured: dict[str, Array]) -> None:
        scores = {
            "this model": self._likeness(measured),
            "band-pass": BASELINES["band-pass"](self.validation.patches, self.pairs),
        }
        report.tables(
            Table("On the validation part", ["", "AUC"], [(name, auc(self.labels, s)) for name, s in scores.items()])
        )
        report.picture("ROC curves", roc_picture(self.labels, scores))
