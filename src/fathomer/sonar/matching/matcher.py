"""Deciding whether two sonar patches match, with one model or an ensemble."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fathomer.core.arrays import Array, PathLike, as_paths
from fathomer.core.errors import InputError
from fathomer.runtime.engine import EngineName
from fathomer.sonar.matching.context import ContextMember, choose_anchors
from fathomer.sonar.matching.evidence import all_weights, measure_evidence, pair_weights
from fathomer.sonar.matching.loading import load_member
from fathomer.sonar.matching.members import DescriptorMember, Member
from fathomer.sonar.matching.scores import PASSES, Sampling, Scores, ensemble
from fathomer.sonar.patches import Patches, as_batches, as_patches, texture_statistics

MOST_PAIRS = 500_000_000  # in one `score_all`, whose result then takes 6 GB
_BLOCK = 512  # patches along each side of the scores that are worked out together


class PatchFeatures(NamedTuple):
    """All that a matcher computes once for each of some patches."""

    evidence: Array
    by_member: list[Array]

    def rows(self, which: slice | Array) -> "PatchFeatures":
        """Those of some of the patches."""
        return PatchFeatures(self.evidence[which], [features[which] for features in self.by_member])


class Matcher:
    """Scores patches of any size, depth and channel count. A higher probability always means "match".

    >>> blank = np.full((96, 96), 100, np.uint8)
    >>> ring = np.where(abs(np.hypot(*np.ogrid[-48:48, -48:48]) - 20) < 3, 250, blank)
    >>> (load_matcher().score([ring, ring, blank], [ring, blank, blank]).probability > 0.5).tolist()
    [True, False, False]
    """

    def __init__(self, members: Sequence[Member]) -> None:
        self.members = members

    def score(self, a: Patches, b: Patches, passes: int = PASSES, seed: int = 0) -> Scores:
        """Score a[i] against b[i]. `passes` and `seed` are for models with Monte Carlo dropout; 0 passes skips it."""
        first, second = as_batches(a, b)
        if len(first) != len(second):
            cause = f"there are {len(first)} and {len(second)}"
            raise InputError("the patches", cause, "Give two equally long sequences")
        pairs = np.arange(2 * len(first)).reshape(2, -1).T
        return ensemble(self.score_members(np.concatenate([first, second]), pairs, passes, seed))

    def score_members(self, patches: Array, pairs: Array, passes: int = PASSES, seed: int = 0) -> list[Scores]:
        """Each member's scores for M x 2 indices into N x 96 x 96 patches."""
        sampling = Sampling(passes, seed)
        if not len(pairs):
            return [Scores.empty((0,)) for _ in self.members]
        weights = pair_weights(measure_evidence(patches), pairs)
        return [member.score(patches, pairs, sampling).times(weights) for member in self.members]

    def score_all(self, a: Patches, b: Patches | None = None, passes: int = PASSES, seed: int = 0) -> Scores:
        """len(a) x len(b) scores; without `b`, of `a` against itself. It needs little more memory than its result."""
        sampling = Sampling(passes, seed)
        batches = as_batches(a) if b is None else as_batches(a, b)
        shape = len(batches[0]), len(batches[-1])
        scores = self._room_for(shape)
        if 0 in shape:
            return scores
        features = [self.describe(batch) for batch in batches]
        for top in range(0, shape[0], _BLOCK):
            for left in range(0, shape[1], _BLOCK):
                rows, columns = slice(top, top + _BLOCK), slice(left, left + _BLOCK)
                block = self.compare_all(features[0].rows(rows), features[-1].rows(columns), sampling)
                scores.fill((rows, columns), block)
        return scores

    def _room_for(self, shape: tuple[int, int]) -> Scores:
        subject, pairs = f"{shape[0]:,} x {shape[1]:,} patches", shape[0] * shape[1]
        remedy = "Score some of them at a time, as in score_all(patches[:1000], patches)"
        if pairs > MOST_PAIRS:
            raise InputError(subject, f"that is past the limit of {MOST_PAIRS:,} pairs", remedy)
        try:
            return Scores.empty(shape, with_raw=len(self.members) == 1)
        except MemoryError:
            raise InputError(subject, "their scores, at 12 bytes a pair, do not fit in memory", remedy) from None

    def describe(self, patches: Array) -> PatchFeatures:
        """The features of one or more 96 x 96 patches, for `compare_all`."""
        return PatchFeatures(measure_evidence(patches), [member.describe(patches) for member in self.members])

    def compare_all(self, first: PatchFeatures, second: PatchFeatures, sampling: Sampling) -> Scores:
        """Score every patch of `first` against every patch of `second`."""
        weights = all_weights(first.evidence, second.evidence)
        sides = zip(self.members, first.by_member, second.by_member, strict=True)
        return ensemble([member.compare_all(a, b, sampling).times(weights) for member, a, b in sides])

    def with_context(self, patches: Patches) -> "Matcher":
        """A matcher that also uses these unlabelled patches, such as others from the same recording.

        They replace any earlier context. The patches that are scored may be among them, and gain most if they are.
        """
        if not any(isinstance(member, DescriptorMember) for member in self.members):
            cause = "it has no descriptors, which a context needs"
            raise InputError(self.members[0].name, cause, "Use or add a model of the preset fast, such as bundled")
        anchors = choose_anchors(as_patches(patches))
        return Matcher([_given_context(member, anchors) for member in self.members])

    def novelty(self, patches: Patches) -> float:
        """Above 1 if this imagery is, on the whole, unlike what any of the members was trained on."""
        statistics = texture_statistics(as_patches(patches))
        distributions = [member.details.familiarity for member in self.members if member.details.familiarity]
        return min((float(np.median(one.novelty(statistics))) for one in distributions), default=0.0)


def _given_context(member: Member, anchors: Array) -> Member:
    if not isinstance(member, DescriptorMember):
        return member
    plain = DescriptorMember(member.name, member.details, member.graph)
    return ContextMember(plain, anchors) if len(anchors) else plain


def load_matcher(*models: PathLike | Sequence[PathLike], engine: EngineName = "auto") -> Matcher:
    """The bundled matcher, or the ensemble of these model folders and baselines.

    >>> [member.name for member in load_matcher("bundled", "band-pass").members]
    ['bundled', 'band-pass']
    """
    named = [path for model in models for path in as_paths(model)]
    return Matcher([load_member(model, engine) for model in named or as_paths("bundled")])
