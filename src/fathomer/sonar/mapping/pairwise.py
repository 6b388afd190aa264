"""The motion between two frames: search for candidates, weigh the evidence for each, and refine a clear winner."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fathomer.core.arrays import Array
from fathomer.sonar.mapping.block_alignment import align
from fathomer.sonar.mapping.correlation import Candidate, search
from fathomer.sonar.mapping.detail import Detail
from fathomer.sonar.mapping.evidence import climb, evidence
from fathomer.sonar.mapping.features import FrameFeatures
from fathomer.sonar.mapping.motion import Motion, Prior
from fathomer.sonar.mapping.rigid import moved


class Attempt(NamedTuple):
    """One way to look for a motion. Resolutions are the side of a pixel, in working pixels."""

    search_px: int
    weighed_px: tuple[int, ...]  # the evidence is the mean over these resolutions
    least_evidence: float  # in standard deviations; the best of a million unrelated motions has about 5.5
    least_lead: float  # over the best rival, as a ratio; rows of piles and ripples fit several motions
    most_candidates: int
    any_scale: bool = False


# A textured bed shows at a glance, and then no rival comes near. Sparse piles and stones need the fine search.
GLANCE = Attempt(search_px=8, weighed_px=(4, 2), least_evidence=8.0, least_lead=1.6, most_candidates=4)
ANY_SCALE = GLANCE._replace(most_candidates=6, any_scale=True)
FINE = Attempt(search_px=2, weighed_px=(2, 1), least_evidence=7.0, least_lead=1.3, most_candidates=12)

_SCALES = 2 ** (np.arange(-13, 14) / 8)  # up to a threefold change of range, in steps that a peak can span
_CONTENDER_SHARE = 0.55  # of the best candidate's evidence in the search; weaker ones are not weighed
_SAME_PEAK_PX = 4.0  # at the search's resolution
_RIVAL_PX = 12.0  # motions that differ by less are one answer, which relief has split
_STILL_PX = 4.0
_FIXED_SHARE = 0.08  # of a fan, which text and marks may cover
_SCALE_GAIN = 1.15  # in evidence, before a scale other than the expected one is believed
_LEAST_SCALE_CHANGE = 0.03
_LONGEST_REFINEMENT_PX = 3.0
_LEAST_OVERLAP = 0.1


@dataclass(frozen=True)
class Registration:
    """How one frame lies on another. Unless `ok`, there is no matrix, motion or covariance."""

    ok: bool
    matrix: Array | None = None  # 2 x 3, from pixels of A to pixels of B
    quality: float = 0.0  # the correlation of the aligned frames, from 0 to 1
    inliers: int = 0
    overlap: float = 0.0  # the share of the smaller fan that both show
    motion: Motion | None = None  # B's pose in A's axes
    covariance: Array | None = None  # 3 x 3, of forward, starboard and turn_deg
    evidence: float = 0.0  # for the best motion, in standard deviations of what unrelated frames give
    rival_evidence: float = 0.0  # for the best other motion
    unit: str = "px"

    def to_json(self) -> dict[str, Any]:
        """As plain values."""
        return {}


def register_features(
    a: FrameFeatures,
    b: FrameFeatures,
    prior: Prior | None = None,
    attempts: Iterable[Attempt] = (GLANCE, FINE, ANY_SCALE),
) -> Registration:
    """B's pose in A's axes. Without a prior it may be anything, and so may the scale unless both frames state it."""
    if prior is None:
        prior = Prior(scale_known=a.scale_known and b.scale_known)
    pair, refusal = _Pair(a, b), Registration(ok=False)
    for attempt in attempts:
        if attempt.any_scale and prior.scale_known:
            continue
        best, rival_evidence = pair.contest(prior, attempt)
        if best.evidence >= max(attempt.least_evidence, attempt.least_lead * rival_evidence):
            return pair.refined(best, rival_evidence, prior, attempt)
        if best.evidence > refusal.evidence:
            refusal = Registration(ok=False, evidence=best.evidence, rival_evidence=rival_evidence, unit=a.unit)
    return refusal


def follow_up(a: FrameFeatures, b: FrameFeatures, motion: Motion) -> Registration:
    """From a motion that other links already give to a few pixels, without a search for rivals."""
    pair = _Pair(a, b)
    best = pair.weighed(motion, GLANCE._replace(weighed_px=(2,)))
    if best.evidence < GLANCE.least_evidence:
        return Registration(ok=False, evidence=best.evidence, unit=a.unit)
    return pair.refined(best, 0.0, Prior(motion), GLANCE)


@dataclass(frozen=True)
class _Pair:
    a: FrameFeatures
    b: FrameFeatures

    def unit_per_px(self, scale: float, side_px: float = 1) -> float:
        """A resolution that both frames have, in A's unit. It is between theirs, so that neither becomes tiny."""
        own, other = self.a.unit_per_px, scale * self.b.unit_per_px
        return max(own, other, side_px * (own * other) ** 0.5)

    def details(self, scale: float, side_px: float) -> tuple[Detail, Detail]:
        unit_per_px = self.unit_per_px(scale, side_px)
        return self.a.detail(unit_per_px), self.b.detail(unit_per_px / scale)

    def gap_px(self, one: Motion, other: Motion) -> float:
        """The mean distance between the places that two motions give to what both frames show."""
        points = moved(one.matrix, self.b.outline)
        gaps = np.linalg.norm(points - moved(other.matrix, self.b.outline), axis=1)
        shared = self.a.shows(points)
        return float((gaps[shared] if shared.any() else gaps).mean()) / self.unit_per_px(one.scale)

    def contest(self, prior: Prior, attempt: Attempt) -> tuple[Candidate, float]:
        """The motion with the most evidence, and the evidence for its best rival."""
        contenders, rest_share = self._contenders(self._searched(prior, attempt), attempt)
        if not contenders:
            return Candidate(0.0, prior.motion), 0.0
        best, *others = sorted((self.weighed(one.motion, attempt) for one in contenders), reverse=True)
        rivals = [one.evidence for one in others if self.gap_px(best.motion, one.motion) > _RIVAL_PX]
        return best, max(rivals, default=rest_share * best.evidence)

    def _searched(self, prior: Prior, attempt: Attempt) -> Iterator[Candidate]:
        for factor in _SCALES if attempt.any_scale else [1.0]:
            scale = prior.motion.scale * factor
            at_scale = prior._replace(motion=prior.motion._replace(scale=scale))
            yield from search(*self.details(scale, attempt.search_px), at_scale)

    def _contenders(self, candidates: Iterable[Candidate], attempt: Attempt) -> tuple[list[Candidate], float]:
        """The best distinct peaks, and the evidence for the next one as a share of the first's."""
        contenders: list[Candidate] = []
        for candidate in sorted(candidates, reverse=True):
            if any(self.gap_px(one.motion, candidate.motion) < _SAME_PEAK_PX * attempt.search_px for one in contenders):
                continue
            share = candidate.evidence / contenders[0].evidence if contenders else 1.0
            if share < _CONTENDER_SHARE or len(contenders) == attempt.most_candidates:
                return contenders, share
            contenders.append(candidate)
        return contenders, 0.0

    def weighed(self, motion: Motion, attempt: Attempt) -> Candidate:
        """A motion moved to the top of its peak, with the evidence for it."""
        levels = [self.details(motion.scale, side_px) for side_px in attempt.weighed_px]
        for level in levels:
            motion = climb(*level, motion, free_scale=attempt.any_scale)
        if self._is_still(motion):
            # Whatever is fixed to the sensor and was not removed speaks for no motion, but from few places.
            spread = float(np.mean([evidence(*level, motion, ignored_share=_FIXED_SHARE) for level in levels]))
            if spread < attempt.least_evidence / 2:
                return Candidate(spread, motion)
        return Candidate(float(np.mean([evidence(*level, motion) for level in levels])), motion)

    def _is_still(self, motion: Motion) -> bool:
        """Whether the motion lays one fan on the other, as the sensor's own marks would."""
        return self.gap_px(motion, Motion(scale=motion.scale)) < _STILL_PX

    def refined(self, best: Candidate, rival_evidence: float, prior: Prior, attempt: Attempt) -> Registration:
        """The result for a clear winner."""
        a, b, motion = self.a, self.b, best.motion
        if not prior.scale_known:
            motion = self._with_likeliest_scale(motion, prior.motion.scale)
        is_rescaled = abs(np.log(motion.scale / prior.motion.scale)) > 1e-6
        unit_per_px = self.unit_per_px(motion.scale)
        textures = a.texture(unit_per_px), b.texture(unit_per_px / motion.scale)
        aligned, covariance = align(*textures, motion, free_scale=is_rescaled)
        if self.gap_px(motion, aligned) < _LONGEST_REFINEMENT_PX:
            motion = aligned
        quality, overlap = _likeness(*self.details(motion.scale, 4), motion)
        if overlap < _LEAST_OVERLAP:
            return Registration(ok=False, evidence=best.evidence, rival_evidence=rival_evidence, unit=a.unit)
        return Registration(
            ok=True,
            matrix=(b.fan_from_axes @ np.linalg.inv(a.fan_from_axes @ motion.matrix))[:2],
            quality=quality,
            overlap=overlap,
            motion=motion,
            covariance=covariance,
            evidence=best.evidence,
            rival_evidence=rival_evidence,
            unit=a.unit,
        )

    def _with_likeliest_scale(self, motion: Motion, expected_scale: float) -> Motion:
        """The expected scale, unless another is clearly better. Relief and a change of height also stretch a frame."""
        level = self.details(motion.scale, 4)
        free = climb(*level, motion, free_scale=True)
        if abs(np.log(free.scale / expected_scale)) < _LEAST_SCALE_CHANGE and motion.scale == expected_scale:
            return motion
        centre = self.b.outline.mean(axis=0)
        shift = moved(free.matrix, centre) - moved(free._replace(scale=expected_scale).matrix, centre)
        fixed = Motion(free.forward + shift[0], free.starboard + shift[1], free.turn_deg, expected_scale)
        fixed = climb(*level, fixed, free_scale=False)
        finer = self.details(motion.scale, 2)
        if evidence(*level, free) > _SCALE_GAIN * evidence(*level, fixed):
            return climb(*finer, free, free_scale=True)
        return motion if motion.scale == expected_scale else climb(*finer, fixed, free_scale=False)


def _likeness(a: Detail, b: Detail, motion: Motion) -> tuple[float, float]:
    """The correlation of two frames where both show something, and that part's share of the smaller."""
    matrix = a.pixels_to(b, motion)
    both = a.inside * a.sampled(b.inside, matrix)
    first, second = a.values * both, a.sampled(b.values, matrix) * both
    correlation = np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-6)
    smaller_px = min(a.area_px, b.area_px / np.linalg.det(matrix))
    return max(float(correlation), 0.0), min(float(both.sum() / max(smaller_px, 1)), 1.0)
