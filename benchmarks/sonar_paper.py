"""The sonar paper's Tables IV and V, on D rebuilt. Weights and ensemble members are chosen on validation classes."""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
from common import data, header, row, scratch

import fathomer
from fathomer.sonar.data.options import ArrayKeys
from fathomer.sonar.data.sources import scoring_pairs
from fathomer.sonar.evaluation.metrics import auc
from fathomer.sonar.matching.loading import load_member
from fathomer.sonar.matching.scores import Sampling

PRESETS = ("densenet-two-channel", "densenet-siamese", "vgg-siamese", "cnn-two-channel", "cnn-siamese")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--trials", type=int, default=10)
parser.add_argument("--only", nargs="*", default=PRESETS, help="networks to train; Table V needs both DenseNets")
parser.add_argument("--keep", type=Path, help="keep each trial's scores here, so that a later run only adds trials")
options = parser.parse_args()

with scratch() as folder:
    kept = options.keep or folder
    kept.mkdir(parents=True, exist_ok=True)
    fathomer.sonar.make_pairs(data("sonar/watertank"), folder / "d.h5")
    parts = {
        "validation": scoring_pairs(folder / "d.h5", "validation", ArrayKeys()),
        "test": scoring_pairs(data("sonar/watertank/test-pairs.csv"), "test", ArrayKeys()),
    }

    def probabilities(model):
        """The method's own, as in the paper, and so without the check for evidence."""
        member, one_pass = load_member(model), Sampling(passes=0)
        return {name: member.score(part.patches, part.pairs, one_pass).probability for name, part in parts.items()}

    def trial(preset, seed):
        file = kept / f"{preset}-{seed}.npz"
        if not file.exists():
            settings = {"preset": preset, "seed": seed, "config": {"training": {"validations": 4}}, "overwrite": True}
            np.savez(file, **probabilities(fathomer.sonar.train(folder / "d.h5", folder / "model", **settings).path))
        return dict(np.load(file))

    def area(part, *members):
        return auc(parts[part].labels, np.mean([member[part] for member in members], axis=0))

    header("network", "mean AUC", "standard deviation", "best AUC", "mean validation AUC")
    runs = {}
    for preset in options.only:
        runs[preset] = [trial(preset, seed) for seed in range(options.trials)]
        areas = [area("test", run) for run in runs[preset]]
        validation = np.mean([area("validation", run) for run in runs[preset]])
        row(preset, np.mean(areas), np.std(areas), max(areas), validation)
    for name in ("band-pass", "correlation", "sift", "orb"):
        scores = probabilities(name)
        row(name, area("test", scores), None, None, area("validation", scores))

    header("siamese DenseNet", "two-channel DenseNet", "their ensemble", "its validation AUC")
    pairs = product(runs.get("densenet-siamese", []), runs.get("densenet-two-channel", []))
    for pair in sorted(pairs, key=lambda pair: -area("validation", *pair))[:5]:
        row(*(area("test", member) for member in pair), area("test", *pair), area("validation", *pair))
