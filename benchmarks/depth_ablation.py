"""Equal steps at a reduced size: the paper's ablation (`paper`), or the default recipe's (`recipe`)."""

import argparse

from common import SEQUENCES, data, header, row, scratch
from depth_common import disparity_of, held_out, mae_mm, median_error, simulated

import fathomer
from fathomer.core.errors import TrainingError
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
    config = PIPELINE.configure(RecipeOptions.of({"preset": preset}))
    names = "widths", "decoder_widths", "upsampled_widths", "skip_widths"
    network = {
        name: [max(w // 4, 4) for w in getattr(config.network, name)] for name in names if getattr(config.network, name)
    }
    loss = {"discriminator_widths": [8, 16, 32, 64, 64], "feature_from_epoch": 1}
    return {
        "preset": preset,
        "size": (128, 96),
        "network": network,
        "loss": loss,
        "training": {"learning_rate": 5e-4, "batch_size": 4},
    }


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("which", choices=["paper", "recipe"])
parser.add_argument("--steps", type=int, default=400)
parser.add_argument("--only", nargs="*", help="rows to run")
options = parser.parse_args()
if options.which == "paper":
    variants = {preset: quarter_width(preset) for preset in PAPER}
else:
    variants = {name: {"pixels": 128 * 192, **changes} for name, changes in RECIPE.items()}

with scratch() as folder:
    # The recipe is chosen here, so its simulated scenes are not those that depth_simulated.py tests on.
    footage, unseen = simulated(folder, 160, test_seed=1000 if options.which == "paper" else 500)
    sources = {
        name: (data(f"stereo/{name}"), f":{count}:{1 + count // 100}", held_out(name)[:: 1 + count // 100])
        for name, count in SEQUENCES.items()
    }
    header("", *(f"{name.split('-side')[0]}, %" for name in sources), "simulated, MAE in mm")
    for label in options.only or variants:
        scores = []
        for path, frames, scored in [*sources.values(), (footage, None, None)]:
            config = merged(variants[label], {"training": {"validations": 1}})
            try:
                out = fathomer.depth.train(
                    path,
                    folder / "model",
                    frames=frames,
                    config=config,
                    steps=options.steps,
                    cache=folder / "cache",
                    overwrite=True,
                ).path
                scores.append(mae_mm(out, unseen) if scored is None else median_error(disparity_of(out), scored))
            except TrainingError:
                scores.append("collapsed")
        row(label, *scores)
