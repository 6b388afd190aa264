"""Letting every motion that could join two frames compete, so that one is believed only if it has no close rival."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fathomer.sonar.mapping.correlation import Candidate, search
from fathomer.sonar.mapping.detail import Detail
from fathomer.sonar.mapping.evidence import climb, evidence
from fathomer.sonar.mapping.features import FrameFeatures
from fathomer.sonar.mapping.motion import Motion, Prior
from fathomer.sonar.mapping.rigid import moved

_CONTENDER_SHARE = 0.55  # of the search's best evidence; a weaker candidate is not worth weighing
_SAME_PEAK_PX = 4.0  # at the search's resolution
_RIVAL_PX = 12.0  # working pixels; motions that differ by less are one answer, which relief has split
_STILL_PX = 4.0  # working pixels
_UNMARKED_PX = 2  # a resolution at which marks do not spread far
_LEAST_UNMARKED_EVIDENCE = 4.0


class Attempt(NamedTuple):
    """One way to look for a motion. A resolution is the side of its pixels, in working pixels."""

    search_px: float
    weighed_px: tuple[int, ...]  # the evidence is the mean over these resolutions
    least_evidence: float  # in standard deviations; the best motion between unrelated frames has 4 to 6
    least_lead: float  # over the best rival, as a ratio; rows of piles and ripples fit several motions
    most_candidates: int
    scales: tuple[float, ...] = (1.0,)  # that are tried, as factors on the prior's

    @property
    def finds_scale(self) -> bool:
        """Whether it is for frames whose scales are unknown."""
        return len(self.scales) > 1


class Outcome(NamedTuple):
    """The motion with the most evidence, and the evidence for its best rival."""

    motion: Motion
    evidence: float = 0.0
    rival_evidence: float = 0.0

    def is_decisive(self, attempt: Attempt) -> bool:
        """Whether neither chance nor a look-alike explains it."""
        return self.evidence >= max(attempt.least_evidence, attempt.least_lead * self.rival_evidence)


@dataclass(frozen=True)
class FramePair:
    """Two frames. A motion is B's pose in A's axes."""

    a: FrameFeatures
    b: FrameFeatures

    def unit_per_px(self, scale: float, side_px: float = 1) -> float:
        """A resolution that both frames can have, in A's unit: between theirs, so that neither becomes tiny."""
        own, other = self.a.unit_per_px, scale * self.b.unit_per_px
        return max(own, other, side_px * (own * other) ** 0.5)

    def details(self, scale: float, side_px: float) -> tuple[Detail, Detail]:
        """Both frames' detail at that resolution."""
        unit_per_px = self.unit_per_px(scale, side_px)
        return self.a.detail(unit_per_px), self.b.detail(unit_per_px / scale)

    def gap_px(self, one: Motion, other: Motion) -> float:
        """The mean distance, in working pixels, between the places that two motions give to what both frames show."""
        points = moved(one.matrix, self.b.outline)
        gaps = np.linalg.norm(points - moved(other.matrix, self.b.outline), axis=1)
        is_shared = self.a.shows(points)
        mean_gap = gaps[is_shared].mean() if is_shared.any() else gaps.mean()
        return float(mean_gap) / self.unit_per_px(one.scale)

    def contest(self, prior: Prior, attempt: Attempt, proposals: Iterable[Motion] = ()) -> Outcome:
        """Search what the prior allows, and weigh the best candidates and any proposals at finer resolutions."""
        contenders, next_share = self._contenders(self._searched(prior, attempt), attempt)
        if not contenders:
            return Outcome(prior.motion)
        weighed = [self.weighed(motion, attempt) for motion in (*contenders, *proposals)]
        best = max(weighed)
        rivals = [one.evidence for one in weighed if self.gap_px(best.motion, one.motion) > _RIVAL_PX]
        return Outcome(best.motion, best.evidence, max(rivals, default=next_share * best.evidence))

    def weighed(self, motion: Motion, attempt: Attempt) -> Candidate:
        """A motion moved to the top of its peak, with the evidence for it."""
        levels = [self.details(motion.scale, side_px) for side_px in attempt.weighed_px]
        for a, b in levels:
            motion = climb(a, b, motion, free_scale=attempt.finds_scale)
        if np.hypot(motion.forward, motion.starboard) < _STILL_PX * self.unit_per_px(motion.scale):
            unmarked = self._unmarked_evidence(motion)
            if unmarked < _LEAST_UNMARKED_EVIDENCE:
                return Candidate(unmarked, motion)
        return Candidate(float(np.mean([evidence(a, b, motion) for a, b in levels])), motion)

    def _unmarked_evidence(self, motion: Motion) -> float:
        """The evidence from the quiet parts of the frames alone.

        Text, and what is left of a grid, stand out in both frames and speak for a sonar that has stayed put, at most
        turning from one line to the next. Under a sonar that really hovers, the plain bed between them agrees too.
        """
        a, b = self.details(motion.scale, _UNMARKED_PX)
        marked = self.a.conspicuous(a) & a.sampled(self.b.conspicuous(b), a.pixels_to(b, motion))
        return evidence(a, b, motion, weights=1 - marked)

    def _searched(self, prior: Prior, attempt: Attempt) -> Iterator[Candidate]:
        for factor in attempt.scales:
            motion = prior.motion._replace(scale=prior.motion.scale * factor)
            a, b = self.details(motion.scale, attempt.search_px)
            yield from search(a, b, prior._replace(motion=motion))

    def _contenders(self, candidates: Iterable[Candidate], attempt: Attempt) -> tuple[list[Motion], float]:
        """The best distinct peaks, and the evidence for the next one as a share of the first's."""
        ranked = sorted(candidates, reverse=True)
        contenders: list[Motion] = []
        for candidate in ranked:
            if any(self.gap_px(one, candidate.motion) < _SAME_PEAK_PX * attempt.search_px for one in contenders):
                continue
            share = candidate.evidence / ranked[0].evidence
            if share < _CONTENDER_SHARE or len(contenders) == attempt.most_candidates:
                return contenders, share
            contenders.append(candidate.motion)
        return contenders, 0.0
