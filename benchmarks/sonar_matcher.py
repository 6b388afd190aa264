"""The bundled matcher: accuracy on D rebuilt, speed, and (with --folds) its recipe with other classes held out."""

import argparse

import numpy as np
import torch
from common import data, header, row, scratch, side_by_side
from sklearn.metrics import roc_auc_score

import fathomer
from fathomer.sonar.config import PIPELINE
from fathomer.sonar.data.sources import scoring_pairs
from fathomer.sonar.networks.pair import PairNetwork
from fathomer.training.options import RecipeOptions

FOLDS = (("propeller", "drink-carton", "valve"), ("bottle", "chain", "standing-bottle"))

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "--folds", type=int, metavar="STEPS", help="train each further fold for this many steps, with a downloaded teacher"
)
options = parser.parse_args()


def report(name, pairs, matcher):
    result = fathomer.sonar.evaluate(pairs, matcher)
    for method, one in {"fast": result.model, **result.others}.items():
        interval = "{:.3f}-{:.3f}".format(*one.auc_interval)
        row(
            name,
            method,
            one.auc,
            interval,
            one.auc_object_object,
            one.auc_object_background,
            one.calibration_error,
            one.mistake_auc,
        )


matcher, test_pairs = fathomer.load_matcher(), data("sonar/watertank/test-pairs.csv")

# Before any training, which leaves the memory allocator in a state that plain PyTorch does not start in.
patches = scoring_pairs(test_pairs, "test", {}).patches
a, b, some = list(patches[:700]), list(patches[700:1400]), list(patches[:500])
plain = PairNetwork(PIPELINE.configure(RecipeOptions.of({"preset": "densenet-two-channel"})).network).eval()
plain_inputs = [torch.from_numpy(np.array(side[:128]))[:, None] / 255 for side in (a, b)]
calls = {
    ("two-channel DenseNet, one pass, fp32 PyTorch", 128): torch.no_grad()(lambda: plain(*plain_inputs)),
    ("bundled, all pairs among 500 patches", 124_750): lambda: matcher.score_all(some),
    ("bundled, pairs that share no patch", len(a)): lambda: matcher.score(a, b),
}
rates = {name: pairs / seconds for (name, pairs), seconds in side_by_side(calls).items()}
header("", "pairs a second", "times the DenseNet")
for name, rate in rates.items():
    row(name, rate, rate / next(iter(rates.values())))

with scratch() as folder:
    fathomer.sonar.make_pairs(data("sonar/watertank"), folder / "pairs.h5")
    part = scoring_pairs(folder / "pairs.h5", "validation", {})
    header("validation classes", "AUC")
    row(
        "as in sonar_paper.py",
        roc_auc_score(part.labels, matcher.score_members(part.patches, part.pairs)[0].probability),
    )

header(
    "test classes",
    "method",
    "AUC",
    "95% interval",
    "object-object",
    "object-background",
    "calibration error",
    "mistake AUC",
)
report("D rebuilt", test_pairs, matcher)
for classes in FOLDS if options.folds else ():
    with scratch() as folder:
        fathomer.sonar.make_pairs(data("sonar/watertank"), folder / "pairs.h5", classes)
        # The turntable has a propeller, a carton and bottles, so these folds do without it.
        config = {"network": {"teacher": "microsoft/resnet-50"}, "groups": {"lessons": 5 * options.folds}}
        model = fathomer.sonar.train(folder / "pairs.h5", folder / "model", config=config, steps=options.folds)
        report(", ".join(classes), folder / "pairs.h5", fathomer.load_matcher(model.path))
