"""A training step beside the same network in plain fp32 PyTorch, on this machine's CPU or GPU."""

import argparse
import statistics
import time
from functools import partial

import torch
from common import header, row, scratch
from depth_common import seconds_between_validations
from torch import nn

import fathomer
from fathomer.core.hardware import keep_freed_memory
from fathomer.sonar.config import PIPELINE
from fathomer.sonar.networks.dropout import Dropout
from fathomer.sonar.networks.pair import PairNetwork
from fathomer.training.options import RecipeOptions

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
OPTIMISERS = {"adadelta": torch.optim.Adadelta, "nadam": torch.optim.NAdam}


class PlainDropout(Dropout):
    def __call__(self, x, rate):
        return nn.functional.dropout(x, rate)


def in_plain_layout(_trunk, inputs):
    """A hook that undoes our channels-last layout."""
    patches, dropout = inputs
    return patches.to(memory_format=torch.contiguous_format, copy=True), dropout


def plain_step_ms(preset, steps):
    config = PIPELINE.configure(RecipeOptions(preset=preset))
    network = PairNetwork(config.network).to(DEVICE)
    network.trunk.register_forward_pre_hook(in_plain_layout)
    optimiser = OPTIMISERS[config.training.optimizer](network.parameters())
    a, b = torch.rand(2, config.training.batch_size, 1, 96, 96)
    matches = torch.rand(len(a), device=DEVICE) < 0.5
    seconds = []
    for _ in range(steps):
        begun = time.perf_counter()
        optimiser.zero_grad()
        loss = network.loss(network(a.to(DEVICE), b.to(DEVICE), PlainDropout(training=True)), matches)
        loss.backward()
        optimiser.step()
        loss.item()  # waits for a GPU
        seconds.append(time.perf_counter() - begun)
    return 1000 * statistics.median(seconds)


def our_step_ms(train, source, out, preset, steps, compiled=False):
    """The second halves of a short and a long run differ only in their steps, and not in their fixed costs."""
    config = {"training": {"validations": 2, "compile": compiled}}
    short, long = steps, 3 * steps
    seconds = {}
    for half in (short, long):
        train(source, out, preset=preset, config=config, steps=2 * half, overwrite=True)
        seconds[half] = seconds_between_validations(out)
    return 1000 * (seconds[long] - seconds[short]) / (long - short)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=12)
    parser.add_argument("--compile", action="store_true", help="also time a depth preset with and without compilation")
    options = parser.parse_args()
    print(torch.cuda.get_device_name() if DEVICE == "cuda" else "CPU")
    presets = "densenet-two-channel", "densenet-siamese", "vgg-siamese"
    plain = {preset: plain_step_ms(preset, options.steps // 2) for preset in presets}
    keep_freed_memory()  # as the command does; it cannot be undone, so plain PyTorch is timed first
    with scratch() as folder:
        pairs, out = folder / "pairs.h5", folder / "model"
        fathomer.sonar.make_pairs(fathomer.sonar.simulate_labelled(folder / "frames", 24), pairs)
        header("preset", "plain fp32 step, ms", "our step, ms", "share")
        for preset in presets:
            own = our_step_ms(fathomer.sonar.train, pairs, out, preset, options.steps)
            row(preset, plain[preset], own, own / plain[preset])
        if options.compile:
            footage = fathomer.depth.simulate_stereo(folder / "footage", 8, 2, size=(512, 256))
            step_ms = partial(our_step_ms, fathomer.depth.train, footage, out, "paper-ssim", options.steps)
            header("preset", "step, ms", "compiled, ms")
            row("paper-ssim", step_ms(compiled=False), step_ms(compiled=True))


if __name__ == "__main__":
    main()
