"""Patches: 96 x 96 grey windows, in which zero means "outside the fan"."""

from collections.abc import Sequence

import cv2
import numpy as np

from fathomer.core.arrays import Array, PathLike, Size, size_of
from fathomer.core.errors import InputError
from fathomer.io.images import as_image, resize

PATCH = 96
Patches = Sequence[Array | PathLike] | Array


def resize_fan(image: Array, size: Size) -> Array:
    """Resize without blending the outside into the rim."""
    if size_of(image) == size or cv2.countNonZero(image) == image.size:
        return resize(image, size)
    return np.where(resize(cv2.compare(image, 0, cv2.CMP_GT), size) > 250, np.maximum(resize(image, size), 1), 0)


def as_patches(patches: Patches) -> Array:
    """Arrays or files of any size, depth and channel count, as N x 96 x 96 uint8."""
    if isinstance(patches, np.ndarray) and patches.shape[1:] == (PATCH, PATCH) and patches.dtype == np.uint8:
        return patches
    if isinstance(patches, str) or (isinstance(patches, np.ndarray) and patches.ndim == 2):
        raise InputError("the patches", "this is one patch, not a sequence", "Put it in a list")
    resized = [resize(as_image(patch, grey=True), (PATCH, PATCH)) for patch in patches]
    return np.array(resized, np.uint8).reshape(-1, PATCH, PATCH)


def cut(frame: Array, x: float, y: float, side: int = PATCH) -> Array:
    """The square window centred on a point, zero beyond the frame."""
    left, top = round(x) - side // 2, round(y) - side // 2
    window = np.zeros((side, side), np.uint8)
    part = frame[max(top, 0) : max(top + side, 0), max(left, 0) : max(left + side, 0)]
    window[max(-top, 0) :, max(-left, 0) :][: part.shape[0], : part.shape[1]] = part
    return window


def mean_inside(values: Array, image: Array, sigma_px: float) -> Array:
    """A Gaussian mean of float values that are zero outside the image's fan, over the pixels inside it."""
    return blur(values, sigma_px) / np.maximum(blur((image > 0).astype(np.float32), sigma_px), 1e-3)


def band_pass(image: Array, fine_px: float, coarse_px: float) -> Array:
    """The difference of two blurs of the pixels inside the fan; zero outside it."""
    values = image.astype(np.float32)
    return (mean_inside(values, image, fine_px) - mean_inside(values, image, coarse_px)) * (image > 0)


def blur(values: Array, sigma_px: float) -> Array:
    """A Gaussian blur; a wide one is done at a lower resolution."""
    if sigma_px < 6 or min(values.shape) < 16:
        return cv2.GaussianBlur(values, (0, 0), sigma_px)
    small = resize(values, (values.shape[1] // 4, values.shape[0] // 4))
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), sigma_px / 4), size_of(values))


def texture_statistics(patches: Array) -> Array:
    """N x 7: brightness and grain, which tell one sonar's imagery from another's."""
    values = patches.astype(np.float32)
    values[patches == 0] = np.nan

    def mean(x: Array) -> Array:
        return np.nansum(x, (1, 2)) / np.maximum(np.isfinite(x).sum((1, 2)), 1) + 0.1

    steps = [mean(np.abs(v[:, gap:] - v[:, :-gap])) for v in (values, values.swapaxes(1, 2)) for gap in (1, 2, 6)]
    return np.log(np.column_stack([mean(values), *steps]) / [100, 10, 10, 10, 10, 10, 10])
