"""Equal steps at a reduced size: the paper's ablation (`paper`), or the default recipe's (`recipe`)."""

import argparse

from common import SEQUENCES, data, header, row, scratch
from depth_common import disparity_of, held_out, mae_mm, median_error, simulated

import fathomer
from fathomer.core.errors import TrainingError
from fathomer.core.hardware import keep_freed_memory
from fathomer.core.settings import merged
from fathomer.depth.config import PIPELINE
from fathomer.training.options import RecipeOptions

RECIPE = {
    "the whole recipe": {},
    "no hints": {"loss": {"hints": 0, "reconstruction": 1}},
    "no view synthesis": {"loss": {"reconstruction": 0}},
    "no masks": {"loss": {"masks": False}},
    "brightness counts": {"loss": {"ignore_brightness": False}},
    "no warps": {"augmentation": {"warp": 0}},
    "no colour jitter": {"augmentation": {"colour": 0}},
    "no flips": {"augmentation": {"flip": 0}},
}
PAPER = ("paper-no-skips", "paper-ssim", "paper", "fully-random", "hybrid", "monodepth")


def quarter_width(preset):
    """ResNet-18's own widths are fixed, so `hybrid` keeps its full encoder."""
    full = PIPELINE.configure(RecipeOptions(preset=preset)).network.model_dump()
    network = {}
    for name in ("widths", "decoder_widths", "upsampled_widths", "skip_widths"):
        if full[name] is not None:
            network[name] = [max(width // 4, 4) for width in full[name]]
    return {
        "preset": preset,
        "size": (128, 96),
        "network": network,
        "loss": {"discriminator_widths": [8, 16, 32, 64, 64], "feature_from_epoch": 1},
        "training": {"learning_rate": 5e-4, "batch_size": 4},
    }


def real_case(name):
    """A sequence, its training frames, and how to score a model on the rest. A long one is thinned."""
    step = 1 + SEQUENCES[name] // 100
    scored = held_out(name)[::step]
    return data(f"stereo/{name}"), f":{SEQUENCES[name]}:{step}", lambda out: median_error(disparity_of(out), scored)


def score_variant(case, config, steps, folder):
    footage, frames, score = case
    config = merged(config, {"training": {"validations": 1}})
    options = {"frames": frames, "config": config, "steps": steps, "cache": folder / "cache", "overwrite": True}
    try:
        return score(fathomer.depth.train(footage, folder / "model", **options).path)
    except TrainingError:
        return "collapsed"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("which", choices=["paper", "recipe"])
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--only", nargs="*", help="rows to run")
    options = parser.parse_args()
    keep_freed_memory()
    if options.which == "paper":
        variants, test_seed = {preset: quarter_width(preset) for preset in PAPER}, 1000
    else:  # the recipe is chosen here, so its simulated scenes are not those that depth_simulated.py tests on
        variants, test_seed = {name: {"pixels": 128 * 192, **changes} for name, changes in RECIPE.items()}, 500
    with scratch() as folder:
        footage, unseen = simulated(folder, scenes=160, test_seed=test_seed)
        cases = {f"{name.removesuffix('-side-by-side.mp4')}, %": real_case(name) for name in SEQUENCES}
        cases["simulated, MAE in mm"] = footage, None, lambda out: mae_mm(out, unseen)
        header("", *cases)
        for label in options.only or variants:
            row(label, *(score_variant(case, variants[label], options.steps, folder) for case in cases.values()))


if __name__ == "__main__":
    main()
