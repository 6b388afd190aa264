"""How far a frame is from the nearest one that a model was trained on.

A frame's *appearance* is the brightness, colour and roughness of each cell of a 4 x 4 grid, as logarithms. A
*distance* is the root mean square difference of two appearances. It owes nothing to a network, so it can divide footage
into scenes before training, and it means the same for every model: about 0.05 for a camera that has moved a little,
0.1 to 0.3 for another organ, haze or a change of exposure, and over 0.4 for another rig.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.settings import Settings

SAME_VIEW = 0.04  # frames within this distance are near copies

_MOST_VIEWS = 160
_ROOM = 1.25  # a frame is unfamiliar from this many times as far as the held-out scenes reached
_LEAST_LIMIT, _GREATEST_LIMIT = 0.15, 0.42
_HALF_TRUSTED = 0.35  # this far out, a network's guess of a frame's overall depth is as good as the footage's usual one


class KnownViews(Settings):
    """Appearances from all over the training footage. Novelty is the distance to the nearest, over a limit."""

    views: tuple[tuple[float, ...], ...]
    limit: float
    usual: float  # the median novelty of the held-out scenes
    usual_log_parallax: float = 0.0  # of a whole training frame
    doubt: float = 0.0  # 1 if the network's errors on new scenes are as large as the differences between frames

    @classmethod
    def fit(cls, trained_on: Array, held_out_distances: Array) -> Self:
        """From N x D appearances, and the distances at which the model's errors were measured."""
        views = trained_on[far_apart(trained_on, _MOST_VIEWS)].astype(float).round(2)  # keeps model.json short
        tested = float(np.clip(_ROOM * np.percentile(held_out_distances, 90), _LEAST_LIMIT, _GREATEST_LIMIT))
        limit = max(tested, _ROOM * float(distances(trained_on, views).max()))  # no training frame is unfamiliar
        usual = max(float(np.median(held_out_distances)), SAME_VIEW) / limit
        return cls(views=views.tolist(), limit=limit, usual=usual)

    @cached_property
    def array(self) -> Array:
        """The views, as N x D."""
        return np.array(self.views, np.float32)

    def novelty(self, appearances: Any, convert: Callable[[Array], Any] = np.asarray) -> Any:
        """Above 1 for frames unlike the training footage. For tensors, `convert` makes one from an array."""
        return distances(appearances, convert(self.array)) / self.limit

    def pull(self, distance: Any) -> Any:
        """By what share a frame this far out is drawn towards the usual depth, as a whole."""
        return self.doubt * distance**4 / (distance**4 + _HALF_TRUSTED**4)


def nearest(appearances: Any, views: Any) -> Any:
    """The position of the view that is most like each appearance. Both are arrays, or both tensors."""
    return ((views * views).sum(1) - 2 * appearances @ views.T).argmin(1)


def distances(appearances: Any, views: Any) -> Any:
    """From each appearance to the nearest view.

    >>> distances(np.array([[0.0, 0.0], [1.0, 1.0]]), views=np.array([[0.0, 0.0], [3.0, 3.0]])).tolist()
    [0.0, 1.0]
    """
    differences = appearances - views[nearest(appearances, views)]
    return (differences * differences).mean(1) ** 0.5


def far_apart(appearances: Array, most: int, least_distance: float = 0.0) -> list[int]:
    """The positions of appearances that cover the rest, each as far as can be from those before it.

    >>> far_apart(np.array([[0.0], [0.1], [5.0], [2.0]]), most=9, least_distance=1)
    [0, 2, 3]
    """
    chosen, gaps = [0], distances(appearances, appearances[:1])
    while len(chosen) < most and gaps.max() > least_distance:
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, distances(appearances, appearances[chosen[-1:]]))
    return chosen
