"""The page of one prediction: its point cloud, and a ruler."""

import base64
from dataclasses import replace
from pathlib import Path

import numpy as np

from fathomer.core.arrays import Array, size_of
from fathomer.depth.geometry.rig import ray_image
from fathomer.depth.inference.result import Prediction
from fathomer.io.images import resize
from fathomer.reports.page import Report, data_url

_MOST_CELLS, _MOST_POINTS = 150_000, 25_000
UNFAMILIAR = "unlike the training footage, so the scale cannot be trusted"


def _packed(values: Array, kind: str = "<f4") -> str:
    return base64.b64encode(values.astype(kind).tobytes()).decode()


def add_prediction(report: Report, result: Prediction, preview: Array) -> Report:
    """Add a prediction's pictures to a page; without a calibration, only the preview."""
    if result.unfamiliar:
        report.text(f"This frame is {UNFAMILIAR}.")
    if result.depth is None or result.camera is None:
        return report.picture("Frame", result.image).picture("Disparity. A calibration would give millimetres", preview)
    size = size_of(result.image)
    step = int(np.ceil((result.depth.size / _MOST_CELLS) ** 0.5))
    cells = np.s_[step // 2 :: step, step // 2 :: step]
    depth = result.depth[cells]
    camera = result.camera.windowed((0, 0, *size), size_of(depth))
    thinned = replace(result, depth=depth, uncertainty=result.uncertainty[cells], camera=camera)
    shown = np.flatnonzero(thinned.reliable())
    data = {
        "image": data_url(resize(result.image, size if size[0] <= 1600 else (1600, round(1600 * size[1] / size[0])))),
        "size": size,
        "step": step,
        "grid": size_of(depth),
        "rays": _packed(ray_image(result.camera, size)[cells][..., :2]),
        "depth": _packed(depth),
        "deviation": _packed(result.uncertainty[cells]),
        "colours": _packed(result.image[cells], "u1"),
        "shown": _packed(np.random.default_rng(0).permutation(shown)[:_MOST_POINTS], "<u4"),
    }
    return report.widget("Measure: click two points", Path(__file__).with_name("viewer.js"), data).picture(
        "Depth", preview
    )
