"""Calibrating the error bars without ground truth, from disagreement with SGBM on held-out pairs."""

import numpy as np

from fathomer.core.arrays import Array
from fathomer.depth.details import ErrorModel

_COVERED = 0.95
_DEVIATIONS = 1.96  # the half-width of a normal distribution's interval that covers that share
_FLOORS = (0.1, 0.25, 0.5, 1.0, 2.0)  # to try, as multiples of the median spread


def fit_error_model(log_errors: Array, spreads: Array | None, frames: int) -> ErrorModel:
    """The narrowest error bars whose 95% interval covers 95% of these errors. Without spreads, one for all.

    A frame's pixels err together, so a few frames say little about the next. The fewer, the wider the bars.

    >>> [round(fit_error_model(np.full(100, 0.196), None, frames).floor, 2) for frames in (2, 1000)]
    [0.14, 0.1]
    """
    widening = (1 + 2 / frames) ** 0.5
    needed_deviations = np.abs(log_errors) * widening / _DEVIATIONS
    if spreads is None:
        return ErrorModel(floor=float(np.quantile(needed_deviations, _COVERED)), growth=1.0)
    candidates = []
    for floor in np.median(spreads) * np.array(_FLOORS):
        gain = float(np.quantile(needed_deviations / np.hypot(spreads, floor), _COVERED))
        candidates.append(ErrorModel(gain=gain, floor=gain * floor, growth=1.0))

    def mean_log_width(model: ErrorModel) -> float:
        return float(np.log(model.deviation(spreads) + 1e-9).mean())

    return min(candidates, key=mean_log_width)
