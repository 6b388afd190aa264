"""Damping the flicker of depth in video."""

import cv2
import numpy as np

from fathomer.core.arrays import Array, size_of
from fathomer.core.errors import InputError
from fathomer.io.images import resize

_NOISE_WINDOW = (3, 3)
_MOTION_WINDOW = (9, 9)
_MOTION_LEVELS = 5  # a change of this many grey levels is motion rather than noise


class Steadier:
    """Averages a map over time wherever the image stays the same, so that motion is not smeared."""

    def __init__(self, strength: float) -> None:
        if not 0 <= strength < 1:
            raise InputError(f"--steady {strength}", "it must be at least 0 and below 1", "Try 0.7")
        self.strength = strength
        self._previous: tuple[Array, Array] | None = None

    def __call__(self, image: Array, values: Array) -> Array:
        """The next frame's map, steadied. The RGB image shows the same view, at any resolution."""
        if self.strength == 0:
            return values
        grey = resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), size_of(values))
        grey = cv2.blur(grey.astype(np.float32), _NOISE_WINDOW)
        if self._previous is not None and self._previous[0].shape == grey.shape:
            previous_grey, previous_values = self._previous
            change = cv2.blur(cv2.absdiff(grey, previous_grey), _MOTION_WINDOW)
            memory = self.strength * np.exp(-((change / _MOTION_LEVELS) ** 2))
            values = values + memory * (previous_values - values)
        self._previous = grey, values
        return values
