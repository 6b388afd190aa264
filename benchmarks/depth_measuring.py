"""Distances, lengths along the surface and areas from both eyes, against the same figures on the CT surface."""

from dataclasses import replace

import numpy as np
from common import data, header, row

import fathomer

FIGURES_EACH_PAIR = 20
SIDE_MM = 20


def triangles_on(truth, rng):
    """Triangles of pixels whose sides are about SIDE_MM long, and which lie wholly on the CT surface."""
    known = np.argwhere(np.isfinite(truth.depth))[:, ::-1]
    found = 0
    for _ in range(50 * FIGURES_EACH_PAIR):
        x, y = known[rng.integers(len(known))]
        radius_px = SIDE_MM / np.sqrt(3) * truth.camera.focal_px / truth.depth[y, x]
        turns = rng.uniform(0, 2 * np.pi) + np.arange(3) * 2 * np.pi / 3
        corners = np.rint((x, y) + radius_px * np.column_stack([np.cos(turns), np.sin(turns)])).astype(int)
        in_frame = (corners >= 0).all() and (corners < truth.depth.shape[::-1]).all()
        if in_frame and np.isfinite(truth.depth[corners[:, 1], corners[:, 0]]).all() and truth.area(corners).value > 0:
            yield corners
            found += 1
            if found == FIGURES_EACH_PAIR:
                return


MEASURES = {
    "distance, mm": lambda result, corners: result.distance(corners[0], corners[1]),
    "length along the surface, mm": lambda result, corners: result.surface_length(corners[:2]),
    "area, square mm": lambda result, corners: result.area(corners),
}

footage, rng = data("stereo/opencas"), np.random.default_rng(0)
measured = {name: [] for name in MEASURES}
for result in fathomer.load_stereo().stream(footage):
    depth = np.load(footage / "depth" / f"{result.name}.npy")
    truth = replace(result, depth=np.where(depth > 0, depth, np.nan), uncertainty=np.zeros_like(depth))
    for corners in triangles_on(truth, rng):
        for name, measure in MEASURES.items():
            measured[name].append([measure(truth, corners).value, *measure(result, corners)])

header(
    "figure", "count", "true median", "median error", "median size of error", "median uncertainty", "in 95% interval"
)
for name, rows in measured.items():
    true, value, uncertainty = np.array(rows)[np.isfinite(rows).all(axis=1)].T
    error = value - true
    inside = f"{np.mean(np.abs(error) <= 1.96 * uncertainty):.1%}"
    row(name, len(true), np.median(true), np.median(error), np.median(np.abs(error)), np.median(uncertainty), inside)
