"""Comparing navigation with the motion that the images show, to settle what a log means and to find what is wrong.

One step between pings is far shorter than the navigation's error, so the comparison is over longer stretches.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fathomer.core.arrays import Array
from fathomer.sonar.mapping.navigation.fixes import MOST_SIGMAS, Fixes
from fathomer.sonar.mapping.pose_graph import Link, chained, components, members_of
from fathomer.sonar.mapping.poses import HEADING, between, displacement, position_of

_STRETCH_SHARE = 0.5  # of the sonar's reach: long enough to show a mistake, and too short for much drift
_MOST_COST = (3 * MOST_SIGMAS) ** 2  # of one stretch, so that a false link cannot decide
_LEAST_LEAD = 2 * MOST_SIGMAS**2  # a wide margin: the rival's cost is higher by this much,
_LEAST_RATIO = 3.0  # and this many times as high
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
        poses = chained(len(reach), links)
        pairs = []
        for frames in members_of(components(len(reach), links)):
            frames = frames[usable[frames]]
            steps = displacement(poses[frames[:-1]], poses[frames[1:]], reach[frames[1:]])
            travelled = np.r_[0, np.cumsum(steps)]
            further = np.searchsorted(travelled, travelled[:-1] + _STRETCH_SHARE * reach[frames[:-1]])
            pairs.append(np.c_[frames[:-1], frames[np.minimum(further, len(frames) - 1)]])
        starts, ends = np.concatenate(pairs).T
        return cls(starts, ends, between(poses[starts], poses[ends]))

    def mirrored(self) -> Self:
        """As they would be with the beams in the other order."""
        return replace(self, motions=self.motions * (-1, 1, -1, 1))

    def cost(self, fixes: Fixes) -> float:
        """How badly the fixes fit."""
        return float(np.minimum(fixes.misfits(self.starts, self.ends, self.motions) ** 2, _MOST_COST).sum())

    def agree_with(self, fixes: Fixes) -> bool:
        """Whether most stretches fit the fixes."""
        return len(self.starts) > 0 and np.median(fixes.misfits(self.starts, self.ends, self.motions)) < MOST_SIGMAS


def _is_clearly_lower(cost: float, rival: float) -> bool:
    return rival > cost + _LEAST_LEAD and rival > _LEAST_RATIO * cost


def consistent_links(links: Sequence[Link], fixes: Fixes, reach: Array) -> list[Link]:
    """The links that contradict the fixes neither by themselves, nor as steps of stretches that nearly all do."""
    links = [link for link in links if not fixes.contradict(link)]
    stretches = Stretches.of([link for link in links if not link.is_loop_closure], reach, fixes.complete)
    wrong = fixes.misfits(stretches.starts, stretches.ends, stretches.motions) > MOST_SIGMAS

    def covering(chosen: Array) -> Array:
        """For each frame, how many of the chosen stretches hold the step to the next frame."""
        begun, ended = (np.bincount(side[chosen], minlength=len(reach)) for side in (stretches.starts, stretches.ends))
        return np.cumsum(begun - ended)

    is_wrong_step = covering(wrong) > _NEARLY_ALL * covering(np.ones_like(wrong))
    return [link for link in links if link.is_loop_closure or not is_wrong_step[link.start : link.end].any()]


def favoured(candidates: Sequence[Fixes], stretches: Stretches) -> int | None:
    """The candidate that fits the images, and better than every other by a wide margin."""
    costs = [stretches.cost(fixes) for fixes in candidates]
    best, second = np.argsort(costs)[:2]
    if _is_clearly_lower(costs[best], costs[second]) and stretches.agree_with(candidates[best]):
        return int(best)
    return None


def looks_mirrored(fixes: Fixes, stretches: Stretches) -> bool:
    """Whether the images move as the navigation's mirror image does."""
    mirrored = stretches.mirrored()
    return _is_clearly_lower(mirrored.cost(fixes), stretches.cost(fixes)) and mirrored.agree_with(fixes)


def missing_turn_deg(fixes: Fixes, stretches: Stretches) -> float | None:
    """What the images would add to every heading, if they agree on an amount that matters."""
    expected = position_of(between(fixes.poses[stretches.starts], fixes.poses[stretches.ends]))
    measured = position_of(stretches.motions)
    agreement = np.vdot(expected, measured)
    turn_rad = float(np.angle(agreement))
    if abs(turn_rad) < 2 * fixes.sigma_rad:
        return None
    turned = replace(fixes, poses=fixes.poses + turn_rad * np.eye(4)[HEADING])
    if _is_clearly_lower(stretches.cost(turned), stretches.cost(fixes)) and stretches.agree_with(turned):
        return float(np.degrees(turn_rad))
    return None
