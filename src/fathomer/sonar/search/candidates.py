"""Gathering the peaks of every frame, and learning the object's other views from them."""

import heapq
from dataclasses import dataclass, field

import cv2
import numpy as np

from fathomer.core.arrays import Array
from fathomer.sonar.details import centre_weights
from fathomer.sonar.matching.context import chain_costs, shortening, step_costs
from fathomer.sonar.matching.evidence import lacks_structure
from fathomer.sonar.matching.matcher import Matcher
from fathomer.sonar.matching.members import DescriptorMember
from fathomer.sonar.matching.scores import mean_of
from fathomer.sonar.patches import PATCH, mean_inside
from fathomer.sonar.recordings.fan import Fan, Point
from fathomer.sonar.search.calibration import window_calibration
from fathomer.sonar.search.query import Query, rescaled
from fathomer.sonar.search.windows import NEARBY_ZOOMS, Searcher, descriptor_position, logit

_MOST_VIEWS = 2000  # the best candidates, whose descriptors are kept for chains
_USUAL_SHORTENING_SHARE = 0.5  # of the mean shortening, which any candidate gets and which so says nothing
_PATCHES_FOR_NOVELTY = 40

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
    """What is kept of one of the best candidates."""

    logit: float
    candidate: Candidate = field(compare=False)
    patch: Array = field(compare=False)
    descriptor: Array | None = field(compare=False)  # None for a patch that chains may not pass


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
        # Other models score every window, and would take three times as long.
        zooms = (1.0,) if self._member_position is None else NEARBY_ZOOMS
        self._searcher = Searcher(matcher, query.patches[None], zooms)
        self._candidates: list[Candidate] = []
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
        can_chain = ~lacks_structure(peaks.features.evidence)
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
            descriptor = None
            if self._member_position is not None and can_chain[number]:
                descriptor = peaks.features.by_member[self._member_position][number].copy()
            self._keep_if_good(_View(candidate.logit, candidate, patch.copy(), descriptor))

    def _is_stated_origin(self, index: int, centre_px: Point, fan: Fan) -> bool:
        reach_px = _OWN_PLACE_SHARE * max(self.query.extent) / fan.unit_per_px
        here = [origin for origin in self.query.origins if origin is not None and origin.frame == index]
        return any(np.hypot(*np.subtract(origin.centre_px, centre_px)) < reach_px for origin in here)

    def _keep_if_good(self, view: _View) -> None:
        if len(self._best_views) < _MOST_VIEWS:
            heapq.heappush(self._best_views, view)
        else:
            heapq.heappushpop(self._best_views, view)

    def finish(self) -> list[Candidate]:
        """All candidates, with their final logits."""
        self._mark_copies()
        if self._member_position is not None:
            member = self.matcher.members[self._member_position]
            assert isinstance(member, DescriptorMember)
            self._follow_chains(member)
        return self._candidates

    def best_patches(self) -> list[Array]:
        """The examples and the best few candidates, which show what the recording's imagery is like."""
        return [*self.query.patches, *(view.patch for view in heapq.nlargest(_PATCHES_FOR_NOVELTY, self._best_views))]

    def highest_logit(self) -> float:
        """What an exact copy of the query would get."""
        copy = self.matcher.score(self.query.patches, self.query.patches, passes=0).probability
        return float(self._calibration.logit(logit(copy.max())))

    def _mark_copies(self) -> None:
        """An example that came as a file may have been cut from this recording too. Its pixels then tell where."""
        views = heapq.nlargest(_PATCHES_FOR_NOVELTY, self._best_views)
        for example, origin in zip(self.query.patches, self.query.origins, strict=True):
            if origin is None and views:
                correlations = [_copy_correlation(example, view.patch) for view in views]
                if max(correlations) > _COPY_CORRELATION:
                    views[int(np.argmax(correlations))].candidate.is_query = True

    def _follow_chains(self, member: DescriptorMember) -> None:
        """Raise the candidates that a chain of similar views joins to the query, as `with_context` does."""
        views = [view for view in self._best_views if view.descriptor is not None]
        if not views:
            return
        examples = len(self.query.patches)
        descriptors = np.vstack([member.describe(self.query.patches), np.array([view.descriptor for view in views])])
        similarity = mean_of(member.all_part_products(descriptors, descriptors))
        cheapest = chain_costs(step_costs(similarity), starts=np.arange(examples)).min(axis=0)
        gains = shortening(similarity[:examples].max(axis=0), cheapest)[examples:]
        gains = np.maximum(gains - _USUAL_SHORTENING_SHARE * gains.mean(), 0)
        logit_per_similarity = self._calibration.gain * member.details.calibration.gain / len(self.matcher.members)
        for view, gain in zip(views, gains.tolist(), strict=True):
            view.candidate.logit += logit_per_similarity * gain
