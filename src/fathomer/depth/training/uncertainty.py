"""Calibrating the error bars without ground truth, from disagreement with both eyes on held-out scenes."""

from dataclasses import dataclass

import numpy as np

from fathomer.core.arrays import Array
from fathomer.depth.details import ErrorModel

_COVERED = 0.95
_DEVIATIONS = 1.96  # the half-width of a normal distribution's interval that covers that share
_FLOORS = (0.1, 0.25, 0.5, 1.0, 2.0)  # to try, as multiples of the median spread
_GROWTH = 0.7  # errors grow more slowly than the distance from the known views
_LEAST_FITTED_WIDENING = 0.6  # so that one held-out frame near a known view does not widen every bar
_ROOM_FOR_NEIGHBOURS = 1.3  # a frame beside a training frame errs more than that frame does
_TELLING_VIEWS = 6  # with this many distinct held-out views, they count as much as caution does


@dataclass(frozen=True)
class Residuals:
    """A network's errors on some frames, at each pixel that both eyes matched."""

    log_errors: Array
    spreads: Array | None  # None if the network predicts none
    relative_novelty: Array  # of the pixel's frame, over the held-out frames' median


def fit_error_model(held_out: Residuals, trained_on: Residuals | None, views: int) -> ErrorModel:
    """The narrowest error bars whose 95% interval covers 95% of the errors on `views` distinct held-out views.

    A frame's pixels err together, so a few views say little about the next. The fewer, the wider the bars. They
    narrow towards the known views only as far as the errors on frames that the network has `trained_on` allow.

    >>> residuals = Residuals(np.full(100, 0.196), spreads=None, relative_novelty=np.ones(100))
    >>> [round(fit_error_model(residuals, None, views).floor, 2) for views in (2, 1000)]
    [0.12, 0.1]
    """
    widening = ErrorModel(growth=_GROWTH, least_widening=_LEAST_FITTED_WIDENING).widening(held_out.relative_novelty)
    needed = np.abs(held_out.log_errors) / _DEVIATIONS / widening * (1 + 1 / views) ** 0.5
    model = _narrowest(needed, held_out.spreads)
    least_widening = 1.0
    if trained_on is not None:
        deviations = model.deviation(0 if trained_on.spreads is None else trained_on.spreads) + 1e-9
        covering = float(np.quantile(np.abs(trained_on.log_errors) / _DEVIATIONS / deviations, _COVERED))
        least_widening = min(1.0, _ROOM_FOR_NEIGHBOURS * covering)
    caution = (_TELLING_VIEWS / (_TELLING_VIEWS + views)) ** 0.5
    return model.model_copy(update={"growth": _GROWTH, "least_widening": least_widening, "caution": caution})


def _narrowest(needed_deviations: Array, spreads: Array | None) -> ErrorModel:
    """Without spreads, one deviation serves all pixels."""
    if spreads is None:
        return ErrorModel(floor=float(np.quantile(needed_deviations, _COVERED)))
    candidates = []
    for floor in np.median(spreads) * np.array(_FLOORS):
        gain = float(np.quantile(needed_deviations / np.hypot(spreads, floor), _COVERED))
        candidates.append(ErrorModel(gain=gain, floor=gain * float(floor)))

    def mean_log_width(model: ErrorModel) -> float:
        return float(np.log(model.deviation(spreads) + 1e-9).mean())

    return min(candidates, key=mean_log_width)
