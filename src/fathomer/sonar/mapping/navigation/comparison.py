"""Comparing navigation with the motion that the images show, to settle what a log means and to find what is wrong.

One step between pings is far shorter than the navigation's error, so the comparison is over longer stretches.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fathomer.core.arrays import Array
from fathomer.sonar.mapping.links import Link, members_of
from fathomer.sonar.mapping.navigation.fixes import MOST_SIGMAS, Fixes
from fathomer.sonar.mapping.poses import between, make_poses, path_lengths, position_of

_STRETCH_SHARE = 0.5  # of the sonar's reach: long enough to show a mistake, and too short for much drift
_VOTING_RATIO = 3.0  # a stretch votes for what fits it this many times better than a rival that it contradicts
_LOOSE_VOTE = 0.2  # the weight of a vote for what does not fit either, since a false link may cast it
_WIDE_MARGIN = 5.0  # times the votes against
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Stretches:
    """Pairs of frames that links connect, and the motions between them."""

    starts: Array
    ends: Array
    motions: Array

    @classmethod
    def of(cls, links: Sequence[Link], reach: Array, usable: Array) -> Self:
        """From each usable frame to the one that is a stretch further on, or to the last that it is connected to."""
        from fathomer.sonar.mapping.pose_graph import chained, components  # a search without navigation needs no SciPy

        poses = chained(len(reach), links)
        pairs = []
        for frames in members_of(components(len(reach), links)):
            frames = frames[usable[frames]]
            travelled = path_lengths(poses[frames], reach[frames])
            further = np.searchsorted(travelled, travelled[:-1] + _STRETCH_SHARE * reach[frames[:-1]])
            pairs.append(np.c_[frames[:-1], frames[np.minimum(further, len(frames) - 1)]])
        starts, ends = np.concatenate(pairs).T
        return cls(starts, ends, between(poses[starts], poses[ends]))

    def mirrored(self) -> Self:
        """As they would be with the beams in the other order."""
        return replace(self, motions=self.motions * (-1, 1, -1, 1))

    def misfits(self, fixes: Fixes) -> Array:
        """How far each is from the fixes, in the navigation's standard errors."""
        return fixes.misfits(self.starts, self.ends, self.motions)


def consistent_links(links: Sequence[Link], fixes: Fixes, reach: Array) -> list[Link]:
    """The links that contradict the fixes neither by themselves, nor as steps of stretches that nearly all do."""
    links = [link for link in links if not fixes.contradict(link)]
    stretches = Stretches.of([link for link in links if not link.is_loop_closure], reach, fixes.complete)
    wrong = stretches.misfits(fixes) > MOST_SIGMAS

    def covering(chosen: Array) -> Array:
        """For each frame, how many of the chosen stretches hold the step to the next frame."""
        begun, ended = (np.bincount(side[chosen], minlength=len(reach)) for side in (stretches.starts, stretches.ends))
        return np.cumsum(begun - ended)

    is_wrong_step = covering(wrong) > _NEARLY_ALL * covering(np.ones_like(wrong))
    return [link for link in links if link.is_loop_closure or not is_wrong_step[link.start : link.end].any()]


def _votes(misfits: Array, rival: Array) -> float:
    voting = rival > np.maximum(_VOTING_RATIO * misfits, MOST_SIGMAS)
    return float(np.where(misfits[voting] <= MOST_SIGMAS, 1.0, _LOOSE_VOTE).sum())


def _clearly_beats(misfits: Array, rival: Array) -> bool:
    return _votes(misfits, rival) >= max(1.0, _WIDE_MARGIN * _votes(rival, misfits))


def favoured(candidates: Sequence[Fixes], stretches: Stretches) -> int | None:
    """The candidate that fits the images better than every other, by a wide margin."""
    misfits = [stretches.misfits(fixes) for fixes in candidates]
    for number, own in enumerate(misfits):
        if all(_clearly_beats(own, rival) for rival in misfits if rival is not own):
            return number
    return None


def looks_mirrored(fixes: Fixes, stretches: Stretches) -> bool:
    """Whether the images move as the navigation's mirror image does."""
    return _clearly_beats(stretches.mirrored().misfits(fixes), stretches.misfits(fixes))


def missing_turn_deg(fixes: Fixes, stretches: Stretches) -> float | None:
    """What the images would add to every heading, if they agree on an amount that matters."""
    expected = position_of(between(fixes.poses[stretches.starts], fixes.poses[stretches.ends]))
    turn_rad = float(np.angle(np.vdot(expected, position_of(stretches.motions))))
    turned = replace(fixes, poses=fixes.poses + make_poses(0j, turn_rad))
    if _clearly_beats(stretches.misfits(turned), stretches.misfits(fixes)):
        return float(np.degrees(turn_rad))
    return None


def length_ratio(fixes: Fixes, stretches: Stretches) -> float | None:
    """How many times as far as the images the navigation moves, if that alone sets the two apart."""
    expected = np.abs(position_of(between(fixes.poses[stretches.starts], fixes.poses[stretches.ends])))
    measured = np.abs(position_of(stretches.motions))
    if measured.sum() == 0:
        return None
    ratio = float(expected.sum() / measured.sum())
    stretched = replace(stretches, motions=stretches.motions * (ratio, ratio, 1, 1))
    return ratio if _clearly_beats(stretched.misfits(fixes), stretches.misfits(fixes)) else None
