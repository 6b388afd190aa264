"""The pose graph: the poses that best fit the measured motions and what else is known of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import spsolve

from fathomer.core.arrays import Array
from fathomer.sonar.mapping.links import Link
from fathomer.sonar.mapping.poses import HEADING, LOG_SCALE, X, Y, axes_of, between, compose, inverse, wrapped

_CAUCHY_SIGMAS = 4.0  # a link that is off by more than this pulls less and less
_MOST_STEPS = 30
_CONVERGED = 1e-3  # the share of the cost that a step must save for another to follow
_MOST_HALVINGS = 8  # of a step that raises the cost


@dataclass(frozen=True)
class Priors:
    """What is known of the poses without the links. Both arrays are frames x 4."""

    poses: Array
    weights: Array  # one over the standard deviation, and zero where nothing is known


def components(frames: int, links: Sequence[Link]) -> Array:
    """A label for each frame, shared by the frames that links connect."""
    return csgraph.connected_components(_adjacency(frames, links), directed=False)[1]


def _adjacency(frames: int, links: Sequence[Link]) -> sparse.csr_array:
    """For each two frames, the number of the first link between them, counted from one."""
    ends = np.array([(link.start, link.end) for link in links], np.int32).reshape(-1, 2)
    ends, firsts = np.unique(ends, axis=0, return_index=True)
    return sparse.csr_array((firsts + 1.0, (ends[:, 0], ends[:, 1])), shape=(frames, frames))


def chained(frames: int, links: Sequence[Link]) -> Array:
    """A first guess: each component starts at zero, and its motions are composed along a spanning tree.

    The tree takes the links in their order, so a loop closure counts only where nothing earlier joins its frames.
    """
    neighbours: list[list[tuple[int, Array]]] = [[] for _ in range(frames)]
    for number in csgraph.minimum_spanning_tree(_adjacency(frames, links)).data:
        link = links[int(number) - 1]
        neighbours[link.start].append((link.end, link.motion))
        neighbours[link.end].append((link.start, inverse(link.motion)))

    poses, reached = np.zeros((frames, 4)), np.zeros(frames, bool)
    for root in range(frames):
        waiting = [] if reached[root] else [root]
        while waiting:
            frame = waiting.pop()
            reached[frame] = True
            for neighbour, motion in neighbours[frame]:
                if not reached[neighbour]:
                    poses[neighbour] = compose(poses[frame], motion)
                    waiting.append(neighbour)
    return poses


class PoseGraph:
    """Links as arrays, and Gauss-Newton on their sparse normal equations."""

    def __init__(self, links: Sequence[Link]) -> None:
        self.starts = np.array([link.start for link in links], int)
        self.ends = np.array([link.end for link in links], int)
        self.motions = np.reshape([link.motion for link in links], (-1, 4))
        covariances = np.reshape([link.covariance for link in links], (-1, 4, 4))
        self.whitening = np.linalg.inv(np.linalg.cholesky(covariances))

    def misfits(self, poses: Array) -> Array:
        """How far each link is from these poses, in its own standard deviations."""
        return np.linalg.norm(self._link_errors(poses), axis=1)

    def solve(self, guess: Array, priors: Priors, robust: bool = True) -> Array:
        """The best poses near a guess. The priors must hold every component in place.

        With `robust`, a link that the rest contradict loses its pull. A prior never does.
        """
        poses, cost = guess, self._cost(guess, priors, robust)
        for _ in range(_MOST_STEPS):
            earlier_cost = cost
            poses, cost = self._improved(poses, cost, priors, robust)
            if earlier_cost - cost <= _CONVERGED * cost:
                break
        return poses

    def _improved(self, poses: Array, cost: float, priors: Priors, robust: bool) -> tuple[Array, float]:
        """The poses and their cost after one step, which is shortened until it does no harm."""
        step = self._step(poses, priors, robust)
        for _ in range(_MOST_HALVINGS):
            new_cost = self._cost(poses + step, priors, robust)
            if new_cost <= cost:
                return poses + step, new_cost
            step /= 2
        return poses, cost

    def _link_errors(self, poses: Array) -> Array:
        errors = _difference(between(poses[self.starts], poses[self.ends]), self.motions)
        return np.einsum("nij,nj->ni", self.whitening, errors)

    def _cost(self, poses: Array, priors: Priors, robust: bool) -> float:
        link_costs = self.misfits(poses) ** 2
        if robust:
            link_costs = _CAUCHY_SIGMAS**2 * np.log1p(link_costs / _CAUCHY_SIGMAS**2)
        return float(link_costs.sum() + np.square(priors.weights * _difference(poses, priors.poses)).sum())

    def _step(self, poses: Array, priors: Priors, robust: bool) -> Array:
        errors = self._link_errors(poses)
        trust = np.ones(len(errors))
        if robust:
            trust = 1 / (1 + np.square(errors).sum(axis=1) / _CAUCHY_SIGMAS**2)
        jacobian = self._jacobian(poses)
        weighted = jacobian.T @ sparse.diags_array(np.repeat(trust, 4))
        prior_weights = np.square(priors.weights).ravel()
        normal = weighted @ jacobian + sparse.diags_array(prior_weights)
        gradient = weighted @ errors.ravel() + prior_weights * _difference(poses, priors.poses).ravel()
        return -spsolve(normal.tocsc(), gradient).reshape(-1, 4)

    def _jacobian(self, poses: Array) -> sparse.csr_array:
        """Of the whitened errors of the links, by the poses."""
        count = len(self.starts)
        into_start = 1 / axes_of(poses[self.starts])
        by_end = np.tile(np.eye(4), (count, 1, 1))
        by_end[:, X, X] = by_end[:, Y, Y] = into_start.real
        by_end[:, X, Y] = -into_start.imag
        by_end[:, Y, X] = into_start.imag

        # Turning or scaling the start also swings or stretches the offset that it sees.
        offsets = between(poses[self.starts], poses[self.ends])
        by_start = -by_end
        by_start[:, X, HEADING] = -offsets[:, Y]
        by_start[:, Y, HEADING] = offsets[:, X]
        by_start[:, X, LOG_SCALE] = -offsets[:, X]
        by_start[:, Y, LOG_SCALE] = -offsets[:, Y]

        def blocks(derivatives: Array, frames: Array) -> sparse.csr_array:
            layout = (self.whitening @ derivatives, frames, np.arange(count + 1))
            return sparse.bsr_array(layout, shape=(4 * count, poses.size)).tocsr()

        return blocks(by_start, self.starts) + blocks(by_end, self.ends)


def _difference(poses: Array, others: Array) -> Array:
    difference = poses - others
    difference[:, HEADING] = wrapped(difference[:, HEADING])
    return difference
