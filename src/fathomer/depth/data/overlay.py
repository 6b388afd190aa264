"""Marks that a recorder burned into the picture: finding them, blanking them, and remembering where they were."""

import base64
from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import Self

import cv2
import numpy as np

from fathomer.core.arrays import Array, size_of
from fathomer.core.settings import Settings
from fathomer.depth.masks import sharp_edges
from fathomer.depth.matching import is_dark
from fathomer.io.images import encode_image, resize

_FEWEST_FRAMES = 4
_LEAST_SCENE_CHANGE = 20  # grey levels; in a scene that changes less, everything stays put
_MOST_MARK_CHANGE = 16  # grey levels, which compression makes
_DIMMEST_MARK = 40
_FEWEST_SHARP_PIXELS = 4
_SMALLEST_SHARE = 2e-4  # of the frame; less is a few stuck pixels
_MARGIN_PX = 2  # around each mark, for its blurred edge
_STORED_WIDTH_PX = 640
_SHORTEST_TEXT = 1 / 3  # a frame with this share of the marks' sharp edges still counts as marked


def find_overlay(images: Sequence[Array]) -> Array | None:
    """A mask over the bright, sharp-edged marks that stay put while the scene changes; None if there are none."""
    if len(images) < _FEWEST_FRAMES:
        return None
    first = images[0]
    change = cv2.cvtColor(cv2.subtract(reduce(cv2.max, images), reduce(cv2.min, images)), cv2.COLOR_RGB2GRAY)
    lit = is_dark(first) == 0
    scene_change = np.median(change[lit]) if lit.any() else 0
    if scene_change < _LEAST_SCENE_CHANGE:
        return None
    is_still = change < min(_MOST_MARK_CHANGE, scene_change / 4)
    is_bright = cv2.cvtColor(first, cv2.COLOR_RGB2GRAY) > _DIMMEST_MARK
    marks = _sharply_outlined(is_still & is_bright, first)
    if marks.mean() < _SMALLEST_SHARE:
        return None
    return _boxed(cv2.dilate(marks.astype(np.uint8), np.ones((2 * _MARGIN_PX + 1,) * 2, np.uint8)))


def _sharply_outlined(regions: Array, image: Array) -> Array:
    """The connected regions with at least a side's length of sharp edge. A highlight that stays put has less."""
    count, labels = cv2.connectedComponents(regions.astype(np.uint8))
    areas = np.bincount(labels[regions], minlength=count)
    sharp_pixels = np.bincount(labels[regions & sharp_edges(image)], minlength=count)
    is_mark = (sharp_pixels >= _FEWEST_SHARP_PIXELS) & (sharp_pixels > np.sqrt(areas))
    return is_mark[labels]


def _boxed(marks: Array) -> Array:
    """Each line of text as a plain box, since its letters may name a patient. A large outline keeps its shape."""
    widest_gap = 2 * (len(marks) // 32) + 1  # between words; odd, so that closing shifts nothing
    mask = cv2.morphologyEx(marks, cv2.MORPH_CLOSE, np.ones((widest_gap, widest_gap), np.uint8))
    _, _, statistics, _ = cv2.connectedComponentsWithStats(mask)
    for left, top, width, height, _ in statistics[1:]:  # the first is the background
        if min(width, height) < len(marks) / 4:
            mask[top : top + height, left : left + width] = 1
    return mask


def blank(image: Array, mask: Array | None) -> Array:
    """A copy that is black under a mask of any resolution. Without a mask, the image itself.

    >>> blank(np.full((1, 4), 9, np.uint8), np.array([[0, 0, 1, 0]], np.uint8)).tolist()
    [[9, 9, 0, 9]]
    """
    if mask is None:
        return image
    uncovered = resize(mask * 255, size_of(image)) == 0
    return cv2.copyTo(image, uncovered.view(np.uint8))


@lru_cache(maxsize=4)
def _decoded(png: str) -> Array:
    return np.asarray(cv2.imdecode(np.frombuffer(base64.b64decode(png), np.uint8), cv2.IMREAD_GRAYSCALE))


class Overlay(Settings):
    """What a model remembers of an overlay: where it is, and nothing of what it says."""

    mask: str  # a base64 PNG
    sharp_share: float  # a frame carries the overlay if more of the mask than this is sharp edges

    @classmethod
    def of(cls, mask: Array, picture: Array) -> Self:
        """From a picture that carries it."""
        width = min(mask.shape[1], _STORED_WIDTH_PX)
        size = width, round(len(mask) * width / mask.shape[1])
        inside, sharp = resize(mask * 255, size) > 0, sharp_edges(resize(picture, size))
        png = base64.b64encode(encode_image(inside.view(np.uint8))).decode()
        return cls(mask=png, sharp_share=_SHORTEST_TEXT * sharp[inside].mean())

    @property
    def place(self) -> Array:
        """The mask as an array."""
        return _decoded(self.mask)
