"""Short names for the operations on float32 maps and bool masks that every stage uses."""

import cv2
import numpy as np

from fathomer.core.arrays import Array, Size, size_of
from fathomer.io.images import resize

TINY = 1e-6  # keeps a division by a sum of weights finite
SUBPIXELS = 16  # OpenCV counts disparity in sixteenths of a pixel
_CELL = 4  # pixels
# A plain central difference is a quarter too small on fine texture, and an alignment step then overshoots.
_DERIVATIVE = np.array([1, -8, 0, 8, -1], np.float32) / 12


def blurred(values: Array, sigma: float) -> Array:
    """The Gaussian mean around each pixel."""
    side = 2 * round(2.5 * sigma) + 1
    return cv2.GaussianBlur(values, (side, side), sigma)


def weighted_blur(values: Array, weights: Array, sigma: float) -> Array:
    """The Gaussian mean of the pixels that have weight."""
    return blurred(values * weights, sigma) / (blurred(weights, sigma) + TINY)


def wide_mean(values: Array, weights: Array, sigma: float) -> Array:
    """`weighted_blur` for a sigma of many pixels, for which a coarse grid is as good and much faster."""
    cells = _cells(values)
    sums = blurred(resize(values * weights, cells), sigma / _CELL)
    total_weights = blurred(resize(weights, cells), sigma / _CELL)
    return cv2.resize(sums / (total_weights + TINY), size_of(values))


def wide_median(values: Array) -> Array:
    """Roughly the median of the 20 x 20 pixels around each."""
    return cv2.resize(cv2.medianBlur(resize(values, _cells(values)), 5), size_of(values))


def _cells(values: Array) -> Size:
    width, height = size_of(values)
    return max(width // _CELL, 1), max(height // _CELL, 1)


def square(radius: int) -> Array:
    """A structuring element that reaches `radius` pixels each way."""
    return np.ones((2 * radius + 1, 2 * radius + 1), np.uint8)


def local_range(values: Array, radius: int) -> Array:
    """The largest value less the smallest, in the square around each pixel."""
    return cv2.morphologyEx(values, cv2.MORPH_GRADIENT, square(radius))


def eroded(mask: Array, radius: int) -> Array:
    """A mask without its outermost `radius` pixels. The frame's own edge is no boundary."""
    return cv2.erode(mask.view(np.uint8), square(radius)).view(bool)


def resized_mask(mask: Array, size: Size) -> Array:
    """A mask at another size."""
    return cv2.resize(mask.view(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT).view(bool)


def chosen(mask: Array, inside: Array, outside: Array) -> Array:
    """`np.where` for two maps, several times as fast."""
    return cv2.copyTo(inside, mask.view(np.uint8), outside.copy())


def sharp_gradients(values: Array) -> tuple[Array, Array]:
    """The change per pixel along the rows, and down the columns. Sobel's filter would weaken fine texture."""
    along = cv2.filter2D(values, -1, _DERIVATIVE[None, :])
    down = cv2.filter2D(values, -1, _DERIVATIVE[:, None])
    return along, down


def correlation(a: Array, b: Array, sigma: float) -> Array:
    """How alike two maps of local contrast are around each pixel, from -1 to 1. Blank places score 0."""
    return blurred(a * b, sigma) / np.sqrt(blurred(a * a, sigma) * blurred(b * b, sigma) + 1e-3)


def interpolated(values: Array, weights: Array) -> Array:
    """A map whose gaps, where `weights` is 0, are filled smoothly from ever coarser copies of it."""
    return _mean_over_pyramid(values * weights, weights)


def _mean_over_pyramid(sums: Array, weights: Array, coarser_weight: float = 0.01) -> Array:
    if max(sums.shape) <= 2:
        return np.full_like(sums, sums.sum() / (weights.sum() + TINY**2))
    coarser = _mean_over_pyramid(cv2.pyrDown(sums), cv2.pyrDown(weights), coarser_weight / 4)
    coarser = cv2.pyrUp(coarser, dstsize=sums.shape[::-1])
    return (sums + coarser_weight * coarser) / (weights + coarser_weight)


def without_islands(disparity: Array, matched: Array, least_area: int) -> Array:
    """The matches that belong to a large enough patch, in which neighbours differ by at most a pixel."""
    none = np.iinfo(np.int16).min
    sixteenths = (disparity * SUBPIXELS).astype(np.int16)
    sixteenths = chosen(matched, sixteenths, np.full_like(sixteenths, none))
    cv2.filterSpeckles(sixteenths, newVal=none, maxSpeckleSize=least_area, maxDiff=SUBPIXELS)
    return sixteenths != none
