"""No evidence is no match.

A model that has learned to tell objects apart says nothing sensible about a blank patch or about speckle, and finds
two of them alike. So every probability is scaled by whether the pair holds any evidence, which it can in two ways:
both patches have structure, such as an object or an edge; or they correlate by more than chance allows, as two views
of one evenly textured seabed do. A small network measures both for each patch (`networks/evidence.py`).
"""

from functools import cache
from typing import Any

import numpy as np

from fathomer.core.arrays import Array
from fathomer.runtime.engine import Graph, onnxruntime_graph
from fathomer.sonar.bundle import EVIDENCE_GRAPH
from fathomer.sonar.details import library_of
from fathomer.sonar.matching.members import in_batches

# A pair's support is the lower of its two logits of structure, plus some for each standard deviation of correlation.
# An even texture has a logit of about -2, and so needs 3.5 deviations. Speckle has -4 or less, and needs 6.6 or more.
# Noise in a few sharp blocks has the lowest logits and needs 12, since its edges pass for many independent grains.
_LOWEST_STRUCTURE = -7.5
_SUPPORT_PER_DEVIATION = 0.65
_NO_SUPPORT, _FULL_SUPPORT = -0.7, 1.3
_LEAST_WEIGHT = 0.01  # above zero, so that pairs without evidence keep their order
_PAIRS_AT_ONCE = 4096


@cache
def _graph() -> Graph:
    return onnxruntime_graph(EVIDENCE_GRAPH)


def measure_evidence(patches: Array) -> Array:
    """A row for each of one or more patches: the logit that it has structure, and then its texture vector."""
    return in_batches(lambda batch: _graph()(batch)[0], patches)


def lacks_structure(evidence: Array) -> Array:
    """Which patches are blank, speckle or an even texture."""
    return evidence[:, 0] < _NO_SUPPORT


def _weights(first_structure: Any, second_structure: Any, deviations: Any) -> Any:
    structure = library_of(deviations).minimum(first_structure, second_structure).clip(min=_LOWEST_STRUCTURE)
    support = structure + _SUPPORT_PER_DEVIATION * deviations.clip(min=0)
    return ((support - _NO_SUPPORT) / (_FULL_SUPPORT - _NO_SUPPORT)).clip(_LEAST_WEIGHT, 1.0)


def row_weights(first: Any, second: Any) -> Any:
    """The factor on each pair's probability, for two batches of measurements row by row. For arrays or tensors."""
    return _weights(first[:, 0], second[:, 0], (first[:, 1:] * second[:, 1:]).sum(1))


def pair_weights(evidence: Array, pairs: Array) -> Array:
    """The factors for M x 2 indices into measurements."""
    batches = np.split(pairs, range(_PAIRS_AT_ONCE, len(pairs), _PAIRS_AT_ONCE))
    return np.concatenate([row_weights(evidence[batch[:, 0]], evidence[batch[:, 1]]) for batch in batches])


def all_weights(first: Array, second: Array) -> Array:
    """The factors for every row of `first` with every row of `second`."""
    return _weights(first[:, :1], second[:, 0], first[:, 1:] @ second[:, 1:].T)
