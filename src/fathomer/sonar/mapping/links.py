"""Links between frames, and groups of frames. Unlike the pose graph, these need no SciPy, which is slow to load."""

from dataclasses import dataclass

import numpy as np

from fathomer.core.arrays import Array


@dataclass(frozen=True)
class Link:
    """The measured pose of frame `end` in the axes of frame `start`."""

    start: int
    end: int
    motion: Array  # starboard, forward, turn and log scale
    covariance: Array  # 4 x 4, of the motion
    is_loop_closure: bool = False


def members_of(labels: Array) -> list[Array]:
    """The frames that have each label, in order.

    >>> [frames.tolist() for frames in members_of(np.array([0, 1, 0, 2]))]
    [[0, 2], [1], [3]]
    """
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
