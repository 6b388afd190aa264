"""Two minutes of `fathomer depth train` on the first 80% of each development sequence, scored on the rest."""

import warnings

import numpy as np
from common import SEQUENCES, command, data, header, row, scratch
from depth_common import disparity_of, held_out, median_error, references

import fathomer


def trust(folder, frames):
    """How often SGBM is inside the error bars, and how many of these frames are taken for unfamiliar."""
    model, inside, flags = fathomer.load_depth(folder), [], []
    for left, reference in frames:
        result = model.predict(left)
        inside.append((np.abs(result.disparity - reference) <= 1.96 * result.uncertainty)[reference > 0].mean())
        flags.append(result.unfamiliar)
    return 100 * np.mean(inside), 100 * np.mean(flags)


header(
    "sequence",
    "seconds",
    "steps",
    "error, %",
    "median map of the training frames, %",
    "in the 95% interval, %",
    "flagged, %",
)
for name, count in SEQUENCES.items():
    with scratch() as out:
        seconds, *_ = command(
            "depth", "train", data(f"stereo/{name}"), "--frames", f":{count}", "--minutes", 2, "--out", out
        )
        frames = held_out(name)
        with warnings.catch_warnings(action="ignore"):
            median_map = np.nanmedian(
                [disparity for _, disparity in references(name, f":{count}:{1 + count // 40}")], axis=0
            )
        errors = (median_error(disparity_of(out), frames), median_error(lambda _, guess=median_map: guess, frames))
        row(name, seconds, fathomer.info(out)["training"]["steps"], *errors, *trust(out, frames))
