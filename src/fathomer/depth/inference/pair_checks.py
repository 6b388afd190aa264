"""Refusing eyes that cannot give depth, at a cost that live video can afford.

`depth check` matches sparse features, which takes longer than the depth itself. So only a rig's first pair
always goes to it. A later one is judged by its own dense match, and goes to the check if that looks wrong.
"""

from dataclasses import dataclass, replace

import numpy as np

from fathomer.depth.data.alignment import FEWEST_MATCHES, row_limit_px
from fathomer.depth.data.check import check_clip
from fathomer.depth.data.clip import Clip, Pair
from fathomer.depth.two_eyes.matcher import StereoMatch

_LEAST_MATCHED_SHARE = 0.3  # sound pairs of dark real organs give 0.38 or more
_SURE_MATCHED_SHARE = 0.5  # unrelated eyes, and ones that are many rows apart, give less
_SIMILAR_SHARE = 0.8  # of the share of a pair that passed the check
_MOST_BEHIND = 0.2  # the share of the matches whose rays may fail to meet in front of the rig
_LEAST_DISPARITY = 0.001  # in widths; a copy of the left eye gives less nearly everywhere
_MOST_DOUBT = 100.0
_SAMPLING_STEP = 4


def doubt_of(match: StereoMatch, zoom: float, clip: Clip) -> float:
    """Above 1 if a match is unlike that of a sound pair. `zoom` turns its pixels into the clip's."""
    sample = np.s_[::_SAMPLING_STEP, ::_SAMPLING_STEP]
    disparities = match.disparity[sample][match.matched[sample]] * zoom
    if disparities.size == 0:
        return _MOST_DOUBT
    offset_px = 0.0 if clip.calibration is None else clip.calibration.rig.disparity_offset_px
    least_px = _LEAST_DISPARITY * clip.size[0]
    doubts = (
        _LEAST_MATCHED_SHARE / match.matched_share,
        match.row_error_px * zoom / row_limit_px(clip.size),
        np.mean(disparities + offset_px < -least_px) / _MOST_BEHIND,
        least_px / max(np.percentile(np.abs(disparities), 80), least_px / _MOST_DOUBT),
    )
    return float(min(max(doubts), _MOST_DOUBT))


@dataclass(frozen=True)
class ProvenRig:
    """The clip that was made of a pair which passed the check, and how much of that pair was matched."""

    clip: Clip
    matched_share: float

    def vouches_for(self, doubt: float, matched_share: float) -> bool:
        """Whether a later pair from this rig is matched well enough to need no check of its own."""
        return doubt <= 1 and matched_share >= min(_SURE_MATCHED_SHARE, _SIMILAR_SHARE * self.matched_share)


def require_sound_pair(pair: Pair, clip: Clip, doubt: float, matched_share: float) -> None:
    """Refuse a pair if the check finds a fault. Dark tissue with too few features passes on a good dense match."""
    check = check_clip(replace(clip, samples=[pair]), timing=False)
    is_convincing = doubt <= 1 and matched_share >= _SURE_MATCHED_SHARE
    if not is_convincing or check.matches >= FEWEST_MATCHES:
        check.require_ok("the pair")
