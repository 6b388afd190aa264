"""Lucas-Kanade alignment of the two eyes, and the row error that it reveals.

A scope's calibration drifts as it warms and is handled, so that a point lies a pixel or more higher in one eye than
in the other. Along a slanted edge, such a row error would be read as disparity.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import cv2
import numpy as np
from numpy.polynomial.polynomial import polyvander2d

from fathomer.core.arrays import Array, size_of
from fathomer.depth.two_eyes.maps import blurred, correlation, sharp_gradients
from fathomer.depth.two_eyes.views import View, seen_from_left
from fathomer.io.images import resize

_RESIDUAL_SIGMA = 2.0  # pixels over which the noise is estimated
_LEAST_VARIANCE = 0.05  # of the difference in contrast, however well the eyes agree
_CORRELATION_SIGMA = 3.0  # pixels
_CELL = 8  # pixels; within a cell, the disparity is free to take up what it can of a residual
_ROW_ERROR_DEGREE = 2  # a turn of one camera, or a change of its focal length, moves the rows by a quadratic
_RIDGE = 0.03  # holds the row error at zero where there is no texture to show it


@dataclass(frozen=True)
class Alignment:
    """How the two eyes' contrast differs under a disparity map, and how a small move would change that."""

    residual: Array  # the right eye less the left
    along: Array  # the gradient along the rows
    down: Array  # the gradient down the columns
    correlation: Array
    weights: Array  # the inverse of the residual's variance; near 0 where the eyes share only noise

    @classmethod
    def of(cls, left: View, right: View, disparity: Array, row_error: Array, trust: Array) -> Self:
        """Compare the eyes. `trust`, from 0 to 1, scales each pixel's weight."""
        moved = seen_from_left(right.contrast, disparity, row_error)
        residual = moved - left.contrast
        along, down = sharp_gradients((left.contrast + moved) / 2)
        alike = correlation(left.contrast, moved, _CORRELATION_SIGMA).clip(0, 1)
        variance = blurred(residual * residual, _RESIDUAL_SIGMA) + _LEAST_VARIANCE
        return cls(residual, along, down, alike, trust * alike * alike / variance)

    def row_error_step(self) -> Array:
        """The smooth change in the row error that best explains the residual, in pixels."""
        width, height = size_of(self.residual)
        cells = max(width // _CELL, 1), max(height // _CELL, 1)

        def cell_means(a: Array, b: Array) -> Array:
            return resize(self.weights * a * b, cells).ravel()

        # Each cell's 2 x 2 normal equations, with its own change of disparity eliminated.
        coupling = cell_means(self.along, self.down)
        share = coupling / (cell_means(self.along, self.along) + 1e-3)
        information = cell_means(self.down, self.down) - share * coupling
        pull = share * cell_means(self.along, self.residual) - cell_means(self.down, self.residual)

        terms = _polynomial_terms(*cells)
        normal = terms.T @ (terms * information[:, None]) + _RIDGE * np.eye(terms.shape[1])
        step = terms @ np.linalg.solve(normal, terms.T @ pull)
        return cv2.resize(step.reshape(cells[::-1]).astype(np.float32), (width, height))


@lru_cache(maxsize=8)
def _polynomial_terms(width: int, height: int) -> Array:
    """One row for each cell, with the products of its coordinates' powers. The coordinates run from -1 to 1."""
    x, y = np.meshgrid(np.linspace(-1, 1, width), np.linspace(-1, 1, height))
    powers = np.arange(_ROW_ERROR_DEGREE + 1)
    wanted = np.add.outer(powers, powers).ravel() <= _ROW_ERROR_DEGREE
    return polyvander2d(x.ravel(), y.ravel(), [_ROW_ERROR_DEGREE] * 2)[:, wanted]
