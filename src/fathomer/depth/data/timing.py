"""Whether one eye lags behind the other. It shows where the scene moves up or down, as rows that do not line up."""

import numpy as np

from fathomer.depth.data.alignment import FEWEST_MATCHES, Alignment, match_pairs, row_limit_px
from fathomer.depth.data.clip import Clip
from fathomer.depth.matching import Matches, track_points

LONGEST_LAG = 3  # frames, either way

_LAGS = range(-LONGEST_LAG, LONGEST_LAG + 1)
_MOMENTS = 3  # places in the clip at which the lags are tried
_FINEST_PX = 0.01  # keeps the logarithm of a perfect match finite
# A lag is believed if it cuts the row error to this share, and by this much.
_CLEARLY_LOWER_SHARE = 0.75
_CLEARLY_LOWER_PX = 0.08


def find_lag(clip: Clip) -> int:
    """By how many frames the right eye is late: the lag at which the rows line up clearly best, or else 0."""
    if len(clip.indices) < 2 * len(_LAGS):
        return 0
    away_from_ends = clip.indices[len(_LAGS) : -len(_LAGS)] or clip.indices[LONGEST_LAG:-LONGEST_LAG]
    by_moment = [_row_errors_px(clip, middle) for middle in clip.take.left.spread(away_from_ends, _MOMENTS)]
    measured = [errors for errors in by_moment if errors]
    if not measured:
        return 0
    geometric_means = np.exp(np.log(np.maximum(measured, _FINEST_PX)).mean(axis=0))
    best = int(geometric_means.argmin())
    in_step = geometric_means[_LAGS.index(0)]
    limit_px = min(_CLEARLY_LOWER_SHARE * in_step, in_step - _CLEARLY_LOWER_PX, row_limit_px(clip.size))
    return _LAGS[best] if geometric_means[best] < limit_px else 0


def _row_errors_px(clip: Clip, middle: int) -> list[float]:
    """Of one left frame against the right frame at each lag; none if a frame is missing or nothing matches."""
    pairs = [clip.blanked(pair) for pair in clip.pairs([middle + lag for lag in _LAGS])]
    if len(pairs) < len(_LAGS):
        return []
    in_step = pairs[_LAGS.index(0)]
    matches = match_pairs([in_step])
    if len(matches.left) < FEWEST_MATCHES:
        return []
    errors = []
    for _, right in pairs:
        at_this_lag = Matches(matches.left, track_points(in_step[1], right, matches.right))
        errors.append(Alignment.of(at_this_lag, clip.calibration).row_error_px)
    return errors
