"""`accurate` and `fast`, trained on the two calibrated Hamlyn sequences and tested on the heart."""

import argparse

from common import data, header, row, scratch
from depth_common import median_error, references

import fathomer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=300)
options = parser.parse_args()

sources = [
    {"data": str(data(f"stereo/hamlyn-{n}")), "calibration": str(data(f"calibration/orbslam/hamlyn{n}.yaml"))}
    for n in (6, 20)
]
# The heart has no calibration. phantom-raw's, from the same centre at the same size, stands in for it.
rig = {"focal_px": 391.7, "baseline_mm": 5.52}
frames = references("heart-side-by-side.mp4", "::10")
header("preset", "unscaled error, %", "median-scaled error, %", "frames flagged as unfamiliar, %")
for preset in ("fast", "accurate"):
    with scratch() as out:
        model = fathomer.load_depth(
            fathomer.depth.train([], out, preset=preset, config={"sources": sources}, steps=options.steps).path
        )
        results = {id(left): model.predict(left, **rig) for left, _ in frames}
        errors = [
            median_error(lambda left, known=results: known[id(left)].disparity, frames, scaled)
            for scaled in (False, True)
        ]
        row(preset, *errors, 100 * sum(result.unfamiliar for result in results.values()) / len(frames))
