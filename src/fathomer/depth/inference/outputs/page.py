"""The page of one prediction: its depth, a ruler, and the surface in 3D."""

import base64
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from fathomer.core.arrays import Array, size_of
from fathomer.depth.inference.measuring import COARSE_FACTOR, EDGE_SLOPE, TILT_SHARE
from fathomer.depth.inference.outputs.cloud import triangles
from fathomer.depth.inference.outputs.colours import known_values
from fathomer.depth.inference.result import UNFAMILIAR, Prediction
from fathomer.io.images import resize
from fathomer.reports.page import Report, data_url

# These keep a page to a few megabytes, and quick to turn without a graphics card.
_MOST_RULER_CELLS = 340_000
_MOST_VERTICES = 60_000
_WIDEST_PICTURE_PX = 1920
_RAY_STEP_PX = 16  # rays change smoothly, so the page interpolates them


def add_prediction(report: Report, result: Prediction, preview: Array) -> Report:
    """Add a prediction's verdict and pictures to a page. Measuring and the 3D view need a calibration."""
    if result.unfamiliar:
        report.verdict(f"This frame is {UNFAMILIAR[result.eyes]}.", good=False)
    report.verdict(_summary(result))
    if result.depth is None:
        return report.picture("Frame", result.image).picture("Disparity, dimmed where it is a guess", preview)
    scripts = Path(__file__).parent
    report.widget("Measure", scripts / "ruler.js", _ruler_data(result))
    report.picture("Depth, dimmed where it is a guess", preview)
    return report.widget("The surface in 3D, without its uncertain parts", scripts / "cloud.js", _cloud_data(result))


def _summary(result: Prediction) -> str:
    values, uncertainty = known_values(result.values), known_values(result.uncertainty)
    if values.size == 0:
        return f"This frame shows no scene, so it has no {result.quantity}."
    low, median, high = np.percentile(values, [5, 50, 95])
    unit = result.unit
    text = (
        f"From {'one eye' if result.eyes == 1 else 'both eyes'}, the median {result.quantity} is {median:.1f} {unit}, "
        f"and nine tenths of the picture lie between {low:.1f} and {high:.1f} {unit}. "
        f"A typical pixel is uncertain by {np.median(uncertainty):.1f} {unit} (one standard deviation)."
    )
    return text if result.depth is not None else f"{text} A calibration would give millimetres."


def _packed(values: Array, kind: str = "<f4") -> str:
    """An array's bytes as text."""
    return base64.b64encode(values.astype(kind).tobytes()).decode()


def _thinning(result: Prediction, most: int) -> tuple[int, tuple[slice, slice]]:
    """The side of square cells of which the picture has at most this many, and their middle pixels."""
    step = int(np.ceil(np.sqrt(result.disparity.size / most)))
    return step, np.s_[step // 2 :: step, step // 2 :: step]


def _ruler_data(result: Prediction) -> dict[str, Any]:
    surface = result.surface
    width, height = size_of(result.image)
    step, middles = _thinning(result, _MOST_RULER_CELLS)
    columns, rows = (np.arange(0, length + _RAY_STEP_PX, _RAY_STEP_PX) for length in (width, height))
    ray_pixels = np.dstack(np.meshgrid(columns, rows)).reshape(-1, 2).astype(float)
    scale = min(_WIDEST_PICTURE_PX / width, 1)
    return {
        "image": data_url(resize(result.image, (round(width * scale), round(height * scale)))),
        "size": (width, height),
        "step": step,
        "grid": size_of(surface.depth[middles]),
        "depth": _packed(surface.depth[middles]),
        "uncertainty": _packed(surface.uncertainty[middles]),
        "rays": _packed(surface.camera.rays(ray_pixels)[:, :2]),
        "rayStep": _RAY_STEP_PX,
        "rayColumns": len(columns),
        "piece": surface.piece_px,
        "coarseFactor": COARSE_FACTOR,
        "tiltShare": TILT_SHARE,
        "edgeSlope": EDGE_SLOPE,
    }


def _cloud_data(result: Prediction) -> dict[str, Any]:
    step, middles = _thinning(result, _MOST_VERTICES)
    # A cell must be reliable throughout, or a triangle could bridge an edge that runs between two middles.
    kept = cv2.erode(result.reliable().view(np.uint8), np.ones((step, step), np.uint8))[middles] > 0
    return {
        "points": _packed(result.points()[middles][kept].T),
        "colours": _packed(result.image[middles][kept], "u1"),
        "triangles": _packed(triangles(kept).T, "<u2"),
    }
