"""Two minutes of `fathomer depth train` on the first 80% of each development sequence, scored on the rest."""

import numpy as np
from common import SEQUENCES, command, data, header, row, scratch
from depth_common import disparity_of, held_out, median_error, references

import fathomer


def trust(folder, frames):
    """In percent: how often SGBM is inside the 95% interval, and how many frames are taken for unfamiliar."""
    model, inside, flags = fathomer.load_depth(folder), [], []
    for left, reference in frames:
        result = model.predict(left)
        is_inside = np.abs(result.disparity - reference) <= 1.96 * result.uncertainty
        inside.append(is_inside[reference > 0].mean())
        flags.append(result.unfamiliar)
    return 100 * np.mean(inside), 100 * np.mean(flags)


def median_map_error(name, frames):
    """Of one fixed guess: each pixel's median disparity in at most 40 of the training frames."""
    count = SEQUENCES[name]
    disparities = [disparity for _, disparity in references(name, f":{count}:{1 + count // 40}")]
    median_map = np.ma.median(np.ma.masked_invalid(disparities), axis=0).filled(np.nan)
    return median_error(lambda _: median_map, frames)


def main():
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
            footage = data(f"stereo/{name}")
            seconds, *_ = command("depth", "train", footage, "--frames", f":{count}", "--minutes", 2, "--out", out)
            frames, steps = held_out(name), fathomer.info(out)["training"]["steps"]
            errors = median_error(disparity_of(out), frames), median_map_error(name, frames)
            row(name, seconds, steps, *errors, *trust(out, frames))


if __name__ == "__main__":
    main()
