"""The colour scale of previews."""

from collections.abc import Iterable

import numpy as np

from fathomer.core.arrays import Array
from fathomer.depth.inference.result import Prediction
from fathomer.reports.colour_maps import colourise

Range = tuple[float, float]

_PERCENTILES = (2, 98)
_MARGIN = 0.1  # of the range, on either side
_NARROWEST = 0.05  # of the highest value, so that the noise on a flat wall does not fill the scale
_SAMPLING_STEP = 8


def known_values(values: Array) -> Array:
    """An even sample of a map, without its NaNs."""
    sample = values[::_SAMPLING_STEP, ::_SAMPLING_STEP]
    return sample[np.isfinite(sample)]


def trusted_values(result: Prediction) -> Array:
    """A sample of a frame's values, without the most uncertain quarter, where a guess can be metres off."""
    values, uncertainty = known_values(result.values), known_values(result.uncertainty)
    if values.size == 0:
        return values
    return values[uncertainty <= np.percentile(uncertainty, 75)]


def range_of(samples: Iterable[Array]) -> Range:
    """A scale that holds nearly all of each sample's values.

    >>> range_of([np.array([50.0] * 9), np.array([70.0] * 9)])
    (48.0, 72.0)
    """
    ends = [np.percentile(values, _PERCENTILES) for values in samples if values.size]
    if not ends:
        return 0.0, 1.0
    low, high = float(np.min(ends)), float(np.max(ends))
    margin = max(_MARGIN * (high - low), _NARROWEST * abs(high) / 2, 1e-3)
    return (max(low - margin, 0.0) if low >= 0 else low - margin), high + margin


def preview(result: Prediction, colour_range: Range | None = None) -> Array:
    """A prediction in colour, above its scale bar. By default the scale suits this frame alone."""
    low, high = colour_range or range_of([trusted_values(result)])
    return colourise(result.values, low, high, result.unit, near_is_low=result.depth is not None)
