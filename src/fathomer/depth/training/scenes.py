"""Choosing whole scenes to hold out, since a frame's neighbours in time say little about the next scene."""

import numpy as np

from fathomer.core.arrays import Array
from fathomer.depth.known_views import SAME_VIEW, far_apart, nearest

_MOST_SCENES = 16
_DISTINCT = 0.1  # frames further apart than this err independently
_REFINEMENTS = 5
_MOST_OVERSHOOT = 1.4  # of the share that is to be held out
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def scenes_of(appearances: Array) -> Array:
    """Each frame's scene, by k-means. A place that the camera comes back to is the same scene."""
    scenes = nearest(appearances, appearances[far_apart(appearances, _MOST_SCENES, SAME_VIEW)])
    for _ in range(_REFINEMENTS):
        centres = np.array([appearances[scenes == scene].mean(axis=0) for scene in np.unique(scenes)])
        scenes = nearest(appearances, centres)
    return scenes


def held_out_frames(appearances: Array, share: float) -> Array:
    """Which of two or more frames to hold out: whole scenes from all over the footage, making about this share.

    >>> there_and_back = np.array([0, 1, 2, 3, 4, 4, 3, 2, 1, 0], float)[:, None]
    >>> np.flatnonzero(held_out_frames(there_and_back, share=0.2)).tolist()
    [3, 6]
    """
    scenes, count = scenes_of(appearances), len(appearances)
    wanted = min(max(1, round(share * count)), count - 1)
    in_time_order = list(dict.fromkeys(scenes.tolist()))
    held_out = np.zeros(count, bool)
    if len(in_time_order) == 1:  # a still camera
        held_out[-wanted:] = True
        return held_out

    remaining = in_time_order.copy()
    for turn in range(1, len(in_time_order) + 1):  # steps of the golden ratio spread evenly, however few are taken
        with_scene = held_out | (scenes == remaining.pop(int(turn * _GOLDEN_RATIO % 1 * len(remaining))))
        if held_out.sum() < wanted and with_scene.sum() <= min(_MOST_OVERSHOOT * wanted, count - 1):
            held_out = with_scene
    if held_out.any():
        return held_out
    return scenes == min(in_time_order, key=lambda scene: np.count_nonzero(scenes == scene))


def distinct_views(appearances: Array) -> int:
    """How many independent tests these frames amount to."""
    return len(far_apart(appearances, len(appearances), _DISTINCT))
