"""Two minutes of `fathomer depth train` on the first 80% of each development sequence, scored on the rest."""

import warnings

import numpy as np
from common import SEQUENCES, command, data, header, row, scratch
from depth_common import disparity_of, held_out, median_error, references

import fathomer

header("sequence", "seconds", "steps", "error, %", "median map of the training frames, %")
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
        row(name, seconds, fathomer.info(out)["training"]["steps"], *errors)
