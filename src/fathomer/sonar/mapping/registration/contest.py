"""Letting every motion that could join two frames compete, so that one is believed only if it has no close rival."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from fathomer.sonar.mapping.motion import Motion, Prior
from fathomer.sonar.mapping.registration.correlation import Candidate, search
from fathomer.sonar.mapping.registration.detail import Detail
from fathomer.sonar.mapping.registration.evidence import (
    climb,
    evidence,
    evidence_elsewhere,
    evidence_within,
    weakest_evidence,
)
from fathomer.sonar.mapping.registration.features import FrameFeatures
from fathomer.sonar.mapping.rigid import moved

_LEAST_SEARCH_EVIDENCE = 3.8  # if no peak of the search reaches this, none will win at a finer resolution
_CONTENDER_SHARE = 0.55  # of the leader's evidence in the search; a weaker candidate is not worth weighing
_SAME_PEAK_PX = 4.0  # at the search's resolution
_RIVAL_PX = 12.0  # working pixels; motions that differ by less are one answer, which relief has split
_LEAD_OVER_NO_MOTION = 1.6  # without which a motion must also be borne out away from any marks
_UNMARKED_PX = 2  # at a coarser resolution marks spread, and plain bed shows nothing finer
_LEAST_UNMARKED_EVIDENCE = 4.5  # it tests one motion, not the best of many, so chance stays below this
_BEYOND_ONE_LOOK_ALIKE = 13.0  # two copies of one small object give evidence of up to about 9
_LEAST_ELSEWHERE = 4.0  # for a weaker winner, without its best spot
_WEAKEST_SHARE = 0.55  # of the least evidence, in every direction; true motions have about 0.7 of theirs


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
        weighed, unweighed_evidence = self._weighed_peaks(prior, attempt)
        weighed += [self.weighed(motion, attempt) for motion in proposals]
        best = max(weighed, default=Candidate(0.0, prior.motion))
        rivals = [one.evidence for one in weighed if self.gap_px(best.motion, one.motion) > _RIVAL_PX]
        return Outcome(best.motion, best.evidence, rival_evidence=max([unweighed_evidence, *rivals]))

    def _weighed_peaks(self, prior: Prior, attempt: Attempt) -> tuple[list[Candidate], float]:
        """The search's peaks for as long as one could win, and the evidence that the next would about have."""
        weighed: list[Candidate] = []
        leader_evidence, leader_in_search = 0.0, 0.0
        for peak in islice(self._distinct_peaks(prior, attempt), attempt.most_candidates):
            if not weighed and peak.evidence < _LEAST_SEARCH_EVIDENCE:
                return [peak], peak.evidence
            if leader_evidence >= attempt.least_evidence and peak.evidence < _CONTENDER_SHARE * leader_in_search:
                return weighed, leader_evidence * peak.evidence / leader_in_search
            weighed.append(self.weighed(peak.motion, attempt))
            if weighed[-1].evidence > leader_evidence:
                leader_evidence, leader_in_search = weighed[-1].evidence, peak.evidence
        return weighed, 0.0

    def is_decisive(self, outcome: Outcome, attempt: Attempt) -> bool:
        """Whether the winner is pinned in every direction, and neither chance nor a look-alike explains it."""
        if outcome.evidence < max(attempt.least_evidence, attempt.least_lead * outcome.rival_evidence):
            return False
        levels = self._levels(outcome.motion, attempt)
        if _mean_over(levels, weakest_evidence, outcome.motion) < _WEAKEST_SHARE * attempt.least_evidence:
            return False
        if outcome.evidence >= _BEYOND_ONE_LOOK_ALIKE:
            return True
        return _mean_over(levels, evidence_elsewhere, outcome.motion) >= _LEAST_ELSEWHERE

    def weighed(self, motion: Motion, attempt: Attempt) -> Candidate:
        """A motion moved to the top of its peak, with the evidence for it."""
        for a, b in self._levels(motion, attempt):
            motion = climb(a, b, motion, free_scale=attempt.finds_scale)
        return self.judged(motion, attempt)

    def judged(self, motion: Motion, attempt: Attempt) -> Candidate:
        """A motion with its evidence, of which little is left if marks that are fixed to the sensor explain it."""
        levels = self._levels(motion, attempt)
        found = _mean_over(levels, evidence, motion)
        for_no_motion = _mean_over(levels, evidence, Motion(scale=motion.scale))
        # Such marks fit best under no motion, so they cannot explain a motion that beats it.
        if found < _LEAD_OVER_NO_MOTION * for_no_motion:
            unmarked = self._unmarked_evidence(motion)
            if unmarked < _LEAST_UNMARKED_EVIDENCE:
                return Candidate(min(found, unmarked), motion)
        return Candidate(found, motion)

    def _levels(self, motion: Motion, attempt: Attempt) -> list[tuple[Detail, Detail]]:
        return [self.details(motion.scale, side_px) for side_px in attempt.weighed_px]

    def _unmarked_evidence(self, motion: Motion) -> float:
        """The evidence from the quiet parts of the frames alone.

        Text and what is left of a grid stand out at the same pixels of both frames, and ringing is near the sonar.
        Under a sonar that really hovers, the plain bed between them agrees too.
        """
        a, b = self.details(motion.scale, _UNMARKED_PX)
        marked = self.a.conspicuous(a) & a.sampled(self.b.conspicuous(b), a.pixels_to(b, Motion(scale=motion.scale)))
        return evidence_within(a, b, motion, a.far_field & (marked == 0))

    def _distinct_peaks(self, prior: Prior, attempt: Attempt) -> Iterator[Candidate]:
        """The search's candidates, best first. Neighbouring turns and scales find one peak again, and are left out."""
        candidates: list[Candidate] = []
        for factor in attempt.scales:
            motion = prior.motion._replace(scale=prior.motion.scale * factor)
            a, b = self.details(motion.scale, attempt.search_px)
            candidates += search(a, b, prior._replace(motion=motion))
        peaks: list[Motion] = []
        for candidate in sorted(candidates, reverse=True):
            if all(self.gap_px(peak, candidate.motion) > _SAME_PEAK_PX * attempt.search_px for peak in peaks):
                peaks.append(candidate.motion)
                yield candidate


def _mean_over(
    levels: list[tuple[Detail, Detail]], measure: Callable[[Detail, Detail, Motion], float], motion: Motion
) -> float:
    return float(np.mean([measure(a, b, motion) for a, b in levels]))
