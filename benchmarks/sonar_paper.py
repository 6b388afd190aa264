"""The sonar paper's Tables IV and V, on D rebuilt, and what each departure costs VGG.

A trial trains on five classes, and is then refitted on all seven. Only the first run's validation classes are unseen,
so they calibrate the trial and choose it for an ensemble.
"""

import argparse
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from common import data, header, row, scratch

import fathomer
from fathomer.core.hardware import keep_freed_memory
from fathomer.sonar.config import PRESETS
from fathomer.sonar.data.options import ArrayKeys
from fathomer.sonar.data.pairs import BACKGROUND, OTHER_CLASS
from fathomer.sonar.data.sources import scoring_pairs
from fathomer.sonar.evaluation.metrics import auc
from fathomer.sonar.matching.loading import load_member
from fathomer.sonar.matching.scores import Sampling

NETWORKS = ("densenet-two-channel", "densenet-siamese", "vgg-siamese", "cnn-two-channel", "cnn-siamese")
REFIT_SHARE = 1 / 3  # of a preset's epochs
VGG_CHANGES = {
    "no-augmentation": {"augmentation": None},
    "small-warps": {"augmentation": {"turn_rad": 0.2, "zoom": 0.2}},
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--trials", type=int, default=10)
parser.add_argument("--only", nargs="*", default=NETWORKS, help="networks to train; Table V needs both DenseNets")
parser.add_argument("--vgg", action="store_true", help="also train VGG once with each of some other settings")
parser.add_argument("--keep", type=Path, help="keep the models here, so that a later run only adds trials")
options = parser.parse_args()
keep_freed_memory()  # as the command does

with scratch() as folder:
    kept, pairs_file = options.keep or folder, folder / "d.h5"
    fathomer.sonar.make_pairs(data("sonar/watertank"), pairs_file)
    parts = {
        "validation": scoring_pairs(pairs_file, "validation", ArrayKeys()),
        "test": scoring_pairs(data("sonar/watertank/test-pairs.csv"), "test", ArrayKeys()),
    }

    @cache
    def probabilities(model, part):
        """The method's own, as in the paper, and so without the check for evidence."""
        return load_member(model).score(parts[part].patches, parts[part].pairs, Sampling(passes=0)).probability

    def area(part, *models, against=(OTHER_CLASS, BACKGROUND)):
        """Of the models' ensemble."""
        counted = parts[part].labels | np.isin(parts[part].kinds, against)
        scores = np.mean([probabilities(model, part) for model in models], axis=0)
        return auc(parts[part].labels[counted], scores[counted])

    def trained(name, preset, seed, changes=()):
        config = {"training": {"validations": 4}} | dict(changes)
        return fathomer.sonar.train(pairs_file, kept / name, preset=preset, seed=seed, config=config, resume=True).path

    def trial(preset, seed):
        """The models of five classes and of seven."""
        five, epochs = trained(f"{preset}-{seed}", preset, seed), REFIT_SHARE * PRESETS[preset]["training"]["epochs"]
        refit = {"start_from": five, "refit": True, "epochs": epochs, "seed": seed}
        return five, fathomer.sonar.train(pairs_file, kept / f"{five.name}-refit", **refit, resume=True).path

    header("network", "mean AUC", "standard deviation", "best AUC", "on five classes", "their validation AUC")
    trials = {}
    for preset in options.only:
        trials[preset] = [trial(preset, seed) for seed in range(options.trials)]
        areas = [(area("test", seven), area("test", five), area("validation", five)) for five, seven in trials[preset]]
        refitted, before, validation = np.transpose(areas)
        row(preset, refitted.mean(), refitted.std(), refitted.max(), before.mean(), validation.mean())
    for name in ("band-pass", "correlation", "sift", "orb"):
        row(name, area("test", name), None, None, None, area("validation", name))

    ensembles = []
    for members in product(trials.get("densenet-siamese", []), trials.get("densenet-two-channel", [])):
        fives, sevens = zip(*members, strict=True)
        ensembles.append([*(area("test", one) for one in sevens), area("test", *sevens), area("validation", *fives)])
    for selection, column in {"ours, by validation AUC": 3, "the paper's, by test AUC": 2}.items():
        header(f"siamese DenseNet ({selection})", "two-channel DenseNet", "their ensemble", "its validation AUC")
        for cells in sorted(ensembles, key=lambda cells: -cells[column])[:5]:
            row(*cells)

    if options.vgg:
        header("VGG", "AUC", "other objects", "seabed", "validation AUC")
        models = [*trial("vgg-siamese", 0)]
        models += [trained(f"vgg-{name}", "vgg-siamese", 0, changes) for name, changes in VGG_CHANGES.items()]
        for model in models:
            by_kind = [area("test", model, against=[kind]) for kind in (OTHER_CLASS, BACKGROUND)]
            row(model.name, area("test", model), *by_kind, area("validation", model))
