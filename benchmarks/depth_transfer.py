"""`accurate` and `fast`, trained on the two calibrated Hamlyn sequences and tested on the heart."""

import argparse

import numpy as np
from common import data, header, row, scratch
from depth_common import median_error, references

import fathomer
from fathomer.core.hardware import keep_freed_memory

# The heart has no calibration. phantom-raw's, from the same centre at the same size, stands in for it.
HEART_RIG = {"focal_px": 391.7, "baseline_mm": 5.52}


def scores(model, frames):
    """In percent: the error as it is, the error after median scaling, and the frames taken for unfamiliar."""
    results = [(model.predict(left, **HEART_RIG), reference) for left, reference in frames]
    unscaled, scaled = (median_error(lambda result: result.disparity, results, scaled) for scaled in (False, True))
    return unscaled, scaled, 100 * np.mean([result.unfamiliar for result, _ in results])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=300)
    options = parser.parse_args()
    keep_freed_memory()
    sources = [
        {"data": str(data(f"stereo/hamlyn-{n}")), "calibration": str(data(f"calibration/orbslam/hamlyn{n}.yaml"))}
        for n in (6, 20)
    ]
    frames = references("heart-side-by-side.mp4", "::10")
    header("preset", "unscaled error, %", "median-scaled error, %", "frames flagged as unfamiliar, %")
    for preset in ("fast", "accurate"):
        with scratch() as out:
            fathomer.depth.train([], out, preset=preset, config={"sources": sources}, steps=options.steps)
            row(preset, *scores(fathomer.load_depth(out), frames))


if __name__ == "__main__":
    main()
