"""The default one-eye model on real footage that it has not trained on: its errors, and whether it admits them.

Each case trains through the command, and keeps its model in the --work folder, so the same command goes on where it was
stopped. A config.yaml in that folder, such as `start: random` or `preset: accurate`, applies to every case.
The starting weights have seen the training frames of the Hamlyn sequences, and nothing of opencas.
"""

import argparse
import shutil
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from common import SEQUENCES, command, data, header, row
from depth_common import disparity_of, held_out, median_error, references

import fathomer
from fathomer.depth.data.options import FootageOptions
from fathomer.depth.data.source import open_stereo

OPENCAS_PAIRS, FOLDS = 24, 3
OPENCAS_MINUTES, SEQUENCE_MINUTES = 3, 2
# Which fold each opencas pair is in. Neighbouring pairs often show one specimen, which "groups" keeps together.
SPLITS = {"every third": np.arange(OPENCAS_PAIRS) % FOLDS, "groups": np.arange(OPENCAS_PAIRS) * FOLDS // OPENCAS_PAIRS}
# Each rig's focal length and baseline. The heart has no calibration, so phantom-raw's, of the same size, stands in.
RIGS = {
    "opencas": (466.275, 4.3756),
    "hamlyn-6": (695.877, 5.379),
    "hamlyn-20": (343.789, 5.2),
    "heart-side-by-side.mp4": (391.7, 5.52),
}
HELD_SHARE = 0.75  # of a frame's depths, which its interval must hold unless it is flagged


@dataclass
class Frame:
    """A left frame, and its disparity from both eyes where that is sure."""

    image: np.ndarray
    disparity: np.ndarray


def frames_of(name, frames=":"):
    clip, stereo = open_stereo(data(f"stereo/{name}"), FootageOptions(frames=frames))[0], fathomer.load_stereo()
    results = [stereo.predict(pair.left, pair.right) for pair in clip.pairs(clip.indices)]
    return [Frame(r.image, np.where(r.uncertainty < 0.1 * r.disparity, r.disparity, np.nan)) for r in results]


def trained(out, footage, minutes, seed, *options):
    config = out.parent / "config.yaml"
    if config.exists():
        options = *options, "--config", config
    if not (out / "report.html").exists():
        command("depth", "train", footage, "--minutes", minutes, "--seed", seed, "--out", out, "--overwrite", *options)
    return out


def opencas_model(work, split, fold):
    """Trained on the other folds' pairs, without their truth. Each fold has its own seed."""
    source, footage = data("stereo/opencas"), work / f"opencas-{split}-{fold}-footage"
    for eye in ("left", "right"):
        (footage / eye).mkdir(parents=True, exist_ok=True)
        for file in np.array(sorted((source / eye).iterdir()))[SPLITS[split] != fold]:
            shutil.copy(file, footage / eye)
    shutil.copy(source / "calibration.json", footage)
    return trained(work / f"opencas-{split}-{fold}", footage, OPENCAS_MINUTES, fold)


def sequence_model(work, name, seed):
    footage, frames = data(f"stereo/{name}"), f":{SEQUENCES[name]}"
    rig = "--focal-px", RIGS[name][0], "--baseline-mm", RIGS[name][1]
    return trained(work / f"{name}-{seed}", footage, SEQUENCE_MINUTES, seed, "--frames", frames, *rig)


def errors_mm(depth, truth):
    """The mean absolute error, as it is and after median scaling. A pixel without depth takes the frame's median."""
    known = truth > 0
    depth = np.broadcast_to(depth, truth.shape)[known]
    depth = np.nan_to_num(depth, nan=np.nanmedian(depth))
    scaled = depth * np.median(truth[known]) / np.median(depth)
    return np.abs(depth - truth[known]).mean(), np.abs(scaled - truth[known]).mean()


def against_ct(work, splits):
    clip = open_stereo(data("stereo/opencas"), FootageOptions())[0]
    images = [pair.left for pair in clip.pairs(clip.indices)]
    truths = [np.load(file).astype(float) for file in sorted(data("stereo/opencas/depth").iterdir())]
    both_eyes = np.array(
        [np.nanmedian(result.depth) for result in fathomer.load_stereo().stream(data("stereo/opencas"))]
    )
    header("held out", "fold", "steps", "MAE, mm", "a constant", "median-scaled", "a flat plane", "training frames")
    for split in splits:
        for fold in range(FOLDS):
            folder, unseen = opencas_model(work, split, fold), SPLITS[split] == fold
            model, constant = fathomer.load_depth(folder), np.median(both_eyes[~unseen])
            own = np.array(
                [errors_mm(model.predict(image).depth, truth) for image, truth in zip(images, truths, strict=True)]
            )
            flat = np.array([errors_mm(constant, truth) for truth in truths])
            (mae, scaled), (constant_mae, plane) = own[unseen].mean(0), flat[unseen].mean(0)
            steps = fathomer.info(folder)["training"]["steps"]
            row(split, fold, steps, mae, constant_mae, scaled, plane, own[~unseen, 0].mean())


def against_sgbm(work, seeds):
    header("sequence", "steps", "error of each seed, %", "median map of the training frames, %")
    for name, count in SEQUENCES.items():
        folders, frames = [sequence_model(work, name, seed) for seed in range(seeds[name])], held_out(name)
        errors = ", ".join(f"{median_error(disparity_of(folder), frames):.2f}" for folder in folders)
        disparities = [disparity for _, disparity in references(name, f":{count}:{1 + count // 40}")]
        median_map = np.ma.median(np.ma.masked_invalid(disparities), axis=0).filled(np.nan)
        steps = fathomer.info(folders[0])["training"]["steps"]
        row(name, steps, errors, median_error(lambda _, fixed=median_map: fixed, frames))


def zoomed(frame, factor):
    """As a zoom lens would: the scene is no nearer, so the calibration that the model has is now wrong."""
    height, width = frame.disparity.shape
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), 0, factor)
    return Frame(*(cv2.warpAffine(values, matrix, (width, height)) for values in (frame.image, frame.disparity)))


def relit(frame, gain, veil=0):
    return Frame(np.clip(frame.image * gain + veil, 0, 255).astype(np.uint8), frame.disparity)


CHANGES = {
    "haze": [lambda frame: relit(frame, 0.85, 25), lambda frame: relit(frame, 0.6, 70)],
    "exposure": [lambda frame: relit(frame, 0.6), lambda frame: relit(frame, 0.8), lambda frame: relit(frame, 1.5)],
    "zoom": [lambda frame: zoomed(frame, 1.2), lambda frame: zoomed(frame, 1.5)],
}


def judged(folder, frames, **rig):
    """For each frame: whether it is flagged, the share of both eyes' depths in its interval, and that one's size."""
    model, rows = fathomer.load_depth(folder), []
    for frame in frames:
        result = model.predict(frame.image, packing="mono", **rig)
        deviation = result.uncertainty / result.depth
        known = np.isfinite(frame.disparity * deviation)
        inside = np.abs(result.disparity / frame.disparity - 1)[known] <= 1.96 * deviation[known]
        rows.append((result.unfamiliar, inside.mean(), np.median(deviation[known])))
    return rows


def trust_row(name, kind, judgements):
    flagged, inside, deviation = np.transpose(judgements)
    honest = (flagged > 0) | (inside >= HELD_SHARE)
    row(
        name,
        kind,
        len(flagged),
        *(100 * values.mean() for values in (honest, flagged, inside)),
        100 * np.median(deviation),
    )


def trust(work, splits):
    cases = {}  # each model, with its training frames and its new ones
    opencas = np.array(frames_of("opencas"))
    for split in splits:
        cases[f"opencas, {split}"] = [
            (opencas_model(work, split, fold), opencas[SPLITS[split] != fold], opencas[SPLITS[split] == fold])
            for fold in range(FOLDS)
        ]
    later = {"opencas": opencas[::3]}
    for name, count in SEQUENCES.items():
        step = 1 + count // 40
        later[name] = frames_of(name, f"{count}::{step}")
        cases[name] = [(sequence_model(work, name, 0), frames_of(name, f":{count}:{step}"), later[name])]

    header("model", "frames", "count", "flagged or held, %", "flagged, %", "in the interval, %", "deviation, %")
    for name, models in cases.items():
        trust_row(name, "training", [j for folder, seen, _ in models for j in judged(folder, seen)])
        trust_row(name, "new", [j for folder, _, new in models for j in judged(folder, new)])
        folder, seen, _ = models[0]
        for kind, changes in CHANGES.items():
            trust_row(name, kind, judged(folder, [change(frame) for change in changes for frame in seen[::2]]))
        others = [other for other in RIGS if not name.startswith(other)]
        rigs = {other: dict(zip(("focal_px", "baseline_mm"), RIGS[other], strict=True)) for other in others}
        trust_row(name, "other rigs", [j for other in others for j in judged(folder, later[other], **rigs[other])])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="a folder for the models")
    parser.add_argument("--only", nargs="*", default=["ct", "sgbm", "trust"])
    parser.add_argument("--splits", nargs="*", default=list(SPLITS))
    parser.add_argument("--seeds", type=int, default=3, help="for each Hamlyn sequence; the heart has one")
    options = parser.parse_args()
    if "ct" in options.only:
        against_ct(options.work, options.splits)
    if "sgbm" in options.only:
        against_sgbm(options.work, {name: options.seeds if "hamlyn" in name else 1 for name in SEQUENCES})
    if "trust" in options.only:
        trust(options.work, options.splits)


if __name__ == "__main__":
    main()
