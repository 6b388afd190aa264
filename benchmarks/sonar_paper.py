"""The sonar paper's Tables IV and V, on D rebuilt. Weights and ensemble members are chosen on validation classes."""

import argparse
from itertools import product

import numpy as np
from common import data, header, row, scratch

import fathomer
from fathomer.sonar.data.sources import scoring_pairs
from fathomer.sonar.metrics import auc

PRESETS = ("densenet-two-channel", "densenet-siamese", "vgg-siamese", "cnn-two-channel", "cnn-siamese")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--trials", type=int, default=10)
parser.add_argument("--only", nargs="*", default=PRESETS, help="networks to train; Table V needs both DenseNets")
parser.add_argument(
    "--epochs",
    type=float,
    nargs=len(PRESETS),
    default=[None] * len(PRESETS),
    help="for each network; by default its preset's",
)
options = parser.parse_args()

with scratch() as folder:
    fathomer.sonar.make_pairs(data("sonar/watertank"), folder / "d.h5")
    parts = {
        "validation": scoring_pairs(folder / "d.h5", "validation", {}),
        "test": scoring_pairs(data("sonar/watertank/test-pairs.csv"), "test", {}),
    }

    def probabilities(model):
        matcher = fathomer.load_matcher(model)
        return {
            name: matcher.score_members(part.patches, part.pairs, passes=0)[0].probability
            for name, part in parts.items()
        }

    def area(part, *members):
        return auc(parts[part].labels, np.mean([member[part] for member in members], axis=0))

    header("network", "epochs", "mean AUC", "standard deviation", "best AUC", "mean validation AUC")
    for name in ("correlation", "band-pass", "sift", "orb"):
        scores = probabilities(name)
        row(name, None, area("test", scores), None, None, area("validation", scores))
    runs = {}
    for preset, epochs in zip(PRESETS, options.epochs, strict=True):
        if preset not in options.only:
            continue
        runs[preset] = []
        for seed in range(options.trials):
            config = {"training": {"validations": 4}}
            model = fathomer.sonar.train(
                folder / "d.h5",
                folder / "model",
                preset=preset,
                epochs=epochs,
                seed=seed,
                config=config,
                overwrite=True,
            )
            runs[preset].append(probabilities(model.path))
        areas = [area("test", run) for run in runs[preset]]
        validation = np.mean([area("validation", run) for run in runs[preset]])
        row(preset, model.manifest.config["training"]["epochs"], np.mean(areas), np.std(areas), max(areas), validation)

    header("siamese DenseNet", "two-channel DenseNet", "their ensemble", "its validation AUC")
    for pair in sorted(
        product(runs.get(PRESETS[1], []), runs.get(PRESETS[0], [])), key=lambda pair: -area("validation", *pair)
    )[:5]:
        row(*(area("test", member) for member in pair), area("test", *pair), area("validation", *pair))
