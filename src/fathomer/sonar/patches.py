"""Patches: 96 x 96 grey windows, in which zero means "outside the fan"."""

import os
from collections.abc import Sequence

import cv2
import numpy as np

from fathomer.core.arrays import Array, PathLike, Size, size_of
from fathomer.core.errors import InputError
from fathomer.io.images import as_image, image_pixels, resize
from fathomer.io.intensity import white_level

PATCH = 96
Patches = Sequence[Array | PathLike] | Array

INSIDE_COVERAGE = 250  # of 255: a resized pixel is inside the fan if more than this much of its source was
_WIDE_BLUR_PX = 6  # from here, a blur is the same at a quarter of the resolution
_GRAIN_GAPS_PX = (1, 2, 6)


def resize_fan(image: Array, size: Size) -> Array:
    """Resize without blending the outside into the rim.

    >>> resize_fan(np.array([[200, 200, 200, 0]] * 2, np.uint8), (2, 1)).tolist()
    [[200, 0]]
    """
    resized = resize(image, size)
    if size_of(image) == size or cv2.countNonZero(image) == image.size:
        return resized
    coverage = resize(cv2.compare(image, 0, cv2.CMP_GT), size)
    return np.where(coverage > INSIDE_COVERAGE, np.maximum(resized, 1), 0)


def as_patches(patches: Patches) -> Array:
    """Arrays or files of any size, depth and channel count, as N x 96 x 96 uint8 on one intensity scale.

    >>> dim, bright = np.full((50, 50), 400, np.uint16), np.full((200, 120, 3), 4000, np.uint16)
    >>> as_patches([dim, bright])[:, 0, 0].tolist()
    [25, 249]
    """
    return as_batches(patches)[0]


def as_batches(*batches: Patches) -> list[Array]:
    """`as_patches` for batches that will be compared, and so share their scale. Floats from 0 to 1 keep theirs."""
    stored = [_stored_pixels(batch) for batch in batches]
    whites = [white_level(pixels for pixels in batch if pixels.dtype != np.uint8) for batch in stored]
    return [_resized(batch, 1.0 if white == 1 else max(whites)) for batch, white in zip(stored, whites, strict=True)]


def _is_ready(patches: object) -> bool:
    return isinstance(patches, np.ndarray) and patches.shape[1:] == (PATCH, PATCH) and patches.dtype == np.uint8


def _stored_pixels(patches: Patches) -> list[Array] | Array:
    if isinstance(patches, str | os.PathLike) or (isinstance(patches, np.ndarray) and patches.ndim == 2):
        raise InputError("the patches", "this is one patch, not a sequence", "Put it in a list")
    return np.asarray(patches) if _is_ready(patches) else [image_pixels(patch) for patch in patches]


def _resized(stored: list[Array] | Array, white: float) -> Array:
    if _is_ready(stored):
        return np.asarray(stored)
    patches = np.empty((len(stored), PATCH, PATCH), np.uint8)
    for number, pixels in enumerate(stored):
        patches[number] = resize_fan(as_image(pixels, grey=True, white=white), (PATCH, PATCH))
    return patches


def cut(frame: Array, x: float, y: float, side: int = PATCH) -> Array:
    """The square window centred on a point, zero beyond the frame.

    >>> cut(np.full((5, 5), 7, np.uint8), x=0, y=2, side=2).tolist()
    [[0, 7], [0, 7]]
    """
    left, top = round(x) - side // 2, round(y) - side // 2
    shown = frame[max(top, 0) : max(top + side, 0), max(left, 0) : max(left + side, 0)]
    first_row, first_column = max(-top, 0), max(-left, 0)
    window = np.zeros((side, side), np.uint8)
    window[first_row : first_row + shown.shape[0], first_column : first_column + shown.shape[1]] = shown
    return window


def mean_inside(values: Array, image: Array, sigma_px: float) -> Array:
    """A Gaussian mean of float values that are zero outside the image's fan, over the pixels inside it."""
    share_inside = blur((image > 0).astype(np.float32), sigma_px)
    return blur(values, sigma_px) / np.maximum(share_inside, 1e-3)


def band_pass(image: Array, fine_px: float, coarse_px: float) -> Array:
    """The difference of two blurs of the pixels inside the fan; zero outside it."""
    values = image.astype(np.float32)
    return (mean_inside(values, image, fine_px) - mean_inside(values, image, coarse_px)) * (image > 0)


def blur(values: Array, sigma_px: float) -> Array:
    """A Gaussian blur; a wide one is done at a lower resolution."""
    if sigma_px < _WIDE_BLUR_PX or min(values.shape) < 16:
        return cv2.GaussianBlur(values, (0, 0), sigma_px)
    small = resize(values, (values.shape[1] // 4, values.shape[0] // 4))
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), sigma_px / 4), size_of(values))


def texture_statistics(patches: Array) -> Array:
    """N x 7: brightness and grain, which tell one sonar's imagery from another's.

    Grain is the mean step between pixels that are 1, 2 and 6 apart, down and then across. Each statistic is the
    logarithm of its ratio to a usual value.
    """
    values = patches.astype(np.float32)
    values[patches == 0] = np.nan
    usual_brightness, usual_step = 100, 10
    ratios = [_mean_of_known(values) / usual_brightness]
    for lines in (values, values.swapaxes(1, 2)):
        for gap in _GRAIN_GAPS_PX:
            ratios.append(_mean_of_known(np.abs(lines[:, gap:] - lines[:, :-gap])) / usual_step)
    return np.log(np.column_stack(ratios))


def _mean_of_known(values: Array) -> Array:
    """Each patch's mean without its NaNs, a little above zero so that it has a logarithm."""
    known = np.isfinite(values).sum(axis=(1, 2))
    return np.nansum(values, axis=(1, 2)) / np.maximum(known, 1) + 0.1
