"""Gathering the peaks of every frame, with how likely each is to show the object."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from fathomer.core.arrays import Array
from fathomer.sonar.details import Logistic, centre_weights
from fathomer.sonar.matching.matcher import Matcher
from fathomer.sonar.patches import PATCH, mean_inside
from fathomer.sonar.recordings.fan import Fan, Point
from fathomer.sonar.search.calibration import window_calibration
from fathomer.sonar.search.query import Query, rescaled
from fathomer.sonar.search.ranking import against_background, reordered_by_walks, shared_among_views
from fathomer.sonar.search.windows import AS_GIVEN, NEARBY_VARIANTS, Searcher, descriptor_position

_RANKED_TOGETHER = 12_000  # candidates, or about 2,000 frames. Their descriptors take 90 MB.
_PATCHES_KEPT = 40

_OWN_PLACE_SHARE = 0.25  # of a patch's side: a peak this near to where an example was cut is that example
_COPY_CORRELATION = 0.95  # new speckle keeps any other ping below this
_COPY_MARGIN_PX = 16


@dataclass
class Candidate:
    """A peak of the sliding window."""

    frame: int  # among those that were searched
    centre_px: Point  # in the fan
    logit: float  # that it shows the query's kind of object
    logit_std: float
    size: float  # of its echo, in the frame's units
    is_query: bool = False  # it is the very place that an example was cut from


@dataclass(order=True)
class _View:
    """One of the best candidates, with its pixels."""

    logit: float
    candidate: Candidate = field(compare=False)
    patch: Array = field(compare=False)


def echo_length_px(patch: Array) -> float:
    """The longer side of the rectangle around the bright echoes in the middle of a patch.

    >>> patch = np.full((96, 96), 50, np.uint8)
    >>> patch[45:51, 33:63] = 200
    >>> round(echo_length_px(patch))
    29
    """
    half = cv2.resize(patch, (PATCH // 2, PATCH // 2), interpolation=cv2.INTER_NEAREST)
    smooth = mean_inside(half.astype(np.float32), half, sigma_px=1)
    excess = (smooth - np.median(half[half > 0] if half.any() else 0)) * (half > 0)
    excess *= centre_weights(PATCH // 2, width=0.3)
    bright = cv2.findNonZero((excess > 0.4 * excess.max()).view(np.uint8))
    if bright is None:
        return 0.0
    _, sides, _ = cv2.minAreaRect(bright)
    return 2 * max(sides) + 1


def _copy_correlation(example: Array, patch: Array) -> float:
    middle = example[_COPY_MARGIN_PX:-_COPY_MARGIN_PX, _COPY_MARGIN_PX:-_COPY_MARGIN_PX]
    return float(cv2.matchTemplate(patch, middle, cv2.TM_CCOEFF_NORMED).max())


class CandidateFinder:
    """Takes frames one at a time, and keeps a few numbers of each of their peaks."""

    def __init__(self, matcher: Matcher, query: Query) -> None:
        self.matcher, self.query = matcher, query
        self._calibration = window_calibration(matcher)
        self._member_position = descriptor_position(matcher)
        # Other models score every window, and would take several times as long.
        variants = AS_GIVEN if self._member_position is None else NEARBY_VARIANTS
        self._searcher = Searcher(matcher, query.patches[None], variants)
        self._candidates: list[Candidate] = []
        self._unranked: list[Array] = []  # the descriptors of the latest candidates
        self._best_views: list[_View] = []  # a heap, with the worst first
        self._frames = 0

    def add(self, index: int, fan: Fan) -> None:
        """Search the next frame. `index` is its position in the whole recording."""
        frame, image = self._frames, self.query.scaled(fan)
        self._frames += 1
        peaks = self._searcher.search(image)[0]
        if peaks is None:
            return
        unit_per_px = float(np.mean(self.query.extent)) / PATCH
        logits = self._calibration.logit(peaks.logits)
        for number, patch in enumerate(peaks.patches):
            centre_px = rescaled(peaks.centres_px[number], source=image, target=fan.image)
            candidate = Candidate(
                frame,
                centre_px,
                logit=float(logits[number]),
                logit_std=abs(self._calibration.gain) * float(peaks.logit_stds[number]),
                size=echo_length_px(patch) * unit_per_px,
                is_query=self._is_stated_origin(index, centre_px, fan),
            )
            self._candidates.append(candidate)
            self._keep_if_good(_View(candidate.logit, candidate, patch.copy()))
        if self._member_position is not None:
            self._unranked.extend(peaks.features.by_member[self._member_position])
            if len(self._unranked) >= _RANKED_TOGETHER:
                self._rank_together()

    def _is_stated_origin(self, index: int, centre_px: Point, fan: Fan) -> bool:
        reach_px = _OWN_PLACE_SHARE * max(self.query.extent) / fan.unit_per_px
        here = [origin for origin in self.query.origins if origin is not None and origin.frame == index]
        return any(np.hypot(*np.subtract(origin.centre_px, centre_px)) < reach_px for origin in here)

    def _keep_if_good(self, view: _View) -> None:
        if len(self._best_views) < _PATCHES_KEPT:
            heapq.heappush(self._best_views, view)
        else:
            heapq.heappushpop(self._best_views, view)

    def finish(self) -> list[Candidate]:
        """All candidates, with their final logits."""
        self._mark_copies()
        if self._unranked:
            self._rank_together()
        return self._candidates

    def best_patches(self) -> list[Array]:
        """The examples and the best few candidates, which show what the recording's imagery is like."""
        return [*self.query.patches, *(view.patch for view in self._best_views)]

    def _mark_copies(self) -> None:
        """An example that came as a file may have been cut from this recording too. Its pixels then tell where."""
        views = self._best_views
        for example, origin in zip(self.query.patches, self.query.origins, strict=True):
            if origin is None and views:
                correlations = [_copy_correlation(example, view.patch) for view in views]
                if max(correlations) > _COPY_CORRELATION:
                    views[int(np.argmax(correlations))].candidate.is_query = True

    def _rank_together(self) -> None:
        """Move the latest candidates' logits by as much as the recording changes their similarity to the query."""
        assert self._member_position is not None
        details = self.matcher.members[self._member_position].details
        templates = self._searcher.template_features[0].by_member[self._member_position]
        templates, descriptors = (_as_vectors(rows, details.part_widths) for rows in (templates, self._unranked))
        candidates, self._unranked = self._candidates[-len(descriptors) :], []
        same_kind = Logistic(
            gain=self._calibration.gain * details.calibration.gain,
            bias=self._calibration.logit(details.calibration.bias),
        )
        examples = templates.reshape(len(self.query.patches), -1, templates.shape[1])
        scores = against_background(examples, descriptors, is_likely=np.array([one.logit > 0 for one in candidates]))
        scores = reordered_by_walks(shared_among_views(scores, descriptors, same_kind), examples[:, 0], descriptors)
        changes = scores - (descriptors @ templates.T).max(axis=1)
        for candidate, change in zip(candidates, changes.tolist(), strict=True):
            if not candidate.is_query:  # which its neighbours could only make less sure
                candidate.logit += same_kind.gain * change / len(self.matcher.members)


def _as_vectors(features: Sequence[Array] | Array, part_widths: Sequence[int]) -> Array:
    """Descriptors whose dot product is their similarity, which is the mean over their parts."""
    vectors = np.array(features)[:, : sum(part_widths)]
    vectors /= len(part_widths) ** 0.5
    return vectors
