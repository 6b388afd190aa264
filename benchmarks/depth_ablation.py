"""The depth paper's ablation at a reduced size, on simulated scenes and on hamlyn-6, beside a constant.

`ablation` compares the presets. `longer` and `causes` change one thing at a time in the reduced `paper-ssim`, and
`basin` shows the loss around the true disparity. Each run is kept in --work, so a second call carries on from the
first. Empty that folder after changing the code.
"""

import argparse
import csv
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from common import SEQUENCES, data, header, row
from depth_common import disparity_of, held_out, median_error, references
from torch.nn.functional import adaptive_avg_pool2d

import fathomer
from fathomer.core.hardware import keep_freed_memory
from fathomer.core.settings import merged
from fathomer.depth.config import PIPELINE
from fathomer.depth.training.augmentation import as_float
from fathomer.depth.training.paper_loss import appearance_error
from fathomer.depth.training.view_synthesis import warp
from fathomer.io.images import as_image
from fathomer.training.options import RecipeOptions

PRESETS = ("paper", "paper-ssim", "paper-no-skips", "fully-random", "hybrid", "monodepth", "resnet18-unet")
RAW_PIXELS = {"network": {"local_contrast": False}}
CAUSES = {
    "raw pixels": RAW_PIXELS,
    "raw pixels, no colour jitter": RAW_PIXELS | {"augmentation": {"colour": 0}},
    "the paper's learning rate": {"training": {"learning_rate": 1e-4, "schedule": "constant"}},
}
SEQUENCE = "hamlyn-6"
DISPARITY_TIMES_DEPTH_MM = 0.9 * 5  # the simulated rig's focal length, as a share of the width, times its baseline


def reduced(preset):
    """An eighth of the widths, from 4 to 32 channels, and a learning rate for hundreds of steps."""
    full = PIPELINE.configure(RecipeOptions(preset=preset)).network
    network = {"kernels": [3] * len(full.kernels), "heads": 2, "resnet_width": 8, "local_contrast": True}
    for name, fewest in {"widths": 8, "decoder_widths": 4, "upsampled_widths": 4, "skip_widths": 4}.items():
        if getattr(full, name) is not None:
            network[name] = [min(max(width // 8, fewest), 32) for width in getattr(full, name)]
    # Without BatchNorm, `monodepth` does not learn the simulated scenes at the others' rate.
    rate = {"learning_rate": 1.5e-3, "clip_norm": 1} if preset == "monodepth" else {"learning_rate": 3e-3}
    return {
        "preset": preset,
        "size": (80, 64),
        "network": network,
        "loss": {"discriminator_widths": [8] * 5, "feature_from_epoch": 1},
        "training": {
            **rate,
            "schedule": "cosine",
            "precision": "float32",
            "validations": 4,
            "tolerance": 100,  # keeps the last weights
        },
    }


@dataclass(frozen=True)
class Case:
    """Footage to train on, for how long, and how to score a model on frames that it has not seen."""

    name: str
    footage: Path
    frames: str | None
    training: dict
    score: Callable[[Path], list[float]]
    constant: list[float]  # the same scores for the training frames' median


def scenes(folder, count, seed):
    """Simulated scenes, which are rendered once."""
    if not (folder / "depth" / f"{count - 1:05d}.npy").exists():
        fathomer.depth.simulate_stereo(folder, count, frames_each=1, seed=seed)
    return folder


def true_depths(folder):
    return np.array([np.load(file) for file in sorted(folder.glob("depth/*.npy"))])


def images(folder):
    return np.array([as_image(file) for file in sorted(folder.glob("*.png"))])


def simulated_case(work):
    """The scores are the mean absolute error in mm, unscaled and with each frame scaled to its true median."""
    footage, unseen = scenes(work / "simulated", 320, seed=100), scenes(work / "unseen", 40, seed=1000)
    lefts, truths = images(unseen / "left"), true_depths(unseen)

    def errors(depths):
        scales = np.median(truths, axis=(1, 2)) / np.nanmedian(depths, axis=(1, 2))
        return [np.nanmean(np.abs(depths * scale - truths)) for scale in (1, scales[:, None, None])]

    def score(folder):
        model = fathomer.load_depth(folder)
        return errors(np.array([model.predict(left).depth for left in lefts]))

    constant = errors(np.full_like(truths, np.median(true_depths(footage))))
    return Case("simulated", footage, None, {"steps": 700, "batch_size": 8}, score, constant)


def real_case():
    """The score is the median relative error against SGBM in percent, on the frames after those trained on."""
    frames, later = f":{SEQUENCES[SEQUENCE]}", held_out(SEQUENCE)
    median = np.median(np.concatenate([disparity[disparity > 0] for _, disparity in references(SEQUENCE, frames)]))
    return Case(
        SEQUENCE,
        data(f"stereo/{SEQUENCE}"),
        frames,
        {"steps": 300, "batch_size": 4},
        score=lambda folder: [median_error(disparity_of(folder), later)],
        constant=[median_error(lambda left: np.full(left.shape[:2], median), later)],
    )


def trained(case, preset, seed, work, cause=""):
    """A run's folder, with the changes of one of `CAUSES` if it is named. A run that has its scores is not repeated."""
    config = merged(merged(reduced(preset), {"training": case.training | {"seed": seed}}), CAUSES.get(cause, {}))
    folder = work / "runs" / f"{case.name} {preset} {seed} {cause}".strip()
    if not (folder / "scores.txt").exists():
        fathomer.depth.train(
            case.footage, folder / "model", frames=case.frames, config=config, cache=work / "cache", overwrite=True
        )
        np.savetxt(folder / "scores.txt", case.score(folder / "model"))
    return folder


def scores(run):
    return np.loadtxt(run / "scores.txt", ndmin=1)


def logged(run, column):
    with (run / "model" / "log.csv").open() as file:
        return [float(line[column]) for line in csv.DictReader(file)]


def over_seeds(runs):
    """A cell for each score: its mean, lowest and highest."""
    return [f"{each.mean():.1f} ({each.min():.1f}-{each.max():.1f})" for each in np.transpose([*map(scores, runs)])]


def by_quarter(runs, column, digits, factor=1):
    means = factor * np.mean([logged(run, column) for run in runs], axis=0)
    return " / ".join(f"{mean:.{digits}f}" for mean in means)


def ablation(options):
    cases = simulated_case(options.work), real_case()
    runs = {preset: [[] for _ in cases] for preset in options.presets}
    for seed in range(options.seeds):
        for preset in options.presets:
            for case, own_runs in zip(cases, runs[preset], strict=True):
                own_runs.append(trained(case, preset, seed, options.work))

    header("Preset", "Simulated, MAE in mm", "Median-scaled", f"{SEQUENCE}, % off SGBM")
    row("a constant", *(f"{score:.1f}" for case in cases for score in case.constant))
    for preset, by_case in runs.items():
        row(f"`{preset}`", *(cell for own_runs in by_case for cell in over_seeds(own_runs)))

    header("By quarter of the run", *(f"{case.name}, {what}" for case in cases for what in ("loss", "validation, %")))
    for preset, by_case in runs.items():
        cells = []
        for own_runs in by_case:
            cells.append(by_quarter(own_runs, "train_reconstruction", digits=2))
            cells.append(by_quarter(own_runs, "validation_median_error", digits=0, factor=100))
        row(f"`{preset}`", *cells)


def longer(options):
    """Whether the ablation has converged. The real footage gets more seeds, since they differ more there."""
    header("`paper-ssim`", "Seeds", "Steps", "Scores")
    for case, seeds in ((simulated_case(options.work), 1), (real_case(), 3)):
        doubled = case.training | {"steps": 2 * case.training["steps"]}
        for each in (case, replace(case, name=f"{case.name}, twice as long", training=doubled)):
            runs = [trained(each, "paper-ssim", seed, options.work) for seed in range(seeds)]
            row(case.name, seeds, each.training["steps"], ", ".join(over_seeds(runs)))


def causes(options):
    case = simulated_case(options.work)
    header("`paper-ssim`, seed 0", "MAE, mm", "Median-scaled")
    row("a constant", *(f"{score:.1f}" for score in case.constant))
    for cause in ("", *CAUSES):
        run = trained(case, "paper-ssim", 0, options.work, cause)
        row(cause or "as in the ablation", *(f"{score:.1f}" for score in scores(run)))


def basin(options):
    """The left view's appearance error when the true disparity is multiplied by a factor."""
    unseen, factors = scenes(options.work / "unseen", 40, seed=1000), (0.5, 0.7, 0.8, 0.9, 1, 1.1, 1.2, 1.4, 2)
    maps = [as_float(torch.from_numpy(images(unseen / eye))) for eye in ("left", "right")]
    maps.append(DISPARITY_TIMES_DEPTH_MM / torch.from_numpy(true_depths(unseen))[:, None])
    header("Width, px", *map(str, factors))
    for width in (320, 160, 80, 40, 20, 10):
        left, right, truth = (adaptive_avg_pool2d(each, (width * 4 // 5, width)) for each in maps)
        row(width, *(f"{appearance_error(warp(right, -factor * truth), left):.3f}" for factor in factors))


def main():
    studies = {study.__name__: study for study in (ablation, longer, causes, basin)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--work", type=Path, required=True, help="keeps the scenes and the runs")
    parser.add_argument("--seeds", type=int, default=3, help="of the ablation")
    parser.add_argument("--presets", nargs="+", choices=PRESETS, default=PRESETS, help="of the ablation")
    options = parser.parse_args()
    keep_freed_memory()
    studies[options.study](options)


if __name__ == "__main__":
    main()
