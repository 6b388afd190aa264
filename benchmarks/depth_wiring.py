"""How much the wiring matters beside the training seed, and what pruning an 8-node model gains."""

import argparse

import numpy as np
from common import header, row, scratch
from depth_common import mae_mm, simulated

import fathomer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--trials", type=int, default=20)
parser.add_argument("--steps", type=int, default=300)
options = parser.parse_args()

with scratch() as folder:
    footage, unseen = simulated(folder, 160)
    config = {"pixels": 128 * 192, "validation_share": 0.2, "training": {"validations": 1}}
    shared = {"config": config, "steps": options.steps, "cache": folder / "cache"}
    study = fathomer.depth.tune(footage, folder / "study", trials=options.trials, early_stopping=False, **shared)
    seeds = [fathomer.depth.train(footage, folder / f"seed-{seed}", seed=seed, **shared) for seed in range(6)]
    header("validation error against SGBM, %", "runs", "mean", "standard deviation", "best", "worst")
    for name, losses in {
        "wirings, one training seed": [trial["loss"] for trial in study.trials if "loss" in trial],
        "default wiring, training seeds": [model.manifest.training["validation"]["loss"] for model in seeds],
    }.items():
        row(name, len(losses), *(100 * measure(losses) for measure in (np.mean, np.std, np.min, np.max)))
    print("Best:", study.trials[0])

    wide = {"network": {"wiring": {"nodes": 8, "neighbours": 4}}, "training": {"validations": 2}}
    fathomer.depth.train(footage, folder / "wide", config=wide, steps=3 * options.steps, cache=folder / "cache")
    result = fathomer.depth.prune(
        folder / "wide", footage, folder / "pruned", steps=options.steps, cache=folder / "cache"
    )
    header("", "nodes", "network, ms", "validation error, %", "unseen MAE, mm")
    for name, figures in (("wide", result.before), ("pruned", result.after)):
        row(name, figures["nodes"], figures["latency_ms"], 100 * figures["loss"], mae_mm(folder / name, unseen))
