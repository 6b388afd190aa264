"""Calibrating the error bars without ground truth, from disagreement with SGBM on held-out pairs."""

import numpy as np

from fathomer.core.arrays import Array
from fathomer.depth.details import ErrorModel

_COVERED, _DEVIATIONS = 0.95, 1.96
_FLOORS = (0.1, 0.25, 0.5, 1.0, 2.0)  # as multiples of the median spread


def fit_error_model(log_errors: Array, spreads: Array | None) -> ErrorModel:
    """The narrowest error bars whose 95% interval covers 95% of these errors. Without spreads, one for all."""
    if not len(log_errors):
        return ErrorModel(floor=1.0)
    if spreads is None:
        return ErrorModel(floor=float(np.quantile(np.abs(log_errors), _COVERED)) / _DEVIATIONS)
    candidates = []
    for floor in np.median(spreads) * np.array(_FLOORS):
        gain = float(np.quantile(np.abs(log_errors) / np.hypot(spreads, floor), _COVERED)) / _DEVIATIONS
        candidates.append(ErrorModel(gain=gain, floor=gain * floor))
    return min(candidates, key=lambda model: np.log(model.deviation(spreads) + 1e-9).mean())
