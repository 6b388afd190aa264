"""Whether one eye lags behind the other. It shows where the scene moves up or down, as rows that do not line up."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.concurrency import threaded_map
from fathomer.depth.data.alignment import FEWEST_MATCHES, Alignment, row_limit_px
from fathomer.depth.data.clip import Clip
from fathomer.depth.matching import find_features, match_features

LONGEST_LAG = 3  # frames, either way

_LAGS = range(-LONGEST_LAG, LONGEST_LAG + 1)
_MOMENTS = 3  # places in the clip at which the lags are tried
_MATCHING_NOISE_PX = 0.25  # a drift seldom happens to equal whole frames of motion this exactly
_UNMATCHED_PX = 100.0  # the row error that stands for eyes with nothing in common
_FINEST_PX = 0.01  # keeps the logarithm of a perfect match finite
# A lag is believed if it cuts the row error to this share, and by this much.
_CLEARLY_LOWER_SHARE = 0.75
_CLEARLY_LOWER_PX = 0.08


class Lag(NamedTuple):
    """By how many frames the right eye is late."""

    frames: int
    is_certain: bool  # if not, the motion was so steady that a calibration whose rows have drifted would look the same


def find_lag(clip: Clip) -> Lag | None:
    """The lag at which the rows line up clearly best, unless that is none."""
    if len(clip.indices) < 2 * len(_LAGS):
        return None
    away_from_ends = clip.indices[LONGEST_LAG:-LONGEST_LAG]
    by_moment = [_row_shifts_px(clip, middle) for middle in clip.take.left.spread(away_from_ends, _MOMENTS)]
    measured = [shifts for shifts in by_moment if shifts is not None]
    if not measured:
        return None
    frames = _clearly_best_lag(measured, clip)
    if frames == 0:
        return None
    # A drift shifts all rows alike. A lag also explains how the shifts differ between moments and between points.
    pooled = [np.concatenate(at_one_lag) for at_one_lag in zip(*measured, strict=True)]
    lag_without_drift = _clearly_best_lag([[_centred(shifts) for shifts in pooled]], clip)
    explains_variation = np.sign(lag_without_drift) == np.sign(frames)
    explains_all = _row_error_px(pooled[_LAGS.index(frames)]) < _MATCHING_NOISE_PX
    return Lag(frames, is_certain=bool(explains_variation or explains_all))


def _clearly_best_lag(shifts_by_moment: Sequence[Sequence[Array]], clip: Clip) -> int:
    """From each moment's row shifts at each lag. It is 0 unless another is clearly better."""
    errors = [[_row_error_px(shifts) for shifts in moment] for moment in shifts_by_moment]
    geometric_means = np.exp(np.log(np.maximum(errors, _FINEST_PX)).mean(axis=0))
    best = int(geometric_means.argmin())
    in_step = geometric_means[_LAGS.index(0)]
    limit_px = min(_CLEARLY_LOWER_SHARE * in_step, in_step - _CLEARLY_LOWER_PX, row_limit_px(clip.size))
    return _LAGS[best] if geometric_means[best] < limit_px else 0


def _centred(shifts: Array) -> Array:
    return shifts - np.median(shifts) if len(shifts) else shifts


def _row_error_px(shifts: Array) -> float:
    return float(np.median(np.abs(shifts))) if len(shifts) >= FEWEST_MATCHES else _UNMATCHED_PX


def _row_shifts_px(clip: Clip, middle: int) -> list[Array] | None:
    """Of one left frame's matches with the right frame at each lag; None if one of those is missing."""
    pairs = [clip.blanked(pair) for pair in clip.pairs([middle + lag for lag in _LAGS])]
    if len(pairs) < len(_LAGS):
        return None
    left_picture, _ = pairs[_LAGS.index(0)]
    left, *rights = threaded_map(find_features, [left_picture, *(right for _, right in pairs)])
    by_lag = [Alignment.of(match_features(left, right), clip.calibration).row_shifts_px for right in rights]
    return [shifts[np.isfinite(shifts)] for shifts in by_lag]
