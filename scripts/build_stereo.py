"""Rebuild src/fathomer/depth/bundled/stereo: fit the two-eye matcher's error bars to simulated scenes."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from scipy.optimize import Bounds, minimize

from fathomer.core.arrays import size_of
from fathomer.depth.data.simulation.footage import simulate_stereo
from fathomer.depth.two_eyes.matcher import match_eyes
from fathomer.depth.two_eyes.resizing import enlarge
from fathomer.depth.two_eyes.settings import BUNDLED, ErrorWeights, StereoSettings
from fathomer.io.images import as_image, resize
from fathomer.runtime.model_folder import Manifest, save_model

SEED = 2000  # benchmarks and tests use lower seeds, so their scenes are unseen
# Size, focal length in pixels, baseline in mm, and whether the scenes are hard.
RIGS = [
    ((640, 512), 576, 5.0, True),
    ((720, 576), 480, 4.0, True),
    ((480, 384), 500, 4.0, True),
    ((480, 384), 400, 5.0, False),
]
PIXELS_EACH = 3000
COVERED, DEVIATIONS = 0.95, 1.96
# Two causes are known from first principles, and gross errors elsewhere must not talk them down: the calibration's
# assumed error, and the noise that is left after averaging about 600 independent pixels.
LEAST_WEIGHTS = {"calibration": 1.0, "blank": 0.04}
CAUSES = list(ErrorWeights.model_fields)
UNFITTED = StereoSettings(error_weights=dict.fromkeys(CAUSES, 1))


def sample_errors(footage, focal_px, baseline_mm, rng):
    """For some pixels of each pair: one column for each cause of error, and the error itself."""
    for file in sorted(footage.glob("left/*.png")):
        left, right = as_image(file), as_image(footage / "right" / file.name)
        truth = focal_px * baseline_mm / np.load(footage / "depth" / f"{file.stem}.npy")
        match = match_eyes(left, right, UNFITTED)
        pixels = rng.choice(np.flatnonzero(np.isfinite(truth)), PIXELS_EACH)
        causes = [resize(match.error_causes[name], size_of(left)).flat[pixels] for name in CAUSES]
        yield np.column_stack(causes), np.abs(enlarge(match.disparity, size_of(left)) - truth).flat[pixels]


def fit_weights(causes, errors):
    """The weights at which the interval is the 95th percentile of the error, whatever its cause.

    This is quantile regression on logarithms, so that narrow bars count as much as wide ones.
    """
    units = causes.mean(axis=0, dtype=float)  # the optimiser does best with causes of one size
    squares, log_errors = np.square(causes / units), np.log(errors + 1e-6)

    def loss_and_gradient(weights):
        variances = squares @ weights**2
        excess = log_errors - np.log(DEVIATIONS * np.sqrt(variances))
        slopes = np.where(excess > 0, COVERED, COVERED - 1)
        return np.mean(slopes * excess), -weights * ((slopes / variances) @ squares) / len(errors)

    least = np.array([LEAST_WEIGHTS.get(name, 0.01) for name in CAUSES]) * units
    start = np.maximum(np.median(errors), least)
    return minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=Bounds(least), tol=1e-12).x / units


def build(work, scenes_each, out):
    rng, samples = np.random.default_rng(SEED), []
    for number, (size, focal_px, baseline_mm, hard) in enumerate(RIGS):
        footage = work / f"rig-{number}-{scenes_each}"
        if len(list(footage.glob("depth/*.npy"))) < scenes_each:
            simulate_stereo(footage, scenes_each, 1, size, focal_px, baseline_mm, SEED + number, hard)
        samples += sample_errors(footage, focal_px, baseline_mm, rng)
    causes = np.concatenate([causes for causes, _ in samples])
    errors = np.concatenate([errors for _, errors in samples])
    weights = fit_weights(causes, errors)

    settings = StereoSettings(error_weights=dict(zip(CAUSES, weights.round(4).tolist(), strict=True)))
    coverage = np.mean(errors <= DEVIATIONS * np.linalg.norm(causes * weights, axis=1))
    manifest = Manifest(
        task="stereo",
        preset="classical",
        parameters=len(weights),
        config=settings.model_dump(mode="json"),
        wirings=(),
        details={},
        training={"data": "simulated", "pairs": len(samples), "coverage_95": round(float(coverage), 3)},
    )
    save_model(out, manifest, files={})
    print(json.dumps(manifest.config | manifest.training, indent=2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, help="a folder that keeps the scenes, so that a second run resumes")
    parser.add_argument("--scenes", type=int, default=30, help="for each of the four rigs")
    parser.add_argument("--out", type=Path, default=BUNDLED)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        build(options.work or Path(scratch), options.scenes, options.out)
