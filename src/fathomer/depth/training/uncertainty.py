"""Calibrating the error bars without ground truth, from disagreement with SGBM on held-out pairs."""

import numpy as np

from fathomer.core.arrays import Array
from fathomer.depth.details import ErrorModel

_COVERED, _DEVIATIONS = 0.95, 1.96
_FLOORS = (0.1, 0.25, 0.5, 1.0, 2.0)  # as multiples of the median spread


def fit_error_model(log_errors: Array, spreads: Array | None, frames: int) -> ErrorModel:
    """The narrowest error bars whose 95% interval covers 95% of these errors. Without spreads, one for all.

    A frame's pixels err together, so a few frames say little about the next. The fewer, the wider the bars.
    """
    if not len(log_errors):
        return ErrorModel(floor=1.0)
    deviations = np.abs(log_errors) * (1 + 2 / frames) ** 0.5 / _DEVIATIONS
    if spreads is None:
        return ErrorModel(floor=float(np.quantile(deviations, _COVERED)), growth=1.0)
    candidates = []
    for floor in np.median(spreads) * np.array(_FLOORS):
        gain = float(np.quantile(deviations / np.hypot(spreads, floor), _COVERED))
        candidates.append(ErrorModel(gain=gain, floor=gain * floor, growth=1.0))
    return min(candidates, key=lambda model: np.log(model.deviation(spreads) + 1e-9).mean())
