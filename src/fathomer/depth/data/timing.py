"""Whether one eye lags behind the other. It shows where the scene moves up or down, as rows that do not line up."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.concurrency import threaded_map
from fathomer.depth.data.alignment import FEWEST_MATCHES, Alignment, row_limit_px
from fathomer.depth.data.clip import Clip, Pair
from fathomer.depth.matching import Matches, find_features, follow_matches, match_features
from fathomer.io.frames import spread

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


def choose_moments(clip: Clip) -> list[Pair]:
    """A few of a clip's samples from all over it, and if possible ones that have frames before and after them."""
    first, last = clip.indices[0] + LONGEST_LAG, clip.indices[-1] - LONGEST_LAG
    inner = [pair for pair in clip.samples if first <= pair.position <= last]
    samples = inner if len(inner) >= _MOMENTS else clip.samples
    return [samples[index] for index in spread(range(len(samples)), _MOMENTS)]


def find_lag(clip: Clip, moments: Mapping[int, Matches], afresh: bool) -> Lag | None:
    """The lag at which the rows line up clearly best, unless that is none.

    `moments` are the matches of a few pairs, by their positions. Their points are followed into the right eye's
    neighbouring frames. Matching those frames `afresh` takes several times as long, but also works where the pairs
    themselves do not match, as in a folder of unrelated pictures that is numbered wrongly.
    """
    if len(clip.indices) < 2 * len(_LAGS):
        return None
    by_moment = [_row_shifts_px(clip, middle, None if afresh else matches) for middle, matches in moments.items()]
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


def _row_shifts_px(clip: Clip, middle: int, matches: Matches | None) -> list[Array] | None:
    """Of one left frame's matches with the right frame at each lag; None if one of those is missing."""
    positions = [middle + lag for lag in _LAGS if 0 <= middle + lag < len(clip.partners)]
    pairs = [clip.blanked(pair) for pair in clip.pairs(positions)]
    if len(pairs) < len(_LAGS):
        return None
    rights = [right for _, right in pairs]
    if matches is None:
        left, *features = threaded_map(find_features, [pairs[LONGEST_LAG][0], *rights])
        by_lag = [match_features(left, right) for right in features]
    else:
        by_lag = follow_matches(matches, rights[LONGEST_LAG], rights)
    shifts_by_lag = [Alignment.of(one, clip.calibration).row_shifts_px for one in by_lag]
    return [shifts[np.isfinite(shifts)] for shifts in shifts_by_lag]
