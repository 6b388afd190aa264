"""One eye's image, in the forms that matching needs."""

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


class View:
    """One eye at one size."""

    def __init__(self, grey: Array, picture: Array, noise: float = 1.0) -> None:
        """`picture` is where the scope shows the scene. Texture under `noise` grey levels is not amplified."""
        self.grey, self.picture, self.noise = grey, picture, noise
        self.size = size_of(grey)
        self.usable = eroded(picture, _RIM + 1)  # the pixels that may be matched
        self._weights = eroded(picture, _RIM).astype(np.float32)
        detail = (grey - weighted_blur(grey, self._weights, _CONTRAST_SIGMA)) * self._weights
        # Fine texture with a deviation near one, whatever the light and the gain. It is 0 outside the picture.
        self.contrast = detail / np.sqrt(blurred(detail * detail, _CONTRAST_SIGMA) + noise**2)

    def halved(self) -> "View":
        """The same view at half the size, which also halves its noise."""
        grey = _halved(self.grey)
        return View(grey, resized_mask(self.picture, size_of(grey)), self.noise / 2)


class WorkingView(View):
    """One eye at the working size."""

    def __init__(self, image: Array, size: Size, mask: Array | None = None) -> None:
        """From a uint8 RGB image. `mask` is true where it may be used."""
        while image.shape[1] >= 4 * size[0] and image.shape[0] >= 4 * size[1]:
            image = _halved(image)
        # The last averaging is in floating point, which keeps texture that is fainter than one grey level.
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
        if grey.shape[1] >= 2 * size[0] and grey.shape[0] >= 2 * size[1]:
            grey = _halved(grey)
        self.colour = resize(image, size)
        picture = ~outside_picture(self.colour)
        if mask is not None:
            picture &= resized_mask(np.ascontiguousarray(mask, bool), size)
        super().__init__(cv2.resize(grey, size, interpolation=cv2.INTER_AREA), picture)
        self.unshaded = self._without_shading()

    def _without_shading(self) -> Array:
        """The image less its broad shading, with strong edges compressed into the range -1 to 1.

        An instrument is left out of the shading of the tissue around it. Otherwise it would cast a glow there, which
        moves with the instrument and is matched with it.
        """
        level = np.sqrt(self.grey + 4)  # a sensor's noise grows as the root of the light
        unlike_surroundings = (level - wide_median(level)) / _OUTLIER_LEVEL
        weights = self._weights / np.square(1 + np.square(unlike_surroundings))
        detail = (level - wide_mean(level, weights, _SHADING_SIGMA)) * self._weights
        return detail / np.sqrt(detail * detail + _STRONG_LEVEL**2)


def _halved(image: Array) -> Array:
    """The mean of each 2 x 2 pixels, which is much faster than any other reduction."""
    return cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))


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
