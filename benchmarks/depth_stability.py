"""Whether default depth training finishes with every seed, and how far its first and last validations spread.

Runs have a fixed number of steps, so that the figures do not depend on the machine's load. Each result is kept in the
--work folder, and the same command goes on where it was stopped.
"""

import argparse
import csv
import json
from pathlib import Path

import numpy as np
from common import data, header, row

import fathomer
from fathomer.core.errors import TrainingError
from fathomer.core.hardware import keep_freed_memory


def demo_footage(work):
    """The footage that `fathomer demo` simulates."""
    folder = work / "demo-footage"
    if not (folder / "left" / "00159.png").exists():
        fathomer.depth.simulate_stereo(folder, 160, 1, (320, 256))
    return folder


def train_once(footage, work, steps, seed):
    """Whether the run finished, and the median relative error against both eyes at each held-out validation."""
    options = {"steps": steps, "seed": seed, "cache": work / "cache", "overwrite": True}
    try:
        fathomer.depth.train(footage, work / "model", **options)
    except TrainingError as error:
        return {"finished": False, "message": str(error)}
    with (work / "model" / "log.csv").open() as file:
        errors = [line["validation_median_error"] for line in csv.DictReader(file)]
    return {"finished": True, "errors": [float(error) for error in errors if error]}


def result_of(name, footage, work, steps, seed):
    """A run's result, from the work folder if it is there."""
    file = work / f"{name}-{steps}-{seed}.json"
    if not file.exists():
        file.write_text(json.dumps(train_once(footage, work, steps, seed)))
    return json.loads(file.read_text())


def spread_of(errors):
    if not errors:
        return ""
    low, median, high = 100 * np.percentile(errors, [0, 50, 100])
    return f"{low:.1f} / {median:.1f} / {high:.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="a folder for the footage, the cache and the results")
    parser.add_argument("--demo-seeds", type=int, default=30)
    parser.add_argument("--opencas-seeds", type=int, default=10)
    parser.add_argument("--steps", type=int, default=1000, help="about a minute on two idle cores")
    arguments = parser.parse_args()
    keep_freed_memory()
    work = arguments.work
    work.mkdir(parents=True, exist_ok=True)
    cases = [
        ("opencas", data("stereo/opencas"), arguments.steps, arguments.opencas_seeds),
        ("demo", demo_footage(work), arguments.steps, arguments.demo_seeds),
    ]
    print("Errors against both eyes on held-out scenes, in percent: the lowest / median / highest of the seeds.")
    header("Footage", "Steps", "Finished", "First validation", "Worst validation", "Last validation")
    for name, footage, steps, seeds in cases:
        results = [result_of(name, footage, work, steps, seed) for seed in range(seeds)]
        curves = [result["errors"] for result in results if result["finished"]]
        first = spread_of([curve[0] for curve in curves])
        worst = spread_of([max(curve) for curve in curves])
        last = spread_of([curve[-1] for curve in curves])
        row(name, steps, f"{len(curves)} of {seeds}", first, worst, last)


if __name__ == "__main__":
    main()
