"""A user's own mask, which says where depth is wanted."""

import cv2
import numpy as np

from fathomer.core.arrays import Array, PathLike, size_of
from fathomer.core.errors import InputError
from fathomer.depth.data.capture import Capture
from fathomer.depth.geometry.rig import same_shape
from fathomer.io.images import image_pixels


def unwanted_pixels(mask: PathLike | Array | None, capture: Capture) -> Array | None:
    """Which of a picture's pixels a mask leaves out: those that are black, false or zero.

    The mask has the shape of the picture or of the eye before its crop, at any resolution.

    >>> unwanted_pixels(np.array([[True, False]]), Capture(eye_size=(4, 2)))[0].tolist()
    [False, False, True, True]
    """
    if mask is None:
        return None
    origin = "the mask" if isinstance(mask, np.ndarray) else mask
    pixels = image_pixels(mask)
    levels = pixels if pixels.ndim == 2 else pixels.max(axis=2)
    # Half of the highest level, so that 0 and 1 work, and so does the noise around a JPEG's edges.
    unwanted = ~levels if levels.dtype == bool else ~(levels > np.nanmax(levels) / 2)
    if unwanted.all():
        raise InputError(origin, "it leaves out every pixel", "Make it white where depth is wanted")
    size = size_of(unwanted)
    if size == capture.picture_size:
        return unwanted
    for shape in (capture.eye_size, capture.picture_size):
        if same_shape(size, shape):
            resized = cv2.resize(unwanted.view(np.uint8), shape, interpolation=cv2.INTER_NEAREST_EXACT).view(bool)
            return capture.cropped(resized) if shape == capture.eye_size else resized
    cause = "its {}x{} pixels do not have the shape of an eye's {}x{}".format(*size, *capture.eye_size)
    raise InputError(origin, cause, "Draw it on one of the left eye's frames")
