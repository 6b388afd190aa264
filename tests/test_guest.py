"""Inside another program, a call leaves the state of the process as it found it."""

import logging
import os
import random
import signal
import warnings

import cv2
import numpy as np
import optuna
import pytest
import torch

import fathomer
from tests.support import TINY_DEPTH, TINY_SONAR


def process_state():
    loggers = ["", "fathomer", "optuna", "lightning.pytorch", "lightning.fabric", "torch.onnx", "transformers"]
    return {
        "warnings filters": list(warnings.filters),
        "logging": [logging.root.manager.disable, *(logging.getLogger(name).level for name in loggers)],
        "log handlers": [list(logging.getLogger(name).handlers) for name in ("", "fathomer")],
        "optuna": optuna.logging.get_verbosity(),
        "python random": random.getstate(),
        "numpy random": np.random.get_state()[1].tobytes(),
        "torch random": torch.get_rng_state().numpy().tobytes(),
        "torch modes": (torch.is_grad_enabled(), torch.backends.cudnn.benchmark, torch.get_num_threads()),
        "opencv threads": cv2.getNumThreads(),
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "environment": dict(os.environ),
    }


def use_depth(footage, out, **_):
    fathomer.depth.check(footage, out / "check", frames=":3")
    fathomer.depth.tune(footage, out / "study", config=TINY_DEPTH, steps=2, trials=1, frames=":4")
    model = fathomer.depth.train(footage, out / "model", config=TINY_DEPTH, steps=2, frames=":4").path
    fathomer.info(model, out / "wiring.png")
    fathomer.depth.predict(model, footage / "left", out / "depth", frames=":4")
    fathomer.depth.evaluate(fathomer.load_depth(model, "torch"), footage, frames=":2")
    fathomer.export(model, out / "depth.onnx")


def use_sonar(pairs_file, survey, out, **_):
    model = fathomer.sonar.train(pairs_file, out / "model", preset="densenet-two-channel", config=TINY_SONAR, steps=2)
    fathomer.sonar.evaluate(pairs_file, fathomer.load_matcher(model.path, engine="torch"), out / "scores", passes=2)
    fathomer.sonar.find(0, survey, out / "found", box="240,150,96,96", frames=":3")
    fathomer.sonar.mosaic(survey, out / "mosaic", frames=":3")
    fathomer.export("bundled", out / "matcher.onnx", data=pairs_file, int8=True)


@pytest.mark.slow
@pytest.mark.parametrize("use", [use_depth, use_sonar])
def test_calls_leave_the_process_as_it_was(use, footage, pairs_file, survey, tmp_path):
    data = {"footage": footage, "pairs_file": pairs_file, "survey": survey}
    use(out=tmp_path / "first", **data)  # libraries register filters and loggers of their own as they load
    warnings.simplefilter("always", UserWarning)
    optuna.logging.set_verbosity(optuna.logging.INFO)
    torch.manual_seed(1234)
    before = process_state()
    use(out=tmp_path / "second", **data)
    after = process_state()
    assert [name for name in before if after[name] != before[name]] == []


@pytest.mark.parametrize(
    ("package", "names"),
    [
        (fathomer, {"load_depth", "load_matcher", "info", "export", "depth", "sonar", "InputError"}),
        (fathomer.depth, {"check", "calibrate", "train", "predict", "evaluate", "Prediction"}),
        (fathomer.sonar, {"find", "register", "mosaic", "convert", "train", "Matcher"}),
    ],
)
def test_dir_lists_the_public_names(package, names):
    assert names <= set(dir(package)) and all(hasattr(package, name) for name in dir(package))
