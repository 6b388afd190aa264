"""Training on a recording's landmarks, and keeping the starting model unless the result is clearly better."""

import copy
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from fathomer.core.arrays import Array
from fathomer.reports.page import Report
from fathomer.sonar.config import SonarConfig
from fathomer.sonar.data.pairs import PairSet
from fathomer.sonar.details import Logistic, SonarDetails
from fathomer.sonar.evaluation.figures import roc_picture
from fathomer.sonar.networks.descriptors import DescriptorNetwork
from fathomer.sonar.training.adapting.check import FALSE_SHARE, Comparison, compare, refound
from fathomer.sonar.training.group_job import GroupJob, contrastive_loss
from fathomer.sonar.training.groups import make_groups
from fathomer.sonar.training.job import SonarJob
from fathomer.sonar.training.views import restyle
from fathomer.training.job import Batch, Position, Product, Verdict, full_precision

_DRIFT_WEIGHT = 3.0  # on the distance from the start's descriptors, which hold what it knows of kinds of object
_TEMPERATURE = 0.1


class AdaptingJob(GroupJob):
    """Only the descriptors' later layers learn. So search finds the same peaks, and registration does not change."""

    metric_names = {  # noqa: RUF012
        "refound": "Share of landmarks re-found (higher is better)",
        "refound_by_start": "Share re-found by the starting model",
    }
    parent: SonarDetails

    def __init__(
        self,
        network: DescriptorNetwork,
        config: SonarConfig,
        training: PairSet,
        validation: PairSet,
        parent: SonarDetails,
    ) -> None:
        """The classes of both parts are landmarks. Parts without classes can check nothing, and the start is kept."""
        super().__init__(network, config, training, validation, parent)
        self.summary = {
            "training_landmarks": len(training.class_names),
            "held_out_landmarks": len(validation.class_names),
        }
        self.start = copy.deepcopy(network).requires_grad_(False)
        descriptors = network.descriptors
        for fixed in (network.places, descriptors.fine, descriptors.fine_map, descriptors.projection):
            fixed.requires_grad_(False)
        everything = np.arange(self.validation_examples)
        self._start_similarity = self.likeness(self.measure(self.start.eval(), everything, torch.device("cpu")))
        self.start.train()  # as Lightning expects to find it

    def losses(self, batch: Batch, position: Position) -> dict[str, Tensor]:
        self.eval()  # BatchNorm keeps the start's statistics
        settings, parts = self.config.groups, len(self.network.descriptors.widths)
        with torch.no_grad(), full_precision(batch["noise"]):
            groups = make_groups(batch, len(batch["noise"]), settings, self._augmentation)
            views = restyle(groups.views, self._augmentation, groups.seabed)
        own, starts = (network.descriptors.describe(views) / parts**0.5 for network in (self.network, self.start))
        with full_precision(views):
            own, starts = own.float(), starts.float()
            return {
                "contrast": contrastive_loss(own, *groups.matches_and_differs(), _TEMPERATURE),
                "drift": _DRIFT_WEIGHT * (1 - (own * starts).sum(dim=1).mean()),
            }

    @torch.no_grad()
    def measure(self, network: nn.Module, indices: Array, device: torch.device) -> dict[str, Array]:
        with torch.autocast(device.type, enabled=False):  # both models, and as search runs them
            return super().measure(network, indices, device)

    def score(self, measured: dict[str, Array]) -> dict[str, float]:
        similarity = self.likeness(measured)
        share = refound(similarity, self.labels) if np.isfinite(similarity).all() else np.nan
        if not self.validation.class_names:
            return {"loss": 1 - share}
        return {"loss": 1 - share, "refound": share, "refound_by_start": refound(self._start_similarity, self.labels)}

    def collapse(self, metrics: dict[str, float], position: Position) -> str | None:
        return None  # the start is then kept

    def _comparison(self, measured: dict[str, Array]) -> Comparison | None:
        if not self.validation.class_names:
            return None
        landmarks = self.validation.classes[self.pairs[:, 0]]
        return compare(self._start_similarity, self.likeness(measured), self.labels, landmarks)

    def product(self, network: nn.Module, measured: dict[str, Array]) -> Product:
        comparison, details = self._comparison(measured), self.parent
        if comparison is not None and comparison.is_clear_gain:
            details = details.model_copy(update={"calibration": self._carried_calibration(self.likeness(measured))})
        else:
            network.load_state_dict(self.start.state_dict())
        return replace(SonarJob.product(self, network, measured), details=details.model_dump(mode="json"))

    def calibrated(self, network: nn.Module, details: SonarDetails) -> SonarDetails:
        return details

    def _carried_calibration(self, similarity: Array) -> Logistic:
        """The start's, stretched so that a copy, and the usual pair of different landmarks, keep their probabilities.

        Views of one landmark are far more alike than two objects of a kind. Fitted to them, it would find nothing.
        """
        starts, own = (1 - np.median(values[~self.labels]) for values in (self._start_similarity, similarity))
        calibration = self.parent.calibration
        gain = calibration.gain * float(starts / max(own, 1e-3))
        return Logistic(gain=gain, bias=calibration.logit(1.0) - gain)

    def verdict(self, measured: dict[str, Array]) -> Verdict:
        comparison = self._comparison(measured)
        if comparison is None:
            text = (
                "The starting model is kept unchanged, because adapting could not be checked: too few landmarks can be "
                "followed from frame to frame. Give a longer recording, with its frames in order."
            )
            return Verdict(text, good=None)
        figures = (
            f"In held-out frames, the adapted model re-finds {comparison.adapted:.0%} of the views of "
            f"{len(self.validation.class_names)} landmarks, and the starting model {comparison.start:.0%}."
        )
        if not comparison.is_clear_gain:
            return Verdict(
                f"The starting model is kept unchanged, because adapting was not clearly better. {figures}", None
            )
        limit = "That measures finding the same thing again. Finding another object of its kind takes labels to check."
        return Verdict(f"The adapted model is kept. {figures} {limit}", good=True)

    def illustrate(self, report: Report, network: nn.Module, measured: dict[str, Array]) -> None:
        if self.validation.class_names:
            report.text(
                "A landmark is a bright spot that the odometry follows through several frames. It is re-found when two "
                f"of its views are more alike than {1 - FALSE_SHARE:.0%} of the pairs of different landmarks."
            )
            scores = {"adapted": self.likeness(measured), "the starting model": self._start_similarity}
            report.picture("ROC curves on held-out landmarks", roc_picture(self.labels, scores))
