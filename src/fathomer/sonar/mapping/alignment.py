"""Refining a rigid motion on the images themselves, block by block, with allowance for what stands on the bed."""

from dataclasses import dataclass

import cv2
import numpy as np

from fathomer.core.arrays import Array, size_of
from fathomer.sonar.mapping.rigid import moved, pulled_back, rigid, turn_about
from fathomer.sonar.patches import band_pass, mean_inside

_BLOCK_PX = 24
_BANDS = ((2.5, 12.0, 1), (1.2, 6.0, 2))  # fine and coarse sigma in pixels, and steps
_TAILS = 6.0  # degrees of freedom of a block's error, so that one that moves by itself counts little
_SLACK = 0.003  # a block's own error, as a share of the sonar's step
_REWEIGHTINGS = 4

# The shadow of a thing of height h slides over the bed by h / altitude of the sonar's step, always the same way.
# Left alone, that makes every step too long. So a block among shadows may have slid by any of these shares.
_SLIDES = np.array([0.0, 0.01, 0.025, 0.06])
_RELIEF_ODDS = np.array([0.0, 0.25, 0.15, 0.1])
_SHADOW_LEVEL = 0.7  # of the surroundings' brightness
_FULL_SHADOW = 0.02  # the share of shadow at which those odds hold in full


def _block_sums(values: Array) -> Array:
    """Rows x columns of whole blocks."""
    rows, columns = (max(1, side // _BLOCK_PX) for side in values.shape)
    whole = values[: rows * _BLOCK_PX, : columns * _BLOCK_PX]
    return cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA) * _BLOCK_PX**2


def _gradients(band: Array) -> list[Array]:
    return [cv2.Sobel(band, cv2.CV_32F, n, 1 - n, scale=1 / 8) for n in (1, 0)]


def _outer_sums(a: list[Array], b: list[Array]) -> Array:
    """Blocks x 2 x 2: the symmetric part of the sum of a times b."""
    across = (a[0] * b[1] + a[1] * b[0]) / 2 if a is not b else a[0] * a[1]
    xx, xy, yy = (_block_sums(values).ravel() for values in (a[0] * b[0], across, a[1] * b[1]))
    return np.stack([xx, xy, xy, yy], 1).reshape(-1, 2, 2).astype(float)


@dataclass(frozen=True)
class Texture:
    """What alignment needs of one working image."""

    bands: list[Array]
    inside: Array  # 1 in the fan, clear of its rim
    sonar_px: Array | None  # if the image is projected onto the bed
    slide_odds: Array  # slides x blocks

    @classmethod
    def of(cls, image: Array, inside: Array, sonar_px: Array | None) -> "Texture":
        """From a fan's pixels."""
        shadow = np.zeros_like(inside)
        if sonar_px is not None:
            surroundings = np.exp(mean_inside(np.log1p(image, dtype=np.float32), image, 16))
            shadow = inside * (mean_inside(image.astype(np.float32), image, 1.5) < _SHADOW_LEVEL * surroundings)
        share = cv2.blur(_block_sums(shadow), (3, 3)).ravel() / _BLOCK_PX**2
        odds = _RELIEF_ODDS[:, None] * np.minimum(share / _FULL_SHADOW, 1)
        odds[0] = 1 - odds.sum(0)
        return cls([band_pass(image, fine, coarse) for fine, coarse, _ in _BANDS], inside, sonar_px, odds)


def align(a: Texture, b: Texture, motion: Array) -> Array:
    """Refine a motion from A to B that is right to a pixel or two."""
    centre = np.array(size_of(a.inside)) / 2
    offsets = (np.indices(_block_sums(a.inside).shape)[::-1].reshape(2, -1).T + 0.5) * _BLOCK_PX - 0.5 - centre
    # How each block moves with a turn about the centre and with a shift.
    moves = np.dstack([offsets[:, ::-1] * (-1, 1), np.broadcast_to(np.eye(2), (len(offsets), 2, 2))])
    both = a.inside * (pulled_back(b.inside, motion, a.inside) > 0.99)
    pixels = _block_sums(both).ravel()
    for first, second, (sigma_px, _, steps) in zip(a.bands, b.bands, _BANDS, strict=True):
        own = [values * both for values in _gradients(first)]
        for _ in range(steps):
            seen = pulled_back(second, motion, first)
            other = [values * both for values in _gradients(seen)]
            mean, difference = [(p + q) / 2 for p, q in zip(own, other, strict=True)], (first - seen) * both
            # The two frames' speckle is independent, so the product of their gradients holds only the scene's.
            strengths, axes = np.linalg.eigh(_outer_sums(own, other))
            stiffness = axes * strengths.clip(min=0)[:, None] @ axes.mT
            pull = np.stack([_block_sums(values * difference).ravel() for values in mean], 1)
            speckle = _block_sums(difference * difference).ravel() / (pixels + 1) * 7.5 * sigma_px**2
            step = np.zeros(2)
            if a.sonar_px is not None and b.sonar_px is not None:
                step = a.sonar_px - moved(np.linalg.inv(motion), b.sonar_px)
            spread = (speckle + 0.01)[:, None, None] * _outer_sums(mean, mean) + np.eye(2)
            spread += _SLACK**2 * (step @ step) * stiffness @ stiffness
            whiten = np.linalg.inv(np.linalg.cholesky(spread)) * (pixels > 0.3 * _BLOCK_PX**2)[:, None, None]
            targets = whiten @ (pull - _SLIDES[:, None, None] * (stiffness @ step))[..., None]
            change = _robust_fit(whiten @ stiffness @ moves, targets[..., 0], a.slide_odds)
            motion = motion @ rigid(0, *change[1:]) @ turn_about(change[0], centre)
    return motion


def _robust_fit(design: Array, targets: Array, odds: Array) -> Array:
    """Least squares for blocks x 2 x 3, in which each block follows one of several targets: an EM fit."""
    change = np.zeros(3)
    for _ in range(_REWEIGHTINGS):
        misfit = 1 + np.square(targets - design @ change).sum(2) / _TAILS
        likelihood = odds * misfit ** (-_TAILS / 2 - 1) + 1e-300
        weights = likelihood / likelihood.sum(0) / misfit
        rows = design.reshape(-1, 3)
        normal = rows.T * weights.sum(0).repeat(2) @ rows
        change = np.linalg.solve(normal + 1e-6 * np.eye(3), rows.T @ (weights[..., None] * targets).sum(0).ravel())
    return change
