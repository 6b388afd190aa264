"""Marks that a recorder burned into the picture: finding them, blanking them, and knowing them in new frames."""

import base64
from collections.abc import Sequence
from functools import lru_cache
from typing import Self

import cv2
import numpy as np

from fathomer.core.arrays import Array, size_of
from fathomer.core.settings import Settings
from fathomer.depth.matching import is_dark
from fathomer.io.images import encode_image, resize

_STORED_WIDTH_PX = 640


def _sharp(image: Array) -> Array:
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    return cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 70


def _boxed(marks: Array) -> Array:
    """Each line of text as a plain box, since its letters may name a patient. A large outline keeps its shape."""
    reach = len(marks) // 16 | 1
    mask = cv2.morphologyEx(marks, cv2.MORPH_CLOSE, np.ones((reach, reach), np.uint8))
    for x, y, width, height, _ in cv2.connectedComponentsWithStats(mask)[2][1:]:
        if min(width, height) < len(marks) / 4:
            mask[y : y + height, x : x + width] = 1
    return mask


def find_overlay(images: Sequence[Array]) -> Array | None:
    """A mask over the bright, sharp-edged marks that stay put while the scene changes; None if there are none."""
    if len(images) < 4:
        return None
    change = cv2.subtract(np.maximum.reduce(images), np.minimum.reduce(images))
    change = cv2.cvtColor(change, cv2.COLOR_RGB2GRAY)
    lit = is_dark(images[0]) == 0
    if not lit.any() or (typical := np.median(change[lit])) < 20:
        return None
    still = (change < min(16, typical / 4)) & (cv2.cvtColor(images[0], cv2.COLOR_RGB2GRAY) > 40)
    count, labels = cv2.connectedComponents(still.astype(np.uint8))
    area, sharp = (np.bincount(labels[mask], minlength=count) for mask in (still, still & _sharp(images[0])))
    marks = ((sharp >= 4) & (sharp > np.sqrt(area)))[labels]
    if marks.sum() < 2e-4 * marks.size:
        return None
    return _boxed(cv2.dilate(marks.astype(np.uint8), np.ones((5, 5), np.uint8)))


def blank(image: Array, mask: Array | None) -> Array:
    """A copy that is black under a mask of any resolution."""
    return image if mask is None else cv2.copyTo(image, (resize(mask * 255, size_of(image)) == 0).view(np.uint8))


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
        inside, sharp = resize(mask * 255, size) > 0, _sharp(resize(picture, size))
        png = base64.b64encode(encode_image(inside.view(np.uint8))).decode()
        return cls(mask=png, sharp_share=sharp[inside].mean() / 3)

    @property
    def place(self) -> Array:
        """The mask as an array."""
        return _decoded(self.mask)

    def mask_in(self, picture: Array) -> Array | None:
        """The mask, if this picture has marks there. They need not be the same ones."""
        mask = self.place
        share = cv2.mean(_sharp(resize(picture, size_of(mask))).view(np.uint8), mask)[0]
        return mask if share > self.sharp_share else None
