"""Measures of depth, disparity and uncertainty."""

import cv2
import numpy as np

from fathomer.core.arrays import Array

BAD_THRESHOLDS_PX = (0.5, 1, 2, 3, 4, 5)
DELTA_BASE = 1.25  # delta_n is the share of pixels within a factor of this to the power n
DELTA_POWERS = (1, 2, 3)

_DEVIATIONS_IN_95_PERCENT = 1.96
# The window and the two stabilising constants of Wang et al. (2004).
_SSIM_WINDOW, _SSIM_SIGMA = (11, 11), 1.5
_SSIM_C1, _SSIM_C2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2


def ssim_map(a: Array, b: Array) -> Array:
    """Structural similarity of two RGB images at each pixel, as the mean over the channels."""

    def local_mean(values: Array) -> Array:
        return cv2.GaussianBlur(values, _SSIM_WINDOW, _SSIM_SIGMA)

    x, y = a.astype(np.float32), b.astype(np.float32)
    mean_x, mean_y = local_mean(x), local_mean(y)
    product_of_means, squared_means = mean_x * mean_y, mean_x * mean_x + mean_y * mean_y
    covariance = local_mean(x * y) - product_of_means
    variances = local_mean(x * x + y * y) - squared_means
    luminance = (2 * product_of_means + _SSIM_C1) / (squared_means + _SSIM_C1)
    structure = (2 * covariance + _SSIM_C2) / (variances + _SSIM_C2)
    return cv2.transform(luminance * structure, np.full((1, 3), 1 / 3))  # several times as fast as NumPy's mean


def depth_errors(predicted: Array, true: Array) -> dict[str, float]:
    """The usual figures, over equally long vectors of millimetres."""
    error = np.abs(predicted - true)
    ratio = np.maximum(predicted / true, true / predicted)
    figures = {
        "mae_mm": float(error.mean()),
        "rmse_mm": float(np.sqrt(np.mean(error**2))),
        "abs_rel": float(np.mean(error / true)),
    }
    return figures | {f"delta_{power}": float(np.mean(ratio < DELTA_BASE**power)) for power in DELTA_POWERS}


def disparity_errors(predicted: Array, true: Array) -> dict[str, float]:
    """End-point error, and the share of pixels beyond each threshold."""
    error = np.abs(predicted - true)
    shares = {f"bad_{limit:g}": float(np.mean(error > limit)) for limit in BAD_THRESHOLDS_PX}
    return {"epe_px": float(error.mean()), **shares}


def share_in_interval(errors: Array, deviations: Array) -> float:
    """How many of the errors lie within the 95% interval that their standard deviations give."""
    return float(np.mean(np.abs(errors) <= _DEVIATIONS_IN_95_PERCENT * deviations))


class RunningMedian:
    """The median of any number of relative errors from 0 to 1, in constant memory, to 0.00001."""

    _BINS = 100_000

    def __init__(self) -> None:
        self.counts = np.zeros(self._BINS + 1, np.int64)

    def add(self, errors: Array) -> None:
        """NaN counts as an error of 1."""
        bins = np.rint(np.fmin(errors, 1) * self._BINS).astype(np.int32)
        self.counts += np.bincount(bins, minlength=len(self.counts))

    @property
    def value(self) -> float:
        """NaN before any is added."""
        total = self.counts.sum()
        if total == 0:
            return np.nan
        return float(np.searchsorted(self.counts.cumsum(), total / 2) / self._BINS)


def ause(errors: Array, uncertainty: Array, steps: int = 50) -> float:
    """Area under the sparsification error: how much worse than the true errors the uncertainty ranks the pixels."""
    kept_shares = 1 - np.arange(steps) / steps
    kept_counts = np.maximum((len(errors) * kept_shares).astype(int), 1)

    def mean_errors_of_the_best(ranking: Array) -> Array:
        totals = np.cumsum(errors[np.argsort(ranking, kind="stable")], dtype=float)
        return totals[kept_counts - 1] / kept_counts

    return float(np.mean(mean_errors_of_the_best(uncertainty) - mean_errors_of_the_best(errors)))
