"""Peak memory and step time when training on few pairs and on 34,000, with the size of Hamlyn's daVinci set."""

import argparse
import csv

from common import command, header, row, scratch

import fathomer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--pairs", type=int, default=34_000)
options = parser.parse_args()

CONFIG = """
size: [128, 64]
network: {widths: [8, 8, 8, 8], kernels: [3, 3, 3, 3], wiring: {nodes: 1},
  decoder_widths: [4, 4, 4, 4], upsampled_widths: [2, 2, 2, 2], skip_widths: null}
training: {validations: 2}
"""
header("pairs", "seconds", "of which after the first validation", "peak, MB")
with scratch() as folder:
    source = fathomer.depth.simulate_stereo(folder / "source", 2, 8, (384, 192))
    (folder / "small.yaml").write_text(CONFIG)
    for pairs in (options.pairs // 100, options.pairs):
        for side in ("left", "right"):
            (folder / str(pairs) / side).mkdir(parents=True)
            for number in range(pairs):
                (folder / str(pairs) / side / f"{number}.png").symlink_to(
                    source / side / f"{number * 16 // pairs:05d}.png"
                )
        out = folder / f"model-{pairs}"
        seconds, peak, _ = command(
            "depth",
            "train",
            folder / str(pairs),
            "--out",
            out,
            "--preset",
            "paper-ssim",
            "--config",
            folder / "small.yaml",
            "--epochs",
            1600 / (0.9 * pairs),
        )
        with (out / "log.csv").open() as file:
            first, second = (float(line["seconds"]) for line in csv.DictReader(file))
        row(pairs, seconds, second - first, peak)
