"""Metric depth from one camera, learned from stereo footage."""

from typing import TYPE_CHECKING

from fathomer.core.lazy import lazy_names

if TYPE_CHECKING:
    from fathomer.depth.calibration.board import calibrate as calibrate
    from fathomer.depth.calibration.description import read_calibration as read_calibration
    from fathomer.depth.evaluation import evaluate as evaluate
    from fathomer.depth.footage.check import check as check
    from fathomer.depth.prediction.cloud import write_ply as write_ply
    from fathomer.depth.prediction.model import DepthModel as DepthModel
    from fathomer.depth.prediction.outputs import predict as predict
    from fathomer.depth.prediction.result import Prediction as Prediction
    from fathomer.depth.simulation import simulate_stereo as simulate_stereo
    from fathomer.depth.training.train import train as train
    from fathomer.depth.training.tuning import prune as prune
    from fathomer.depth.training.tuning import tune as tune

__getattr__ = lazy_names(
    __name__,
    {
        "calibrate": ".calibration.board",
        "read_calibration": ".calibration.description",
        "check": ".footage.check",
        "train": ".training.train",
        "predict": ".prediction.outputs",
        "DepthModel": ".prediction.model",
        "Prediction": ".prediction.result",
        "write_ply": ".prediction.cloud",
        "evaluate": ".evaluation",
        "tune": ".training.tuning",
        "prune": ".training.tuning",
        "simulate_stereo": ".simulation",
    },
)
