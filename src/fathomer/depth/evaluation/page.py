"""An evaluation's page: the verdict, the tables, and a few frames beside their truth and errors."""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from fathomer.core.arrays import Array, size_of
from fathomer.depth.evaluation.result import Evaluation
from fathomer.depth.evaluation.scoring import ScoredPair
from fathomer.depth.inference.outputs.colours import range_of
from fathomer.io.images import resize
from fathomer.reports.colour_maps import colourise
from fathomer.reports.page import Report
from fathomer.reports.pictures import captioned, grid

_PANEL_WIDTH_PX = 360
_ERROR_PERCENTILE = 95


@dataclass(frozen=True)
class Example:
    """One frame's maps at the size of a panel, all in one unit."""

    name: str
    left: Array
    maps: dict[str, Array]  # by method
    truth: Array | None
    unit: str

    @classmethod
    def of(cls, scored: ScoredPair) -> "Example":
        """In millimetres, if there is a calibration."""
        width, height = size_of(scored.pair.left)
        size = _PANEL_WIDTH_PX, max(round(_PANEL_WIDTH_PX * height / width), 1)

        def small(values: Array) -> Array:
            return cv2.resize(values.astype(np.float32), size, interpolation=cv2.INTER_NEAREST)

        has_depth = scored.answers["model"].depth is not None
        maps = {}
        for method, answer in scored.answers.items():
            values = small(answer.disparity if answer.depth is None else answer.depth)
            if answer.uncertainty is not None:
                values[np.isnan(small(answer.uncertainty))] = np.nan
            maps[method] = values
        true = None
        if scored.truth is not None:
            true = scored.truth.depth_mm if has_depth else scored.truth.disparity_px
        truth = None if true is None else small(np.where(true > 0, true, np.nan))
        return cls(scored.pair.name, resize(scored.pair.left, size), maps, truth, "mm" if has_depth else "px")

    def picture(self, names: Mapping[str, str]) -> Array:
        """A column for the frame above its truth, or else above SGBM, and one for each method above its error."""
        reference_name, error_name = ("SGBM", "difference from SGBM") if self.truth is None else ("truth", "error")
        reference = self.maps["sgbm"] if self.truth is None else self.truth
        models = [method for method in names if method not in ("constant", "sgbm")]
        shown = models if self.truth is None else [*models, "sgbm"]
        known = np.isfinite(reference)
        low, high = range_of(_finite(values[known]) for values in [reference, *(self.maps[name] for name in models)])
        errors = {method: np.abs(self.maps[method] - reference) for method in shown}
        of_models = _finite(np.array([errors[method] for method in models]))
        worst = max(float(np.percentile(of_models, _ERROR_PERCENTILE)), 1.0) if of_models.size else 1.0

        def panel(values: Array, caption: str) -> Array:
            return captioned(colourise(values, low, high, self.unit, near_is_low=self.unit == "mm"), caption)

        upper, lower = [captioned(self.left, "left eye")], [panel(reference, reference_name)]
        for method in shown:
            upper.append(panel(self.maps[method], names[method]))
            lower.append(captioned(colourise(errors[method], 0, worst, self.unit), f"{names[method]}: {error_name}"))
        return grid(upper + lower, len(upper))


def _finite(values: Array) -> Array:
    return values[np.isfinite(values)]


def evaluation_page(data: object, result: Evaluation, examples: list[Example], partial: bool) -> Report:
    """The whole page."""
    report = Report(f"Depth evaluation: {data}")
    if partial:
        report.verdict(f"This evaluation is partial: it stopped after {result.frames} frames.", good=False)
    report.verdict(*result.verdict())
    if result.warning is not None:
        report.verdict(result.warning, good=False)
    report.text(
        f"Frames scored: {result.frames}. The constant is one disparity everywhere, the median of this footage. "
        "SGBM is OpenCV's stereo matching. It sees both eyes, and is scored only where it gives a value."
    )
    report.tables(*result.tables())
    for example in examples:
        report.picture(f"Frame {example.name}", example.picture(result.methods))
    return report
