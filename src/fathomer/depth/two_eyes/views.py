"""One eye's image, in the forms that matching needs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from fathomer.core.arrays import Array, Size, size_of
from fathomer.depth.masks import outside_picture
from fathomer.depth.two_eyes.maps import blurred, eroded, resized_mask, weighted_blur, wide_mean, wide_median
from fathomer.io.images import resize

_CONTRAST_SIGMA = 2.0  # pixels
_RIM = 2  # pixels; the picture's outline is in the same place in both eyes, so it must not be matched
_SHADING_SIGMA = 5.0  # pixels
# Differences in the root of the grey level. In a bright image, they are about 12 and 30 grey levels.
_OUTLIER_LEVEL = 0.6
_STRONG_LEVEL = 1.6


@dataclass(frozen=True)
class View:
    """One eye at one size."""

    grey: Array  # float32, 0 to 255
    picture: Array  # bool: where the scope shows the scene
    noise: float = 1.0  # grey levels; fainter texture than this is not amplified

    @classmethod
    def of(cls, image: Array, size: Size) -> tuple[Self, Array]:
        """The view of an RGB image at a size that is no larger, and the image itself at that size."""
        # Averaging in floating point keeps texture that is fainter than one grey level.
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
        while grey.shape[1] >= 2 * size[0] and grey.shape[0] >= 2 * size[1]:  # halving has a fast path
            grey = cv2.resize(grey, (grey.shape[1] // 2, grey.shape[0] // 2))
        colour = resize(image, size)
        return cls(cv2.resize(grey, size, interpolation=cv2.INTER_AREA), ~outside_picture(colour)), colour

    @property
    def size(self) -> Size:
        """Width and height."""
        return size_of(self.grey)

    def halved(self) -> "View":
        """The same view at half the size, which also halves its noise."""
        size = self.size[0] // 2, self.size[1] // 2
        return View(cv2.resize(self.grey, size), resized_mask(self.picture, size), self.noise / 2)

    @cached_property
    def usable(self) -> Array:
        """The pixels that may be matched."""
        return eroded(self.picture, _RIM + 1)

    @cached_property
    def _weights(self) -> Array:
        return eroded(self.picture, _RIM).astype(np.float32)

    @cached_property
    def contrast(self) -> Array:
        """Fine texture with a deviation near one, whatever the light and the gain. It is 0 outside the picture."""
        detail = (self.grey - weighted_blur(self.grey, self._weights, _CONTRAST_SIGMA)) * self._weights
        return detail / np.sqrt(blurred(detail * detail, _CONTRAST_SIGMA) + self.noise**2)

    def without_shading(self) -> Array:
        """The image less its broad shading, with strong edges compressed into the range -1 to 1.

        An instrument is left out of the shading of the tissue around it. Otherwise it would cast a glow there, which
        moves with the instrument and is matched with it.
        """
        level = np.sqrt(self.grey + 4)  # a sensor's noise grows as the root of the light
        unlike_surroundings = (level - wide_median(level)) / _OUTLIER_LEVEL
        weights = self._weights / np.square(1 + np.square(unlike_surroundings))
        detail = (level - wide_mean(level, weights, _SHADING_SIGMA)) * self._weights
        return detail / np.sqrt(detail * detail + _STRONG_LEVEL**2)


def seen_from_left(right: Array, disparity: Array | float, row_error: Array | float = 0.0) -> Array:
    """A map or mask of the right eye, moved to where the left eye sees each point. It is 0 beyond the frame."""
    height, width = right.shape
    x = np.empty(right.shape, np.float32)
    y = np.empty(right.shape, np.float32)
    np.subtract(np.arange(width, dtype=np.float32), disparity, out=x)
    np.add(np.arange(height, dtype=np.float32)[:, None], row_error, out=y)
    if right.dtype == bool:
        return cv2.remap(right.view(np.uint8), x, y, cv2.INTER_NEAREST).view(bool)
    return cv2.remap(right, x, y, cv2.INTER_LINEAR)
