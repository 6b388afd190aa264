"""An evaluation's figures, as plain values and in words."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from fathomer.depth.evaluation.metrics import BAD_THRESHOLDS_PX, DELTA_BASE, DELTA_POWERS
from fathomer.depth.inference.result import UNFAMILIAR
from fathomer.reports.table import Table

GROUPS = {
    "depth": "Depth against the truth",
    "depth_median_scaled": "Shape against the truth: depth scaled to each frame's true median",
    "depth_non_occluded": "Depth against the truth, where both eyes see the point",
    "disparity": "Disparity against the truth",
    "disparity_non_occluded": "Disparity against the truth, where both eyes see the point",
    "view": "Without the truth, by proxies",
}
"""Each group of figures, and its title."""

_CLEARLY_BETTER = 0.5  # times the constant's error


class _Wording(NamedTuple):
    """How a figure is put to people."""

    name: str
    unit: str
    best: str

    def scaled(self, value: float | None) -> float | None:
        return 100 * value if value is not None and self.unit == "%" else value

    @property
    def label(self) -> str:
        return f"{self.name}, {self.unit}" if self.unit else self.name


_METRICS = {
    "mae_mm": _Wording("Mean absolute error", "mm", "lower"),
    "rmse_mm": _Wording("Root mean square error", "mm", "lower"),
    "abs_rel": _Wording("Mean relative error", "%", "lower"),
    **{f"delta_{n}": _Wording(f"Within a factor of {DELTA_BASE**n:.2f}", "%", "higher") for n in DELTA_POWERS},
    "epe_px": _Wording("Mean absolute error", "px", "lower"),
    **{f"bad_{limit:g}": _Wording(f"Off by more than {limit:g} px", "%", "lower") for limit in BAD_THRESHOLDS_PX},
    "coverage": _Wording("True pixels that have a value", "%", "higher"),
    "within_95": _Wording("Truth inside the 95% interval", "%", "near 95"),
    "median_error": _Wording("Median difference from SGBM", "%", "lower"),
    "ssim": _Wording("SSIM of the warped right eye, whole frame", "", "nearer 1"),
    "ssim_valid": _Wording("SSIM of the warped right eye, lit pixels", "", "nearer 1"),
}
# The figure that a verdict quotes is the first of these that there is.
_HEADLINES = (
    ("depth", "mae_mm", "Mean error against the true depth"),
    ("disparity", "epe_px", "Mean error against the true disparity"),
    ("view", "median_error", "This footage has no truth. Median difference from SGBM, which is only a proxy"),
)


@dataclass(frozen=True)
class Evaluation:
    """Means over frames; for SCARED, over keyframes.

    The methods are "model", which is the one that was named, "constant" and "sgbm". Beside a one-eye model,
    "stereo" is the bundled two-eye one.
    """

    frames: int
    protocol: str
    metrics: dict[str, dict[str, dict[str, float]]]  # by group, method and metric
    keyframes: dict[str, dict[str, float]]  # SCARED's MAE in mm, by keyframe and method
    eyes: int = 1  # how many the model sees
    unfamiliar_frames: int = 0

    @property
    def methods(self) -> dict[str, str]:
        """What each method is called in tables."""
        models = {"model": "one eye", "stereo": "two eyes"} if self.eyes == 1 else {"model": "two eyes"}
        return models | {"constant": "constant", "sgbm": "SGBM"}

    def verdict(self) -> tuple[str, bool | None]:
        """The main figure in words, and whether it is clearly better than a constant's; None if only a little."""
        for group, metric, opening in _HEADLINES:
            figures = {method: values.get(metric, np.nan) for method, values in self.metrics.get(group, {}).items()}
            if np.isnan(figures.get("model", np.nan)):
                continue
            wording = _METRICS[metric]
            parts = [
                f"{name} {wording.scaled(figures[method]):.2f} {wording.unit}"
                for method, name in self.methods.items()
                if np.isfinite(figures.get(method, np.nan))
            ]
            text = f"{opening}: {', '.join(parts)}."
            if figures["model"] >= figures["constant"]:
                return f"The model is no better than one constant disparity. {text}", False
            if figures["model"] > _CLEARLY_BETTER * figures["constant"]:
                return f"The model is only a little better than one constant disparity. {text}", None
            return text, True
        return "The model could not be scored: no pixel has both a prediction and something to compare it with.", False

    @property
    def warning(self) -> str | None:
        """About the frames that the model flagged, if there are any."""
        if self.unfamiliar_frames == 0:
            return None
        return f"{self.unfamiliar_frames} of {self.frames} frames are {UNFAMILIAR[self.eyes]}."

    def to_json(self) -> dict[str, Any]:
        """As plain values."""
        counts = {"frames": self.frames, "unfamiliar_frames": self.unfamiliar_frames}
        return {**counts, "protocol": self.protocol, "eyes": self.eyes, **self.metrics, "keyframes": self.keyframes}

    def tables(self) -> list[Table]:
        """For people. SCARED's come first, in the paper's layout."""
        datasets = groupby(self.keyframes, key=lambda name: name.split("/")[0])
        tables = [self._keyframe_table(dataset, list(keyframes)) for dataset, keyframes in datasets]
        return tables + [self._group_table(group) for group in self.metrics]

    def _keyframe_table(self, dataset: str, keyframes: Sequence[str]) -> Table:
        rows = []
        for method, name in self.methods.items():
            errors = [self.keyframes[keyframe].get(method, np.nan) for keyframe in keyframes]
            rows.append([name, *errors, float(np.mean(errors))])
        header = ["", *(keyframe.split("/")[1] for keyframe in keyframes), "average"]
        return Table(f"{dataset}: mean absolute error in mm", header, rows)

    def _group_table(self, group: str) -> Table:
        rows = []
        for metric, wording in _METRICS.items():
            values = [self.metrics[group].get(method, {}).get(metric) for method in self.methods]
            if any(value is not None for value in values):
                rows.append([wording.label, *map(wording.scaled, values), wording.best])
        return Table(GROUPS[group], ["", *self.methods.values(), "better"], rows)
