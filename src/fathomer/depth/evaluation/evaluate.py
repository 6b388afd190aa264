"""Scoring a depth model by the protocol that suits the data, beside a constant disparity and SGBM."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import cv2
import numpy as np

from fathomer.core.arrays import Array, PathLike, size_of
from fathomer.core.concurrency import threaded_map
from fathomer.core.errors import InputError
from fathomer.core.progress import tracked
from fathomer.depth.data.capture import Capture
from fathomer.depth.data.check import Check, require_usable
from fathomer.depth.data.clip import Clip, Pair
from fathomer.depth.data.options import FootageOptions
from fathomer.depth.data.source import open_stereo, with_known_rig
from fathomer.depth.data.truth import Truth
from fathomer.depth.evaluation.metrics import RunningMedian, depth_errors, disparity_errors, ssim_map
from fathomer.depth.geometry.rectification import unrectified_depth, unrectify
from fathomer.depth.inference.model import DepthModel, load_depth
from fathomer.depth.inference.view import View
from fathomer.depth.matching import is_dark, sample_rows, sgbm
from fathomer.io.files import output_folder
from fathomer.io.images import resize
from fathomer.reports.colour_maps import colourise
from fathomer.reports.page import Report
from fathomer.reports.pictures import captioned, grid
from fathomer.reports.table import Table

METHODS = ("model", "constant", "sgbm")
_LEAST_SCARED_COVERAGE = 0.1
_GROUPS = {
    "view": "Without ground truth: SSIM of the warped view, and median relative disparity error against SGBM (a proxy)",
    "depth": "Depth against the truth, unscaled (coverage is the share of true pixels that have a prediction)",
    "depth_median_scaled": "Depth against the truth, scaled to each frame's true median",
    "depth_non_occluded": "Depth against the truth, without occlusions",
    "disparity": "Disparity against the truth",
    "disparity_non_occluded": "Disparity against the truth, without occlusions",
}
Figures = dict[tuple[str, str, str], float]
"""By group, method and metric."""


@dataclass(frozen=True)
class Evaluation:
    """Means over frames; for SCARED, over keyframes."""

    frames: int
    protocol: str
    metrics: dict[str, dict[str, dict[str, float]]]  # by group, method and metric
    keyframes: dict[str, dict[str, float]]  # SCARED's MAE in mm, by keyframe and method

    def to_json(self) -> dict[str, Any]:
        """As plain values."""
        return {"frames": self.frames, "protocol": self.protocol, **self.metrics, "keyframes": self.keyframes}

    def tables(self) -> list[Table]:
        """For people; SCARED's come first, in the paper's layout."""
        tables = []
        for dataset, members in groupby(self.keyframes, lambda name: name.split("/")[0]):
            names = list(members)
            rows = [[self.keyframes[name].get(method, np.nan) for name in names] for method in METHODS]
            header = ["", *(name.split("/")[1] for name in names), "average"]
            tables.append(
                Table(
                    f"{dataset}: MAE in mm",
                    header,
                    [[m, *row, float(np.mean(row))] for m, row in zip(METHODS, rows, strict=True)],
                )
            )
        for group, methods in self.metrics.items():
            names = list(dict.fromkeys(name for values in methods.values() for name in values))
            tables.append(
                Table(
                    _GROUPS[group],
                    ["", *names],
                    [[method, *map(values.get, names)] for method, values in methods.items()],
                )
            )
        return tables


def _filled(disparity: Array, fallback: float) -> Array:
    """Holes take the last value to their left, since a view cannot be warped through a hole."""
    columns = np.where(np.isfinite(disparity), np.arange(disparity.shape[1]), np.isfinite(disparity).argmax(1)[:, None])
    return np.nan_to_num(np.take_along_axis(disparity, np.maximum.accumulate(columns, axis=1), 1), nan=fallback)


def _view_figures(left: Array, right: Array, disparity: Array) -> dict[str, float]:
    similarity = ssim_map(left, sample_rows(right, disparity, cv2.BORDER_REPLICATE))
    valid = (is_dark(left) == 0) & (sample_rows(255 - is_dark(right), disparity) == 255)
    return {"ssim": float(similarity.mean()), "ssim_valid": float(similarity[valid].mean()) if valid.any() else np.nan}


def _truth_figures(truth: Truth, depth: Array | None, disparity: Array) -> Iterator[tuple[str, dict[str, float]]]:
    """Each group's figures, over the true pixels that have a prediction."""
    for group, predicted, true, measure in (
        ("depth", depth, truth.depth_mm, depth_errors),
        ("disparity", disparity, truth.disparity_px, disparity_errors),
    ):
        if predicted is None or true is None:
            continue
        known = np.isfinite(true) & (true > 0)
        for suffix, wanted in {
            "": known,
            "_non_occluded": known & ~truth.occluded if truth.occluded is not None else known & False,
        }.items():
            if (scored := wanted & np.isfinite(predicted)).any():
                ours, theirs = predicted[scored], true[scored]
                yield group + suffix, measure(ours, theirs) | {"coverage": float(scored.sum() / wanted.sum())}
                if group + suffix == "depth":
                    yield "depth_median_scaled", measure(ours * (np.median(theirs) / np.median(ours)), theirs)


@dataclass(frozen=True)
class _Frame:
    figures: Figures
    against_sgbm: dict[str, Array]
    left: Array
    disparities: dict[str, Array]


def _score(model: DepthModel, clip: Clip, check: Check, pair: Pair, truth: Truth | None) -> _Frame:
    left, right = clip.rectified(pair)
    calibration = clip.calibration
    low, high = check.search_range_px(calibration.rig.disparity_offset_px if calibration else 0.0)
    view = View(Capture(eye_size=clip.size), calibration and calibration.rectified())
    constant = check.median_disparity_px or 0.0
    disparities = {
        "model": model.predict_view(left, view).disparity,
        "constant": np.full(left.shape[:2], constant, np.float32),
        "sgbm": sgbm(left, right, low if check.disparity_px and check.disparity_px[0] < 1 else 0, max(128, 0.7 * high)),
    }
    figures: Figures = {}
    for method, disparity in disparities.items():
        groups = [("view", _view_figures(left, right, _filled(disparity, constant) if method == "sgbm" else disparity))]
        if truth is not None:
            given = unrectify(disparity, calibration, clip.size)
            # A mismatch near zero disparity is metres away, and would swamp SGBM's mean error in depth.
            plausible = np.where(given > low, given, np.nan) if method == "sgbm" else given
            depth = unrectified_depth(plausible, calibration, clip.size) if calibration else None
            groups += _truth_figures(truth, depth, given)
        figures |= {(group, method, name): value for group, values in groups for name, value in values.items()}
    known = disparities["sgbm"] > 0
    errors = {method: np.abs(disparities[method][known] / disparities["sgbm"][known] - 1) for method in METHODS[:2]}
    return _Frame(figures, errors, left, disparities)


def _truth(clip: Clip, index: int) -> Truth | None:
    truth = clip.take.truth(index)
    if truth is None:
        return None
    maps = {name: values for name, values in vars(truth).items() if values is not None}
    if any(values.shape != clip.capture.eye_size[::-1] for values in maps.values()):
        raise InputError(
            clip.take.name, "its ground truth is not the size of its frames", "Use the data set as it was downloaded"
        )
    maps = {name: clip.capture.cropped(values) for name, values in maps.items()}
    if "depth_mm" not in maps and clip.calibration is not None:
        maps["depth_mm"] = clip.calibration.rig.depth_mm(maps["disparity_px"])
    too_sparse = clip.take.protocol == "scared" and np.isfinite(maps["depth_mm"]).mean() < _LEAST_SCARED_COVERAGE
    return None if too_sparse else Truth(**maps)


def _means(rows: Iterable[Figures]) -> Figures:
    values: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    for row in rows:
        for key, value in row.items():
            values[key] += [value] * bool(np.isfinite(value))
    return {key: float(np.mean(found)) for key, found in values.items() if found}


def evaluate(model: DepthModel | PathLike, data: PathLike, out: PathLike | None = None, **source: Any) -> Evaluation:
    """Score a model on stereo footage, and on its ground truth if it has any. With `out`, write a page."""
    options = FootageOptions.of(source)
    model = model if isinstance(model, DepthModel) else load_depth(model)
    known = [rig.calibration for rig in model.details.rigs if rig.calibration is not None]
    clips = [with_known_rig(clip, known, options.raw) for clip in open_stereo(data, options, "test")]
    medians = {method: RunningMedian() for method in METHODS[:2]}
    rows: dict[str, list[Figures]] = defaultdict(list)
    pictures: list[Array] = []
    for clip in clips:
        if known and clip.calibration is None:
            raise InputError(
                data, "it has no calibration, and is not from one rig that the model knows", "Give its --calibration"
            )
        check = require_usable(clip, data, timing=False)
        jobs = ((model, clip, check, pair, _truth(clip, pair[0])) for pair in clip.pairs(clip.indices))
        for frame in tracked(threaded_map(lambda job: _score(*job), jobs), clip.take.name, len(clip.indices)):
            for method, errors in frame.against_sgbm.items():
                medians[method].add(errors)
            if (
                out is not None
                and len(pictures) < 9
                and len(rows[clip.take.name]) % max(len(clip.indices) // 3, 1) == 0
            ):
                pictures += _pictures(frame, check)
            rows[clip.take.name].append(frame.figures)
    protocol, keyframes = clips[0].take.protocol, {name: _means(own) for name, own in rows.items()}
    means = _means(keyframes.values() if protocol == "scared" else (row for own in rows.values() for row in own))
    means |= {("view", method, "median_error"): median.value for method, median in medians.items()}
    metrics: dict[str, dict[str, dict[str, float]]] = {}
    for (group, method, name), value in sorted(means.items(), key=lambda item: list(_GROUPS).index(item[0][0])):
        metrics.setdefault(group, {}).setdefault(method, {})[name] = value
    per_keyframe = {
        name: {method: own[key] for method in METHODS if (key := ("depth", method, "mae_mm")) in own}
        for name, own in keyframes.items()
        if protocol == "scared"
    }
    result = Evaluation(sum(map(len, rows.values())), protocol, metrics, per_keyframe)
    if out is not None:
        report = Report(f"Depth evaluation: {data}").text(
            f"{result.frames} frames. SGBM sees both eyes; the model sees one."
        )
        report.tables(*result.tables()).picture("Disparity", grid(pictures, 3)).write(
            output_folder(out) / "report.html"
        )
    return result


def _pictures(frame: _Frame, check: Check) -> Sequence[Array]:
    width, height = size_of(frame.left)
    size, (low, high) = (400, round(400 * height / width)), check.disparity_px or (0, 1)
    maps = [
        captioned(colourise(resize(frame.disparities[m], size), 0.9 * low, 1.1 * high + 1, "px"), m)
        for m in ("model", "sgbm")
    ]
    return [captioned(resize(frame.left, size), "left eye"), *maps]
