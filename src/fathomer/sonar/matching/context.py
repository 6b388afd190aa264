"""Scoring with a collection of unlabelled patches, which holds the views between two views.

Two views of one object from opposite sides share little, but a chain of small steps through the collection joins
them, and any chain between two different things has a long step. So a pair's distance, 1 less its similarity, is
shortened to that of the cheapest chain, where a step costs its distance cubed. Near-duplicates cost nothing to pass
and crowd nothing out, which is why this is used in place of diffusion over a graph of neighbours.
"""

import numpy as np

from fathomer.core.arrays import Array
from fathomer.io.frames import spread
from fathomer.sonar.matching.evidence import lacks_structure, measure_evidence
from fathomer.sonar.matching.members import DescriptorMember, part_products
from fathomer.sonar.matching.scores import Sampling, Scores, mean_of

MOST_ANCHORS = 2500  # the table of chains between them takes 25 MB and a few seconds
_STEP_POWER = 3
_CHAIN_SHARE = 0.75  # of the distance. The rest is the direct one, which tells objects from seabed better.
_NEIGHBOUR_SHARE, _FEWEST_NEIGHBOURS = 0.025, 16  # the anchors that each has a step to
_ENTRIES = 8  # the nearest anchors through which a patch's chains may start

# A patch this near to an anchor belongs to the collection, and one this far is a stranger that keeps its plain scores.
_BELONGING_DISTANCE, _STRANGER_DISTANCE = 0.1, 0.25
# Chains raise every similarity, and draw matches together. These restore the calibration: they gave about the least
# log loss over the development sets. The similarity for even odds rises by a constant and by a share of the mean
# shortening between anchors, and the calibration gets steeper.
_THRESHOLD_RISE, _THRESHOLD_RISE_SHARE = 0.07, 0.35
_STEEPENING = 0.4
_FULL_EFFECT_SHORTENING = 0.06  # both fade below this mean shortening, so a useless collection changes nothing


def step_costs(similarity: Array) -> Array:
    """What a step between two patches adds to a chain. It is never zero, which SciPy reads as no step."""
    distance = np.maximum(1 - similarity, 1e-4)
    return distance**_STEP_POWER


def chain_costs(costs: Array, starts: Array | None = None) -> Array:
    """From N x N step costs, the cheapest chain from each of `starts` (by default from all N) to each of the N."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import dijkstra

    count = len(costs)
    neighbours = min(count, 1 + max(_FEWEST_NEIGHBOURS, round(_NEIGHBOUR_SHARE * count)))  # with itself
    columns = np.argpartition(costs, neighbours - 1, axis=1)[:, :neighbours].ravel().astype(np.int32)
    rows = np.arange(count, dtype=np.int32).repeat(neighbours)
    steps = csr_array((costs[rows, columns], (rows, columns)), shape=costs.shape)
    cheapest = dijkstra(steps, directed=False, indices=starts).astype(np.float32)
    return np.minimum(cheapest, costs if starts is None else costs[starts])


def shortening(similarity: Array, chain_cost: Array) -> Array:
    """How much a chain of this cost adds to a pair's similarity."""
    chain_distance = chain_cost ** (1 / _STEP_POWER)
    return _CHAIN_SHARE * np.maximum(1 - similarity - chain_distance, 0)


def choose_anchors(patches: Array) -> Array:
    """The patches that chains may pass: those with structure, and at most `MOST_ANCHORS` from all over."""
    if not len(patches):
        return patches
    usable = np.flatnonzero(~lacks_structure(measure_evidence(patches)))
    return patches[spread(usable.tolist(), MOST_ANCHORS)]


class ContextMember(DescriptorMember):
    """Our matcher with a collection. A patch's features are its descriptor, its nearest anchors and their likeness."""

    def __init__(self, member: DescriptorMember, anchors: Array) -> None:
        """`member` has no context yet. `anchors` are one or more patches, from `choose_anchors`."""
        super().__init__(member.name, member.details, member.graph)
        self._plain = member
        self._anchors = self._plain.describe(anchors)
        self._entries = min(_ENTRIES, len(anchors))
        similarity = self._similarity(self._anchors, self._anchors)
        self._chains = chain_costs(step_costs(similarity))
        self._mean_shortening = float(shortening(similarity, self._chains).mean())

    def _similarity(self, first: Array, second: Array) -> Array:
        return mean_of(self.all_part_products(first, second))

    def features(self, patches: Array) -> Array:
        descriptors = self._plain.features(patches)
        similarity = self._similarity(descriptors, self._anchors)
        nearest = np.argpartition(-similarity, self._entries - 1, axis=1)[:, : self._entries]
        return np.hstack([descriptors, nearest, np.take_along_axis(similarity, nearest, axis=1)], dtype=np.float32)

    def _entry_steps(self, features: Array) -> tuple[Array, Array]:
        """Each patch's nearest anchors, and the cost of the step to each."""
        anchors, similarity = np.split(features[:, -2 * self._entries :], 2, axis=1)
        return anchors.astype(np.intp), step_costs(similarity)

    def _belonging(self, features: Array) -> Array:
        """From 0 for a stranger to the collection, to 1."""
        distance = 1 - features[:, -self._entries :].max(axis=1)
        return np.clip((_STRANGER_DISTANCE - distance) / (_STRANGER_DISTANCE - _BELONGING_DISTANCE), 0, 1)

    def compare(self, first: Array, second: Array, sampling: Sampling) -> Scores:
        entries, entry_costs = self._entry_steps(first)
        exits, exit_costs = self._entry_steps(second)
        between = self._chains[entries[:, :, None], exits[:, None, :]]
        chain_cost = (entry_costs[:, :, None] + between + exit_costs[:, None, :]).min(axis=(1, 2))
        belonging = np.minimum(self._belonging(first), self._belonging(second))
        return self._with_chains(part_products(first, second, self.details.part_widths), chain_cost, belonging)

    def compare_all(self, first: Array, second: Array, sampling: Sampling) -> Scores:
        entries, entry_costs = self._entry_steps(first)
        exits, exit_costs = self._entry_steps(second)
        to_anchors = np.full((len(first), len(self._anchors)), np.inf, np.float32)
        for anchor, cost in zip(entries.T, entry_costs.T, strict=True):
            np.minimum(to_anchors, cost[:, None] + self._chains[anchor], out=to_anchors)
        chain_cost = np.full((len(first), len(second)), np.inf, np.float32)
        for anchor, cost in zip(exits.T, exit_costs.T, strict=True):
            np.minimum(chain_cost, to_anchors[:, anchor] + cost, out=chain_cost)
        belonging = np.minimum(self._belonging(first)[:, None], self._belonging(second))
        return self._with_chains(self.all_part_products(first, second), chain_cost, belonging)

    def _with_chains(self, parts: list[Array], chain_cost: Array, belonging: Array) -> Scores:
        """Scores whose raw value is on the plain similarity's scale, so that the model's calibration holds for it."""
        plain, calibration = mean_of(parts), self.details.calibration
        even_odds = -calibration.bias / calibration.gain if calibration.gain else 0.0
        effect = min(self._mean_shortening / _FULL_EFFECT_SHORTENING, 1)
        threshold = even_odds + effect * _THRESHOLD_RISE + _THRESHOLD_RISE_SHARE * self._mean_shortening
        lead = plain + shortening(plain, chain_cost) - threshold
        with_context = even_odds + (1 + effect * _STEEPENING) * lead
        return self.scores_of(plain + belonging * (with_context - plain), parts)
