"""How much the wiring matters beside the training seed, and what pruning an 8-node model gains."""

import argparse

import numpy as np
from common import header, row, scratch
from depth_common import mae_mm, simulated

import fathomer
from fathomer.core.hardware import keep_freed_memory

TRAINING_SEEDS = 6


def compare_wirings_with_seeds(footage, folder, trials, steps):
    config = {
        "start": "random",
        "pixels": 128 * 192,
        "validation_share": 0.2,
        "training": {"validations": 1, "learning_rate": 0.002},
    }
    shared = {"config": config, "steps": steps, "cache": folder / "cache"}
    study = fathomer.depth.tune(footage, folder / "study", trials=trials, early_stopping=False, **shared)
    by_wiring = [trial["loss"] for trial in study.trials if "loss" in trial]
    by_seed = []
    for seed in range(TRAINING_SEEDS):
        model = fathomer.depth.train(footage, folder / f"seed-{seed}", seed=seed, **shared)
        by_seed.append(model.manifest.training["validation"]["loss"])
    header("validation error against both eyes, %", "runs", "mean", "standard deviation", "best", "worst")
    for name, losses in (("wirings, one training seed", by_wiring), ("default wiring, training seeds", by_seed)):
        percent = 100 * np.array(losses)
        row(name, len(percent), percent.mean(), percent.std(), percent.min(), percent.max())
    print("Best:", study.trials[0])


def measure_pruning(footage, unseen, folder, steps):
    wide = {"network": {"wiring": {"nodes": 8, "neighbours": 4}}, "training": {"validations": 2}}
    fathomer.depth.train(footage, folder / "wide", config=wide, steps=3 * steps, cache=folder / "cache")
    result = fathomer.depth.prune(folder / "wide", footage, folder / "pruned", steps=steps, cache=folder / "cache")
    header("", "nodes", "network, ms", "validation error, %", "unseen MAE, mm")
    for name, figures in (("wide", result.before), ("pruned", result.after)):
        row(name, figures["nodes"], figures["latency_ms"], 100 * figures["loss"], mae_mm(folder / name, unseen))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--steps", type=int, default=300)
    options = parser.parse_args()
    keep_freed_memory()
    with scratch() as folder:
        footage, unseen = simulated(folder, scenes=160)
        compare_wirings_with_seeds(footage, folder, options.trials, options.steps)
        measure_pruning(footage, unseen, folder, options.steps)


if __name__ == "__main__":
    main()
