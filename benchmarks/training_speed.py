"""A training step beside the same network in plain fp32 PyTorch, on this machine's CPU or GPU."""

import argparse
import csv
import time

import torch
from common import header, row, scratch
from torch import nn

import fathomer
from fathomer.sonar.config import PIPELINE
from fathomer.sonar.networks.dropout import Dropout
from fathomer.sonar.networks.pair import PairNetwork
from fathomer.training.options import RecipeOptions

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=12)
parser.add_argument("--compile", action="store_true", help="also time the depth presets with and without compilation")
options = parser.parse_args()
device = "cuda" if torch.cuda.is_available() else "cpu"


class PlainDropout(Dropout):
    def __call__(self, x, rate):
        return nn.functional.dropout(x, rate)


def plain_step_ms(preset):
    config = PIPELINE.configure(RecipeOptions.of({"preset": preset}))
    network = PairNetwork(config.network).to(device)
    network.trunk.register_forward_pre_hook(
        lambda _, inputs: (inputs[0].to(memory_format=torch.contiguous_format, copy=True), inputs[1])
    )
    optimiser = {"adadelta": torch.optim.Adadelta, "nadam": torch.optim.NAdam}[config.training.optimizer](
        network.parameters()
    )
    a, b = torch.rand(2, config.training.batch_size, 1, 96, 96)
    times = []
    for _ in range(options.steps // 2):
        begun = time.perf_counter()
        optimiser.zero_grad()
        loss = network.loss(
            network(a.to(device), b.to(device), PlainDropout(True)), torch.rand(len(a), device=device) < 0.5
        )
        loss.backward()
        optimiser.step()
        loss.item()
        times.append(time.perf_counter() - begun)
    return 1000 * sorted(times)[len(times) // 2]


def our_step_ms(train, source, out, **settings):
    """From the log of two runs' worth of validations: the time of more steps, without the fixed costs."""
    seconds = []
    for steps in (options.steps, 3 * options.steps):
        train(source, out, steps=2 * steps, overwrite=True, **settings)
        with (out / "log.csv").open() as file:
            first, second = (float(line["seconds"]) for line in csv.DictReader(file))
        seconds.append(second - first)
    return 1000 * (seconds[1] - seconds[0]) / (2 * options.steps)


print(torch.cuda.get_device_name() if device == "cuda" else "CPU")
with scratch() as folder:
    fathomer.sonar.make_pairs(fathomer.sonar.simulate_labelled(folder / "frames", 24), folder / "pairs.h5")
    header("preset", "plain fp32 step, ms", "our step, ms", "share")
    for preset in ("densenet-two-channel", "densenet-siamese", "vgg-siamese"):
        plain = plain_step_ms(preset)
        own = our_step_ms(
            fathomer.sonar.train,
            folder / "pairs.h5",
            folder / "model",
            preset=preset,
            config={"training": {"validations": 2}},
        )
        row(preset, plain, own, own / plain)
    if options.compile:
        footage = fathomer.depth.simulate_stereo(folder / "footage", 8, 2, (512, 256))
        header("preset", "step, ms", "compiled, ms")
        for preset in ("paper-ssim",):
            configs = [{"training": {"validations": 2, "compile": on}} for on in (False, True)]
            row(
                preset,
                *(
                    our_step_ms(fathomer.depth.train, footage, folder / "model", preset=preset, config=config)
                    for config in configs
                ),
            )
