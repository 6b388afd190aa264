"""Peak memory and step time when training on few pairs and on 34,000, with the size of Hamlyn's daVinci set."""

import argparse

from common import command, header, row, scratch
from depth_common import seconds_between_validations

import fathomer

CONFIG = """
preset: paper-ssim
size: [128, 64]
network: {widths: [8, 8, 8, 8], kernels: [3, 3, 3, 3], wiring: {nodes: 1},
  decoder_widths: [4, 4, 4, 4], upsampled_widths: [2, 2, 2, 2], skip_widths: null}
training: {validations: 2}
"""
DISTINCT_PAIRS = 16
EXAMPLES_DRAWN = 1600  # in each run, given as epochs, since a run given in steps prepares only the pairs that it needs


def linked_footage(source, folder, pairs):
    """Any number of pairs, as links to a few."""
    for eye in ("left", "right"):
        (folder / eye).mkdir(parents=True)
        for number in range(pairs):
            (folder / eye / f"{number}.png").symlink_to(source / eye / f"{number * DISTINCT_PAIRS // pairs:05d}.png")
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=34_000)
    options = parser.parse_args()
    header("pairs", "seconds", "of which after the first validation", "peak, MB")
    with scratch() as folder:
        source = fathomer.depth.simulate_stereo(folder / "source", 2, DISTINCT_PAIRS // 2, size=(384, 192))
        config = folder / "small.yaml"
        config.write_text(CONFIG)
        for pairs in (options.pairs // 100, options.pairs):
            footage, out = linked_footage(source, folder / str(pairs), pairs), folder / f"model-{pairs}"
            epochs = EXAMPLES_DRAWN / (0.9 * pairs)  # a tenth is held out
            seconds, peak, _ = command("depth", "train", footage, "--out", out, "--config", config, "--epochs", epochs)
            row(pairs, seconds, seconds_between_validations(out), peak)


if __name__ == "__main__":
    main()
