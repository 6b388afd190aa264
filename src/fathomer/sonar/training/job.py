"""What training the paper's networks and ours have in common: validation, calibration and the report."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from torch import nn

from fathomer.core.arrays import Array
from fathomer.io.frames import spread
from fathomer.nn.blocks import wirings_of
from fathomer.reports.page import Report
from fathomer.reports.table import Table
from fathomer.runtime.graphs import GraphSpec
from fathomer.runtime.out_of_distribution import FeatureDistribution
from fathomer.sonar.config import SonarConfig
from fathomer.sonar.data.pairs import BACKGROUND, PairSet
from fathomer.sonar.details import Logistic, SonarDetails
from fathomer.sonar.evaluation.figures import roc_picture
from fathomer.sonar.evaluation.metrics import auc
from fathomer.sonar.matching.loading import load_member
from fathomer.sonar.patches import texture_statistics
from fathomer.training.job import Job, Position, Product, Verdict

_MOST_VALIDATION_PAIRS = 4000
_MOST_CLASSES_LISTED = 40
_PATCHES_FOR_STATISTICS = 400
_STORED_SAMPLE_PAIRS = 16
_NOVELTY_ROOM = 1.5  # little, since what is judged is the median of many patches
_CALIBRATIONS = ("calibration", "part_calibrations", "windows")
_STEPS_BEFORE_COLLAPSE = 100  # a new network may start with one score for everything


def _statistics(part: PairSet) -> Array:
    return texture_statistics(part.patches[spread(range(len(part.patches)), _PATCHES_FOR_STATISTICS)])


class SonarJob(Job):
    """Subclasses measure "raw": a row for each validation pair, whose mean is that pair's raw value."""

    metric_names = {"auc": "AUC (1 is perfect, and 0.5 is chance)"}  # noqa: RUF012

    def __init__(
        self,
        network: nn.Module,
        config: SonarConfig,
        training: PairSet,
        validation: PairSet,
        parent: SonarDetails | None,
        is_refit: bool = False,
    ) -> None:
        """`parent` is of the model that is fine-tuned, if one is. In a refit, `training` holds `validation`."""
        super().__init__()
        self.network, self.config, self.parent, self.is_refit = network, config, parent, is_refit
        self.training_set, self.validation = training, validation
        shuffled = np.random.default_rng(0).permutation(len(validation.pairs))
        chosen = np.sort(shuffled[:_MOST_VALIDATION_PAIRS])
        self.pairs, self.labels = validation.pairs[chosen], validation.labels[chosen]
        self.validation_examples = len(chosen)
        self.summary = {
            "training_pairs": len(training.pairs),
            "validation_pairs": len(validation.pairs),
            "training_classes": ", ".join(training.class_names[:_MOST_CLASSES_LISTED]),
            "validation_classes": ", ".join(validation.class_names[:_MOST_CLASSES_LISTED]),
        }

    def prepare(self) -> None:
        """Do any slow work that comes once, before the first step."""

    @abstractmethod
    def graphs(self, network: nn.Module, raw: Array) -> tuple[dict[str, GraphSpec], dict[str, Any]]:
        """The graphs to export, and the details that go with them."""

    def calibrated(self, network: nn.Module, details: SonarDetails) -> SonarDetails:
        """The details, with any calibration that needs the finished matcher."""
        return details

    def likeness(self, measured: dict[str, Array]) -> Array:
        """For each validation pair, a value that is higher for a match."""
        return measured["raw"].mean(axis=1)

    def score(self, measured: dict[str, Array]) -> dict[str, float]:
        likeness = self.likeness(measured)
        area = auc(self.labels, likeness) if np.isfinite(likeness).all() else np.nan
        return {"loss": 1 - area, "auc": area}

    def collapse(self, metrics: dict[str, float], position: Position) -> str | None:
        if metrics["auc"] == 0.5 and position.step >= _STEPS_BEFORE_COLLAPSE:
            return "every pair gets the same score"
        return None

    def product(self, network: nn.Module, measured: dict[str, Array]) -> Product:
        graphs, own_details = self.graphs(network, measured["raw"])
        statistics = _statistics(self.training_set), _statistics(self.validation)
        details = SonarDetails(
            calibration=Logistic.fit(measured["raw"].mean(axis=1), self.labels),
            familiarity=FeatureDistribution.fit(*statistics, room=_NOVELTY_ROOM),
            windows=self.parent.windows if self.parent else None,
            **own_details,
        )
        if self.parent and self.is_refit:  # pairs that were trained on would make it too sure
            details = details.model_copy(update={name: getattr(self.parent, name) for name in _CALIBRATIONS})
        else:
            details = self.calibrated(network, details)
        samples = self.validation.patches[self.pairs[spread(range(len(self.pairs)), _STORED_SAMPLE_PAIRS)]]
        return Product(graphs, wirings_of(network), details.model_dump(mode="json"), samples)

    def verdict(self, measured: dict[str, Array]) -> Verdict | None:
        if self.is_refit:
            text = (
                "This refit trained on the validation part too, so its validation AUC says nothing about unseen "
                "objects. It keeps its last weights, and the calibration of the model that it started from."
            )
            return Verdict(text, good=None)
        has_only_warped_copies = not self.validation.class_names and BACKGROUND in self.validation.kinds
        if not has_only_warped_copies:
            own, baseline = (auc(self.labels, scores) for scores in self._scores_by_method(measured).values())
            text = f"On the validation part its AUC is {own:.3f}, against {baseline:.3f} for band-pass correlation."
            return Verdict(text, good=bool(own > baseline))
        text = (
            "Without labels, the validation AUC is only of warped copies of this recording's own frames. It does not "
            "show that search got better, and search can get worse. Compare find with this model and with the bundled "
            "one, on an object that you know."
        )
        return Verdict(text, good=None)

    @cached_property
    def _band_pass(self) -> Array:
        return load_member("band-pass").score(self.validation.patches, self.pairs).probability

    def _scores_by_method(self, measured: dict[str, Array]) -> dict[str, Array]:
        return {"this model": self.likeness(measured), "band-pass": self._band_pass}

    def illustrate(self, report: Report, network: nn.Module, measured: dict[str, Array]) -> None:
        scores = self._scores_by_method(measured)
        rows = [(name, auc(self.labels, values)) for name, values in scores.items()]
        report.tables(Table("On the validation part", ["", "AUC (1 is perfect, 0.5 chance)"], rows))
        report.picture("ROC curves", roc_picture(self.labels, scores))
