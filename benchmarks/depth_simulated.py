"""`fast` against its rivals on unseen simulated scenes, and how good its uncertainty is there."""

import argparse

import numpy as np
from common import header, row, scratch
from depth_common import mae_mm, simulated

import fathomer
from fathomer.depth.evaluation.metrics import ause
from fathomer.io.images import as_image

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--minutes", type=float, nargs="*", default=[1, 20], help="the budgets to train each preset for")
parser.add_argument("--presets", nargs="*", default=["fast", "resnet18-unet", "monodepth", "paper-ssim"])
options = parser.parse_args()


def uncertainty(folder, frames):
    model, rows = fathomer.load_depth(folder), []
    for file, truth in frames:
        result = model.predict(file)
        flipped = model.predict(as_image(file)[:, ::-1]).depth[:, ::-1]
        known = np.isfinite(result.depth)
        errors, deviations = np.abs(result.depth - truth)[known], result.uncertainty[known]
        rows.append(
            (
                ause(errors, deviations),
                ause(errors, np.abs(result.depth - flipped)[known]),
                100 * np.mean(errors <= 1.96 * deviations),
            )
        )
    return np.mean(rows, axis=0)


with scratch() as folder:
    footage, unseen = simulated(folder)
    header("preset", "minutes", "steps", "MAE, mm", "AUSE, mm", "AUSE of flip consistency", "in the 95% interval, %")
    constant = np.median([np.load(file) for file in footage.glob("depth/*")])
    row(
        "the median training depth", None, None, np.mean([np.abs(truth - constant) for _, truth in unseen]), *[None] * 3
    )
    for minutes in options.minutes:
        for preset in options.presets:
            config = {"size": (320, 256), "training": {"validations": 4}}
            model = fathomer.depth.train(
                footage, folder / "model", preset=preset, minutes=minutes, config=config, overwrite=True
            )
            extras = uncertainty(model.path, unseen) if preset == "fast" else [None] * 3
            row(preset, minutes, model.manifest.training["steps"], mae_mm(model.path, unseen), *extras)
