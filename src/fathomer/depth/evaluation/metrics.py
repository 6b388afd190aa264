"""Measures of depth, disparity and uncertainty."""

import cv2
import numpy as np

from fathomer.core.arrays import Array

BAD_THRESHOLDS_PX = (0.5, 1, 2, 3, 4, 5)


def ssim_map(a: Array, b: Array) -> Array:
    """Structural similarity of two RGB images at each pixel, over an 11-pixel Gaussian window."""
    x, y = a.astype(np.float32), b.astype(np.float32)
    mean_x, mean_y, squares, cross = (cv2.GaussianBlur(v, (11, 11), 1.5) for v in (x, y, x * x + y * y, x * y))
    product, powers = mean_x * mean_y, mean_x * mean_x + mean_y * mean_y
    c1, c2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
    channels = (2 * product + c1) * (2 * (cross - product) + c2) / ((powers + c1) * (squares - powers + c2))
    return cv2.transform(channels, np.full((1, 3), 1 / 3))


def depth_errors(predicted: Array, true: Array) -> dict[str, float]:
    """The usual figures, over equally long vectors of millimetres."""
    error, ratio = np.abs(predicted - true), np.maximum(predicted / true, true / predicted)
    figures = {"mae_mm": error.mean(), "rmse_mm": np.sqrt((error**2).mean()), "abs_rel": (error / true).mean()}
    return {
        name: float(value)
        for name, value in (figures | {f"delta_{n}": (ratio < 1.25**n).mean() for n in (1, 2, 3)}).items()
    }


def disparity_errors(predicted: Array, true: Array) -> dict[str, float]:
    """End-point error, and the share of pixels beyond each threshold."""
    error = np.abs(predicted - true)
    return {"epe_px": float(error.mean())} | {
        f"bad_{limit:g}": float((error > limit).mean()) for limit in BAD_THRESHOLDS_PX
    }


class RunningMedian:
    """The median of any number of relative errors from 0 to 1, in constant memory, to 0.00001."""

    _BINS = 100_000

    def __init__(self) -> None:
        self.counts = np.zeros(self._BINS + 1, np.int64)

    def add(self, errors: Array) -> None:
        """NaN counts as an error of 1."""
        self.counts += np.bincount(
            np.rint(np.fmin(errors, 1) * self._BINS).astype(np.int32), minlength=len(self.counts)
        )

    @property
    def value(self) -> float:
        """NaN before any is added."""
        total = self.counts.sum()
        return float(np.searchsorted(self.counts.cumsum(), total / 2) / self._BINS) if total else np.nan


def ause(errors: Array, uncertainty: Array, steps: int = 50) -> float:
    """Area under the sparsification error: how much worse than the true errors the uncertainty ranks the pixels."""
    kept = np.maximum((len(errors) * (1 - np.arange(steps) / steps)).astype(int), 1)
    curves = [
        np.cumsum(errors[np.argsort(key, kind="stable")], dtype=float)[kept - 1] / kept for key in (uncertainty, errors)
    ]
    return float((curves[0] - curves[1]).mean())
