"""Deciding whether two sonar patches match, with one model or an ensemble."""

from collections.abc import Sequence

import numpy as np

from fathomer.core.arrays import Array, PathLike, as_paths
from fathomer.core.errors import InputError
from fathomer.runtime.engine import EngineName
from fathomer.sonar.matching.members import Member, Scores, load_member
from fathomer.sonar.patches import Patches, as_patches, texture_statistics

PASSES = 20


def combined(scores: Sequence[Scores]) -> Scores:
    """The members' mean probability. Their disagreement adds to their own variance."""
    if len(scores) == 1:
        return scores[0]
    probabilities = np.array([one.probability for one in scores])
    variance = np.mean([one.std**2 for one in scores], axis=0) + probabilities.var(axis=0)
    return Scores(probabilities.mean(axis=0), np.sqrt(variance))


class Matcher:
    """Scores patches of any size, depth and channel count. A higher probability always means "match"."""

    def __init__(self, members: Sequence[Member]) -> None:
        self.members = members

    def score(self, a: Patches, b: Patches, passes: int = PASSES, seed: int = 0) -> Scores:
        """Score a[i] against b[i]. `passes` and `seed` are for models with Monte Carlo dropout; 0 passes skips it."""
        first, second = as_patches(a), as_patches(b)
        if len(first) != len(second):
            raise InputError(
                "the patches", f"there are {len(first)} and {len(second)}", "Give two equally long sequences"
            )
        pairs = np.arange(2 * len(first)).reshape(2, -1).T
        return combined(self.score_members(np.concatenate([first, second]), pairs, passes, seed))

    def score_members(self, patches: Array, pairs: Array, passes: int = PASSES, seed: int = 0) -> list[Scores]:
        """Each member's scores for M x 2 indices into N x 96 x 96 patches."""
        if not 0 <= passes <= 1000 or seed < 0:
            raise InputError(
                "--passes and --seed", "passes must be from 0 to 1000, and the seed at least 0", "Correct them"
            )
        if not len(pairs):
            return [Scores(*np.zeros((3, 0), np.float32))]
        return [member.score(patches, pairs, passes, seed) for member in self.members]

    def score_all(self, a: Patches, b: Patches | None = None, passes: int = PASSES, seed: int = 0) -> Scores:
        """len(a) x len(b) scores; without `b`, of `a` against itself."""
        first = as_patches(a)
        second = first if b is None else as_patches(b)
        if not (len(first) and len(second)):
            return Scores(*np.zeros((3, len(first), len(second)), np.float32))
        return combined([member.score_all(first, second, passes, seed) for member in self.members])

    def novelty(self, patches: Patches) -> float:
        """Above 1 if this imagery is, on the whole, unlike what any of the members was trained on."""
        statistics = texture_statistics(as_patches(patches))
        known = [member.details.familiarity for member in self.members if member.details.familiarity]
        return min((float(np.median(one.novelty(statistics))) for one in known), default=0.0)


def load_matcher(*models: PathLike | Sequence[PathLike], engine: EngineName = "auto") -> Matcher:
    """The bundled matcher, or the ensemble of these model folders and baselines."""
    named = [one for model in models for one in as_paths(model)]
    return Matcher([load_member(model, engine) for model in named or as_paths("bundled")])
