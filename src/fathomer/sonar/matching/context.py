"""Scoring with a collection of unlabelled patches, which holds the views between two views.

Two views of one object from opposite sides share little, but a random walk among similar patches reaches the same
places from both. So a pair also scores by how much its two walks overlap (diffusion over a graph of neighbours).
Near-duplicates would fill each other's neighbourhoods and trap the walk, so together they count as one patch.
"""

import numpy as np

from fathomer.core.arrays import Array
from fathomer.io.frames import spread
from fathomer.sonar.details import OBJECTNESS_SHARE
from fathomer.sonar.matching.evidence import lacks_structure, measure_evidence
from fathomer.sonar.matching.members import DescriptorMember, part_products
from fathomer.sonar.matching.scores import Sampling, Scores, mean_of

MOST_ANCHORS = 2500  # the table of their overlaps takes 25 MB and a few seconds

# Among much seabed all objects are each other's neighbours, whatever their kind. So most of it is left out.
_ANCHORS_AN_OBJECT, _FEWEST_ANCHORS = 1.5, 200

# Counts here are of distinct patches, and distances are 1 less a similarity.
_PRIOR_PATCHES = 10  # at the origin, so that the mean of a few patches is not all taken from them
_DUPLICATE_DISTANCE = 0.18  # once the collection's mean is taken off
_NEIGHBOUR_SHARE, _FEWEST_NEIGHBOURS = 0.015, 5
_GOING_ON = 0.88  # the chance that a walk takes another step
_LEAST_OVERLAP = 0.005

# The context has its full effect on a patch this near to an anchor, and none on a stranger.
_BELONGING_DISTANCE, _STRANGER_DISTANCE = 0.05, 0.25
_TOO_FEW_PATCHES, _ENOUGH_PATCHES = 10, 40

# From a pair's plain logit and its overlap to its logit in context. These gave about the least log loss over held-out
# classes, with contexts of all, some and none of the patches that were scored.
_BIAS, _PLAIN_WEIGHT = -0.55, 0.28
_SURE_LOGIT, _SURE_WEIGHT = 1.0, 0.55  # the plain logit counts for more above this
_OVERLAP_WEIGHT = 0.5  # on its logarithm, less the usual one
_STEP_HEIGHT, _STEP_PLACE, _STEP_WIDTH = 1.4, 0.3, 0.4  # a little above the usual, most pairs turn into matches
_LARGEST_DROP = 2.0  # walks split a collection into groups even if it shows only one object


def _unit_rows(rows: Array) -> Array:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)


def _links(similarity: Array, counts: Array) -> Array:
    """N x N: how much two patches are each other's neighbours, by the distinct patches that are nearer to either."""
    order = np.argsort(-similarity, axis=1)
    nearer = np.empty_like(similarity)
    np.put_along_axis(nearer, order, np.cumsum(counts[order], axis=1) - counts[order], axis=1)
    neighbours = max(_FEWEST_NEIGHBOURS, _NEIGHBOUR_SHARE * float(counts.sum()))
    return np.exp(-np.minimum((nearer + nearer.T) / neighbours, 20))  # the limit keeps clear of subnormal numbers


def walk_overlaps(descriptors: Array) -> tuple[Array, float]:
    """N x N overlaps from 0 to 1, and how many distinct patches there are among the N."""
    centred = _unit_rows(descriptors - descriptors.sum(axis=0) / (len(descriptors) + _PRIOR_PATCHES))
    similarity = centred @ centred.T
    counts = 1 / np.exp(-np.square((1 - similarity) / _DUPLICATE_DISTANCE)).sum(axis=1)
    links = _links(similarity, counts)
    scales = np.sqrt(counts / (links @ counts))
    step = scales[:, None] * links * scales
    visits = _unit_rows(np.linalg.solve(np.eye(len(step), dtype=step.dtype) - _GOING_ON * step, step))
    return (visits @ visits.T).clip(0, 1), float(counts.sum())


def choose_anchors(patches: Array) -> Array:
    """The patches that walks may pass. Of too many, `MOST_ANCHORS` of those with structure are taken from all over."""
    if len(patches) <= MOST_ANCHORS:
        return patches
    usable = np.flatnonzero(~lacks_structure(measure_evidence(patches)))
    return patches[spread(usable.tolist(), MOST_ANCHORS)]


def mostly_objects(descriptors: Array) -> Array:
    """The descriptors of a collection's objects, and of the seabed that looks most like one."""
    objectness = descriptors[:, -1] ** 2 / OBJECTNESS_SHARE
    count = max(_FEWEST_ANCHORS, round(_ANCHORS_AN_OBJECT * np.count_nonzero(objectness > 0.5)))
    return descriptors[np.sort(np.argsort(-objectness)[:count])]


class ContextMember(DescriptorMember):
    """Our matcher with a collection. A patch's features are its descriptor, its nearest anchor and its belonging."""

    def __init__(self, member: DescriptorMember, anchors: Array) -> None:
        """`member` has no context yet. `anchors` are one or more patches, from `choose_anchors`."""
        super().__init__(member.name, member.details, member.graph)
        self._plain = member
        self._anchors = mostly_objects(self._plain.describe(anchors))
        overlaps, distinct = walk_overlaps(self._anchors)
        self._overlap_logits = self._logits_of(np.log(overlaps + _LEAST_OVERLAP))
        self._effect = np.interp(distinct, (_TOO_FEW_PATCHES, _ENOUGH_PATCHES), (0, 1))

    def _logits_of(self, log_overlaps: Array) -> Array:
        """What each pair of anchors adds to a logit.

        Overlaps are larger in a small collection, and among objects that lie in much seabed. So they are measured
        from that of the pairs which the plain score leaves in doubt.
        """
        probability = self.details.calibration(self._similarity_to_anchors(self._anchors))
        lead = log_overlaps - np.average(log_overlaps, weights=probability * (1 - probability) + 1e-9)
        return _OVERLAP_WEIGHT * lead + _STEP_HEIGHT * np.tanh((lead - _STEP_PLACE) / _STEP_WIDTH)

    def _similarity_to_anchors(self, descriptors: Array) -> Array:
        return mean_of(self.all_part_products(descriptors, self._anchors))

    def features(self, patches: Array) -> Array:
        descriptors = self._plain.features(patches)
        distances = 1 - self._similarity_to_anchors(descriptors)
        belonging = np.interp(distances.min(axis=1), (_BELONGING_DISTANCE, _STRANGER_DISTANCE), (self._effect, 0))
        return np.column_stack([descriptors, distances.argmin(axis=1), belonging]).astype(np.float32)

    def compare(self, first: Array, second: Array, sampling: Sampling) -> Scores:
        return self._in_context(part_products(first, second, self.details.part_widths), first, second)

    def compare_all(self, first: Array, second: Array, sampling: Sampling) -> Scores:
        return self._in_context(self.all_part_products(first, second), first[:, None], second[None])

    def _in_context(self, parts: list[Array], first: Array, second: Array) -> Scores:
        """Scores whose raw value is on the plain similarity's scale, so that the model's calibration holds for it."""
        similarity, calibration = mean_of(parts), self.details.calibration
        plain = calibration.logit(similarity)
        from_overlap = self._overlap_logits[first[..., -2].astype(np.intp), second[..., -2].astype(np.intp)]
        logit = _BIAS + _PLAIN_WEIGHT * plain + _SURE_WEIGHT * np.maximum(plain - _SURE_LOGIT, 0) + from_overlap
        change = np.minimum(first[..., -1], second[..., -1]) * np.maximum(logit - plain, -_LARGEST_DROP)
        return self.scores_of(similarity + change / calibration.gain if calibration.gain else similarity, parts)
