"""Refusing eyes that cannot give depth, at a cost that live video can afford.

`depth check` matches sparse features, which takes longer than the depth itself. So only a rig's first pair
always goes to it. A later one is judged by its own dense match, and goes to the check if that looks wrong.
"""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.progress import log
from fathomer.depth.data.alignment import (
    FEWEST_MATCHES,
    RECTIFIED_ALREADY,
    Alignment,
    lines_up_better_untouched,
    match_pair,
    row_limit_px,
)
from fathomer.depth.data.check import check_clip
from fathomer.depth.data.clip import Clip, Pair
from fathomer.depth.two_eyes.matcher import StereoMatch
from fathomer.io.images import resize

HOPELESS_DOUBT = 3.0  # past this a match is not poor but meaningless

_LEAST_MATCHED_SHARE = 0.3  # sound pairs of dark real organs give 0.38 or more
_SURE_MATCHED_SHARE = 0.5  # unrelated eyes, and ones that are many rows apart, give less
_SIMILAR_SHARE = 0.8  # of the share of a pair that passed the check
_MOST_BEHIND = 0.2  # the share of the matches whose rays may fail to meet in front of the rig
_LEAST_DISPARITY = 0.001  # in widths; a copy of the left eye gives less nearly everywhere
# From one frame of a video to the next, the scene changes less than this.
_DISPARITY_JUMP = 0.15
_LEAST_LIKENESS = 0.95
_THUMBNAIL = (40, 32)
_MOST_DOUBT = 100.0
_SAMPLING_STEP = 4


@dataclass(frozen=True)
class Evidence:
    """What a dense match says about its pair."""

    doubt: float  # above 1 if the match is unlike that of a sound pair
    matched_share: float
    disparity_px: float  # the median
    thumbnail: Array  # of the left eye

    @classmethod
    def of(cls, match: StereoMatch, left: Array, clip: Clip) -> Self:
        """`left` is the rectified image that was matched, which may be smaller than the clip's."""
        zoom = clip.size[0] / left.shape[1]
        sample = np.s_[::_SAMPLING_STEP, ::_SAMPLING_STEP]
        disparities = match.disparity[sample][match.matched[sample]] * zoom
        thumbnail = resize(left[sample], _THUMBNAIL)
        if disparities.size == 0:
            return cls(_MOST_DOUBT, 0.0, 0.0, thumbnail)
        offset_px = 0.0 if clip.calibration is None else clip.calibration.rig.disparity_offset_px
        least_px = _LEAST_DISPARITY * clip.size[0]
        unrelated = _LEAST_MATCHED_SHARE / match.matched_share
        misaligned = match.row_error_px * zoom / row_limit_px(clip.size)
        swapped = np.mean(disparities + offset_px < -least_px) / _MOST_BEHIND
        identical = least_px / max(np.percentile(np.abs(disparities), 80), least_px / _MOST_DOUBT)
        doubt = min(max(unrelated, misaligned, swapped, identical), _MOST_DOUBT)
        return cls(float(doubt), match.matched_share, float(np.median(disparities)), thumbnail)

    def follows(self, earlier: "Evidence") -> bool:
        """Whether this pair can be the next frame after another."""
        likeness = cv2.matchTemplate(self.thumbnail, earlier.thumbnail, cv2.TM_CCOEFF_NORMED).item()
        jump = abs(self.disparity_px - earlier.disparity_px)
        return likeness >= _LEAST_LIKENESS and jump <= _DISPARITY_JUMP * abs(earlier.disparity_px)


@dataclass(frozen=True)
class ProvenRig:
    """The clip that was made of a rig's first pair, and what its sound pairs were like."""

    clip: Clip
    checked: Evidence  # of the last pair that went to the check
    latest: Evidence

    def vouches_for(self, evidence: Evidence) -> bool:
        """Whether another pair from this rig needs no check of its own."""
        least_share = min(_SURE_MATCHED_SHARE, _SIMILAR_SHARE * self.checked.matched_share)
        if evidence.doubt > 1 or evidence.matched_share < least_share:
            return False
        # Frames that were rectified already still match after raw cameras have bent them, and give the wrong depth.
        return not self.clip.is_raw or evidence.follows(self.latest)


def proven(pair: Pair, clip: Clip, evidence: Evidence, known: ProvenRig | None = None) -> ProvenRig:
    """The rig of a sound pair. Any other pair is refused."""
    if known is not None and known.vouches_for(evidence):
        return replace(known, latest=evidence)
    check = check_clip(replace(clip, samples=[pair]), timing=False)
    # Dark tissue may have too few features for the check, and then passes on a good dense match.
    is_convincing = evidence.doubt <= 1 and evidence.matched_share >= _SURE_MATCHED_SHARE
    if check.matches >= FEWEST_MATCHES or not is_convincing:
        check.require_ok("the pair")
    return ProvenRig(clip, checked=evidence, latest=evidence)


class RawFrameWatch:
    """Notices when a stream of raw frames turns into one of rectified frames, which still match but give wrong depth.

    Such a change looks like a cut, so the frames that follow on from a raw one need no features matched.
    """

    def __init__(self) -> None:
        self._latest: Evidence | None = None
        self._is_rectified = False

    def judged(self, pair: Pair, clip: Clip, evidence: Evidence) -> Evidence:
        """The next pair's evidence, which is hopeless if the pair was rectified already."""
        if not clip.is_raw:
            return evidence
        if self._is_rectified or self._latest is None or not evidence.follows(self._latest):
            self._look_at(pair, clip)
        self._latest = evidence
        return replace(evidence, doubt=_MOST_DOUBT) if self._is_rectified else evidence

    def _look_at(self, pair: Pair, clip: Clip) -> None:
        matches = match_pair(clip.blanked(pair))
        alignment = Alignment.of(matches, clip.calibration)
        if lines_up_better_untouched(matches, alignment, clip.size):
            if not self._is_rectified:
                log.warning("No depth from frame %s on. %s.", pair.name, RECTIFIED_ALREADY)
            self._is_rectified = True
        elif alignment.is_clearly_better_than(Alignment.of(matches, None)):
            self._is_rectified = False
