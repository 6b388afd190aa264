"""The bundled matcher: speed, patches without evidence, and accuracy pair by pair and with context.

By default only development data is scored. --test adds D rebuilt, and --folds retrains with other classes held out.
"""

import argparse
import time
import tracemalloc
from dataclasses import replace

import cv2
import numpy as np
import torch
from common import data, header, row, scratch, side_by_side
from sonar_find import oculus_boxes

import fathomer
from fathomer.core.hardware import keep_freed_memory
from fathomer.sonar.config import PIPELINE
from fathomer.sonar.data.labelled import Labelled
from fathomer.sonar.data.pairs import NO_CLASS, PairSet
from fathomer.sonar.data.protocol import build_part, draw_pairs
from fathomer.sonar.data.splits import split
from fathomer.sonar.evaluation.metrics import auc, calibration_error
from fathomer.sonar.networks.pair import PairNetwork
from fathomer.sonar.patches import PATCH, cut
from fathomer.training.options import RecipeOptions

FOLDS = (("propeller", "drink-carton", "valve"), ("bottle", "chain", "standing-bottle"))
NOISE_SHAPE = (100, PATCH, PATCH)
rng = np.random.default_rng(0)


def tank_part(name):
    tank = Labelled.find(data("sonar/watertank"))
    return build_part(tank, *split(tank)[name], PATCH, seed=[0])


def speed():
    patches = tank_part("validation").patches
    a, b, some = list(patches[:700]), list(patches[700:1400]), list(patches[:500])
    plain = PairNetwork(PIPELINE.configure(RecipeOptions(preset="densenet-two-channel")).network).eval()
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


def memory():
    patches = np.resize(tank_part("train").patches, (20_000, PATCH, PATCH))
    tracemalloc.start()
    begun = time.process_time()
    matcher.with_context(patches).score(patches[:10_000], patches[10_000:])
    header("a context of 20,000 patches, and 10,000 pairs of them", "CPU seconds", "peak MB beyond the patches")
    row("", time.process_time() - begun, tracemalloc.get_traced_memory()[1] / 1e6)
    tracemalloc.stop()


def smooth_noise(across_px, down_px=None):
    white = rng.standard_normal(NOISE_SHAPE, np.float32)
    noise = np.array([cv2.GaussianBlur(one, (0, 0), across_px, sigmaY=down_px or across_px) for one in white])
    return noise / noise.std()


def as_pixels(values):
    return np.clip(values, 0, 255).astype(np.uint8)


def blocks(side_px):
    coarse = rng.integers(1, 256, (NOISE_SHAPE[0], PATCH // side_px, PATCH // side_px))
    return coarse.repeat(side_px, axis=1).repeat(side_px, axis=2)


def under_speckle(scene):
    return as_pixels(scene * rng.gamma(16, 1 / 16, scene.shape) + (scene > 0))


def two_views(first_images, second_images):
    """Windows of some images, and of the same places in others, turned by up to 8 degrees and shifted by 3 pixels."""
    views = []
    while len(views) < NOISE_SHAPE[0]:
        number = rng.integers(len(first_images))
        y, x = rng.integers(first_images[number].shape).tolist()
        if cut(first_images[number], x, y).all():
            matrix = cv2.getRotationMatrix2D((x, y), rng.uniform(-8, 8), 1)
            matrix[:, 2] += PATCH // 2 - np.array([x, y]) + rng.uniform(-3, 3, 2)
            second = cv2.warpAffine(second_images[number], matrix, (PATCH, PATCH), flags=cv2.INTER_NEAREST)
            views += [(cut(first_images[number], x, y), second)]
    return np.swapaxes(views, 0, 1)


def share_matching(patches, pairs):
    """Per cent of the pairs, by the model alone and with the check for evidence."""
    scores = matcher.members[0].score(patches, pairs), matcher.score_members(patches, pairs)[0]
    return [100 * float(np.mean(one.probability > 0.5)) for one in scores]


def evidence():
    texture = 80 * np.exp(0.3 * smooth_noise(4))
    independent = {
        "blank, from black to white": np.linspace(0, 255, NOISE_SHAPE[0])[:, None, None] * np.ones(NOISE_SHAPE),
        "saturated": rng.normal(300, 25, NOISE_SHAPE),
        "Rayleigh speckle": rng.rayleigh(60, NOISE_SHAPE),
        **{f"blurred by {px} px": 60 * np.hypot(smooth_noise(px), smooth_noise(px)) for px in (1, 2, 3, 5, 8, 16)},
        "streaks": 110 + 40 * smooth_noise(6, 0.7),
        **{f"blocks of {px} px": blocks(px) for px in (2, 4, 8, 16, 24, 32, 48)},
        "an even texture under speckle": under_speckle(texture),
    }
    header("independent, simulated patches", "matches by the model alone, %", "with the check, %")
    for name, patches in independent.items():
        row(name, *share_matching(as_pixels(patches), np.column_stack(np.triu_indices(len(patches), 1))))

    wide = cv2.GaussianBlur(rng.standard_normal((500, 500)), (0, 0), 4)
    beds = {
        "a simulated even texture": [80 * np.exp(0.3 * wide / wide.std())],
        "oculus-seabed": [fan.image for fan in oculus_boxes()[1][::8]],
    }
    header("two views under new, simulated speckle", "matches by the model alone, %", "with the check, %")
    for name, scenes in beds.items():
        first, second = two_views(*([under_speckle(scene) for scene in scenes] for _ in range(2)))
        row(name, *share_matching(np.concatenate([first, second]), np.arange(2 * len(first)).reshape(2, -1).T))


def subset(part, kept):
    """Some of a part's patches, paired anew."""
    pairs, kinds = draw_pairs(part.classes[kept], rng)
    return replace(part, patches=part.patches[kept], classes=part.classes[kept], pairs=pairs, kinds=kinds)


def whole_set(folder, **options):
    labelled = Labelled.find(folder)
    return build_part(labelled, list(labelled.frames), set(labelled.frames_by_class()), PATCH, seed=[0], **options)


def oculus_part():
    """The one object in each frame, and four windows of seabed."""
    _, fans, boxes = oculus_boxes()
    patches, classes = [], []
    for fan, (box,) in zip(fans, boxes, strict=True):
        places = [(x, y) for y, x in rng.permutation(np.argwhere(fan.image))[:40] if not box.contains(x, y, 20)]
        patches += [cut(fan.image, x, y) for x, y in [box.centre, *places[:4]]]
        classes += [0] + [NO_CLASS] * 4
    return PairSet(np.array(patches), np.array(classes), ["object"], *draw_pairs(np.array(classes), rng))


def development():
    validation, training = tank_part("validation"), tank_part("train")
    with scratch() as folder:
        simulated = whole_set(fathomer.sonar.simulate_labelled(folder, 60))
    parts = {
        "can and hook": validation,
        "the same, without seabed": subset(validation, validation.classes != NO_CLASS),
        "the same, an eighth of the patches": subset(validation, slice(None, None, 8)),
        "oculus-seabed": oculus_part(),
        "simulated objects": simulated,
        "the turntable": whole_set(data("sonar/turntable"), keep_scale=True),
        "a third of the tank's training patches": subset(training, slice(None, None, 3)),
    }
    header("pairs", "AUC, model alone", "with the check", "with context", "calibration error", "with context")
    for name, part in parts.items():
        alone = matcher.members[0].score(part.patches, part.pairs).probability
        plain, in_context = (
            one.score_members(part.patches, part.pairs)[0].probability
            for one in (matcher, matcher.with_context(part.patches))
        )
        areas = [auc(part.labels, scores) for scores in (alone, plain, in_context)]
        row(name, *areas, *(calibration_error(part.labels, scores) for scores in (plain, in_context)))


def report(name, pairs, scorer):
    header(name, "AUC", "95% interval", "other objects", "seabed", "accuracy", "calibration error", "mistake AUC")
    for table in fathomer.sonar.evaluate(pairs, scorer, context=True).tables():
        for cells in table.rows:
            row(*cells)


def folds(steps):
    keep_freed_memory()  # as the command does
    for classes in FOLDS:
        with scratch() as folder:
            fathomer.sonar.make_pairs(data("sonar/watertank"), folder / "pairs.h5", classes)
            # The turntable has a propeller, a carton and bottles, so these folds do without it.
            config = {"network": {"teacher": "microsoft/resnet-50"}, "groups": {"lessons": 5 * steps}}
            first = fathomer.sonar.train(folder / "pairs.h5", folder / "first", config=config, steps=steps)
            refit = {"start_from": first.path, "refit": True, "steps": round(0.3 * steps)}
            model = fathomer.sonar.train(folder / "pairs.h5", folder / "refit", **refit)
            report(", ".join(classes), folder / "pairs.h5", fathomer.load_matcher(model.path))


# Speed comes before any training, which leaves the allocator in a state that plain PyTorch does not start in.
SECTIONS = {section.__name__: section for section in (speed, evidence, development, memory)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--only", nargs="*", choices=SECTIONS, default=list(SECTIONS))
parser.add_argument("--test", action="store_true", help="also score D rebuilt, for a finished design")
parser.add_argument("--folds", type=int, metavar="STEPS", help="train each fold so long, with a downloaded teacher")
parser.add_argument("--model", default="bundled", help="another model, such as the bundled one before its refit")
options = parser.parse_args()
matcher = fathomer.load_matcher(options.model)
for chosen in options.only:
    SECTIONS[chosen]()
if options.test:
    report("D rebuilt", data("sonar/watertank/test-pairs.csv"), matcher)
if options.folds:
    folds(options.folds)
