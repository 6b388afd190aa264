"""Data sets and scores that the depth benchmarks share."""

import csv

import numpy as np
from common import SEQUENCES, data

import fathomer
from fathomer.depth.data.options import FootageOptions
from fathomer.depth.data.source import open_stereo
from fathomer.depth.matching import sgbm


def references(name, frames):
    """Left frames with SGBM's disparity at full size, which is a proxy for the truth."""
    clip = open_stereo(data(f"stereo/{name}"), FootageOptions(frames=frames))[0]
    return [(pair.left, sgbm(pair.left, pair.right)) for pair in clip.pairs(clip.indices)]


def held_out(name):
    """The references of a development sequence's frames after those that are trained on."""
    return references(name, f"{SEQUENCES[name]}:")


def median_error(predict, frames, scaled=False):
    """In percent, over all pixels of all frames. A missing prediction counts as 100."""
    errors = []
    for left, reference in frames:
        known = reference > 0
        ratio = predict(left)[known] / reference[known]
        if scaled:
            ratio = ratio / np.nanmedian(ratio)
        errors.append(np.nan_to_num(np.abs(ratio - 1), nan=1))
    return 100 * float(np.median(np.concatenate(errors)))


def disparity_of(folder):
    """A model as the function that `median_error` takes."""
    model = fathomer.load_depth(folder)
    return lambda left: model.predict(left).disparity


def simulated(folder, scenes=320, test_seed=1000):
    """Simulated footage to train on, and frames of unseen scenes with their true depth."""
    training = fathomer.depth.simulate_stereo(folder / "simulated", scenes, frames_each=1, seed=100)
    unseen = fathomer.depth.simulate_stereo(folder / "unseen", scenes=40, frames_each=1, seed=test_seed)
    return training, [(file, np.load(unseen / "depth" / f"{file.stem}.npy")) for file in sorted(unseen.glob("left/*"))]


def mae_mm(folder, frames):
    """A model's mean absolute error, as a mean over frames."""
    model = fathomer.load_depth(folder)
    return float(np.mean([np.nanmean(np.abs(model.predict(file).depth - truth)) for file, truth in frames]))


def seconds_between_validations(folder):
    """From the log of a run that had two."""
    with (folder / "log.csv").open() as file:
        first, second = (float(line["seconds"]) for line in csv.DictReader(file))
    return second - first
