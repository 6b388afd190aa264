"""Every method's depth for one pair, and its figures."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from fathomer.core.arrays import Array
from fathomer.depth.data.capture import Capture
from fathomer.depth.data.check import Check
from fathomer.depth.data.clip import Clip, Pair
from fathomer.depth.data.truth import Truth
from fathomer.depth.evaluation.metrics import depth_errors, disparity_errors, share_in_interval, ssim_map
from fathomer.depth.geometry.rectification import unrectified_depth, unrectify
from fathomer.depth.inference.loading import Model
from fathomer.depth.inference.one_eye.view import View
from fathomer.depth.inference.result import Prediction
from fathomer.depth.inference.two_eyes.model import StereoModel
from fathomer.depth.matching import is_dark, sample_rows, sgbm

Measure = Callable[[Array, Array], dict[str, float]]

_SGBM_LEAST_RANGE_PX = 128
_SGBM_SHARE_OF_SEARCH = 0.7  # of the range that training searches, which leaves room for frames that were not sampled


class Key(NamedTuple):
    """Where a figure stands in an evaluation."""

    group: str
    method: str
    metric: str


Figures = dict[Key, float]


@dataclass(frozen=True)
class Answer:
    """One method's maps, in the pixels of the left picture as it was filmed."""

    disparity: Array
    depth: Array | None
    uncertainty: Array | None = None  # of the depth; or of the disparity, if there is no depth


@dataclass(frozen=True)
class ScoredPair:
    """All that an evaluation takes from one pair."""

    pair: Pair
    truth: Truth | None
    answers: dict[str, Answer]  # by method
    figures: Figures
    errors_against_sgbm: dict[str, Array]  # relative, at every pixel that SGBM matched
    unfamiliar: bool  # to the model that is being scored


@dataclass(frozen=True)
class Scorer:
    """Scores the pairs of one clip by some models, a constant disparity and SGBM."""

    models: Mapping[str, Model]  # by method; the one being scored is "model"
    clip: Clip
    check: Check

    def score(self, pair: Pair, truth: Truth | None) -> ScoredPair:
        """Every method is given the same rectified pair."""
        left, right = self.clip.rectified(pair)
        rectified = pair._replace(left=left, right=right)
        predictions = {method: self._predict(model, rectified) for method, model in self.models.items()}
        constant = self.check.median_disparity_px or 0.0
        disparities = {method: result.disparity for method, result in predictions.items()}
        disparities["constant"] = np.full(left.shape[:2], constant, np.float32)
        disparities["sgbm"] = self._sgbm(left, right)

        figures: Figures = {}
        answers = {}
        for method, disparity in disparities.items():
            answers[method] = self._answer(method, disparity, predictions.get(method))
            whole = _filled(disparity, constant) if method == "sgbm" else disparity
            groups = {"view": _view_figures(left, right, whole)}
            if truth is not None:
                groups |= _truth_figures(answers[method], truth)
            for group, values in groups.items():
                figures |= {Key(group, method, metric): value for metric, value in values.items()}
        errors = self._errors_against_sgbm(disparities)
        return ScoredPair(pair, truth, answers, figures, errors, predictions["model"].unfamiliar)

    @property
    def _offset_px(self) -> float:
        return 0.0 if self.clip.calibration is None else self.clip.calibration.rig.disparity_offset_px

    def _predict(self, model: Model, rectified: Pair) -> Prediction:
        calibration = None if self.clip.calibration is None else self.clip.calibration.rectified()
        if isinstance(model, StereoModel):
            return model.predict_pair(rectified, replace(self.clip, calibration=calibration, overlays=(None, None)))
        return model.predict_view(rectified.left, View(Capture(eye_size=self.clip.size), calibration))

    def _sgbm(self, left: Array, right: Array) -> Array:
        assert self.check.disparity_px is not None
        low, high = self.check.search_range_px(self._offset_px)
        reaches_zero = self.check.disparity_px[0] < 1
        return sgbm(left, right, low if reaches_zero else 0, max(_SGBM_LEAST_RANGE_PX, _SGBM_SHARE_OF_SEARCH * high))

    def _answer(self, method: str, rectified_disparity: Array, prediction: Prediction | None) -> Answer:
        calibration, size = self.clip.calibration, self.clip.size
        disparity = unrectify(rectified_disparity, calibration, size)
        uncertainty = None if prediction is None else unrectify(prediction.uncertainty, calibration, size)
        if calibration is None:
            return Answer(disparity, None, uncertainty)
        plausible = disparity
        if method == "sgbm":  # a mismatch near zero disparity is metres away, and would swamp the mean error
            lowest, _ = self.check.search_range_px(self._offset_px)
            plausible = np.where(disparity > lowest, disparity, np.nan)
        return Answer(disparity, unrectified_depth(plausible, calibration, size), uncertainty)

    def _errors_against_sgbm(self, disparities: Mapping[str, Array]) -> dict[str, Array]:
        """Of disparity plus the principal points' offset, since that is what depth is inversely proportional to."""
        matched = disparities["sgbm"] + self._offset_px > 0
        parallaxes = {method: disparity[matched] + self._offset_px for method, disparity in disparities.items()}
        reference = parallaxes.pop("sgbm")
        return {method: np.abs(parallax / reference - 1) for method, parallax in parallaxes.items()}


def _filled(disparity: Array, fallback: float) -> Array:
    """Holes take the last value to their left, or else the first to their right. A view cannot be warped by a hole."""
    known = np.isfinite(disparity)
    first_known = known.argmax(axis=1)[:, None]
    columns = np.maximum.accumulate(np.where(known, np.arange(disparity.shape[1]), first_known), axis=1)
    return np.nan_to_num(np.take_along_axis(disparity, columns, axis=1), nan=fallback)


def _view_figures(left: Array, right: Array, disparity: Array) -> dict[str, float]:
    """How like the left eye the right one is, once it has been warped by the disparity."""
    similarity = ssim_map(left, sample_rows(right, disparity, cv2.BORDER_REPLICATE))
    right_is_lit = sample_rows(255 - is_dark(right), disparity) == 255
    valid = right_is_lit & (is_dark(left) == 0)
    return {"ssim": float(similarity.mean()), "ssim_valid": float(similarity[valid].mean()) if valid.any() else np.nan}


def _truth_figures(answer: Answer, truth: Truth) -> dict[str, dict[str, float]]:
    """The figures against the truth, by group."""
    groups: dict[str, dict[str, float]] = {}
    if answer.depth is not None and truth.depth_mm is not None:
        groups |= _compared("depth", answer.depth, answer.uncertainty, truth.depth_mm, truth.occluded, depth_errors)
        both = np.isfinite(answer.depth) & _is_known(truth.depth_mm)
        if both.any():
            predicted, true = answer.depth[both], truth.depth_mm[both]
            groups["depth_median_scaled"] = depth_errors(predicted * (np.median(true) / np.median(predicted)), true)
    if truth.disparity_px is not None:
        in_pixels = answer.uncertainty if answer.depth is None else None
        true, occluded = truth.disparity_px, truth.occluded
        groups |= _compared("disparity", answer.disparity, in_pixels, true, occluded, disparity_errors)
    return groups


def _compared(
    group: str, predicted: Array, uncertainty: Array | None, true: Array, occluded: Array | None, measure: Measure
) -> dict[str, dict[str, float]]:
    """Figures over the true pixels that have a prediction; and again without occlusions, where those are marked."""
    regions = {group: _is_known(true)}
    if occluded is not None:
        regions[f"{group}_non_occluded"] = regions[group] & ~occluded
    groups = {}
    for name, region in regions.items():
        scored = region & np.isfinite(predicted)
        if scored.any():
            groups[name] = measure(predicted[scored], true[scored]) | {"coverage": float(scored.sum() / region.sum())}
            if uncertainty is not None:
                groups[name]["within_95"] = share_in_interval(predicted[scored] - true[scored], uncertainty[scored])
    return groups


def _is_known(true: Array) -> Array:
    return np.isfinite(true) & (true > 0)
