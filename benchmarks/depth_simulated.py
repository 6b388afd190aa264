"""`fast` against its rivals on unseen simulated scenes, and how good its uncertainty is there."""

import argparse

import numpy as np
from common import header, row, scratch
from depth_common import mae_mm, simulated

import fathomer
from fathomer.core.hardware import keep_freed_memory
from fathomer.depth.evaluation.metrics import ause
from fathomer.io.images import as_image

NO_UNCERTAINTY = None, None, None


def uncertainty_scores(folder, frames):
    """The AUSE of the error bars, that of the difference from the mirrored frame's depth, and the bars' coverage."""
    model, scores = fathomer.load_depth(folder), []
    for file, truth in frames:
        result = model.predict(file)
        known = np.isfinite(result.depth)
        errors, deviations = np.abs(result.depth - truth)[known], result.uncertainty[known]
        mirrored_depth = model.predict(as_image(file)[:, ::-1]).depth[:, ::-1]
        inconsistency = np.abs(result.depth - mirrored_depth)[known]
        coverage = 100 * np.mean(errors <= 1.96 * deviations)
        scores.append((ause(errors, deviations), ause(errors, inconsistency), coverage))
    return np.mean(scores, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, nargs="*", default=[1, 20], help="the budgets of each preset")
    parser.add_argument("--presets", nargs="*", default=["fast", "resnet18-unet", "monodepth", "paper-ssim"])
    options = parser.parse_args()
    keep_freed_memory()
    header("preset", "minutes", "steps", "MAE, mm", "AUSE, mm", "AUSE of flip consistency", "in the 95% interval, %")
    with scratch() as folder:
        footage, unseen = simulated(folder)
        constant = np.median([np.load(file) for file in footage.glob("depth/*")])
        constant_error = np.mean([np.abs(truth - constant) for _, truth in unseen])
        row("the median training depth", None, None, constant_error, *NO_UNCERTAINTY)
        shared = {"config": {"size": (320, 256), "training": {"validations": 4}}, "overwrite": True}
        for minutes in options.minutes:
            for preset in options.presets:
                model = fathomer.depth.train(footage, folder / "model", preset=preset, minutes=minutes, **shared)
                uncertainty = uncertainty_scores(model.path, unseen) if preset == "fast" else NO_UNCERTAINTY
                row(preset, minutes, model.manifest.training["steps"], mae_mm(model.path, unseen), *uncertainty)


if __name__ == "__main__":
    main()
