"""Refining a motion on the images themselves, block by block, with allowance for what stands on the bed."""

from dataclasses import dataclass

import cv2
import numpy as np

from fathomer.core.arrays import Array, size_of
from fathomer.sonar.mapping.motion import Motion
from fathomer.sonar.mapping.raster import Raster, block_moves, block_sums, gradients, outer_sums, small_change
from fathomer.sonar.mapping.rigid import moved
from fathomer.sonar.patches import blur

_STRIDE = 2  # the band is smooth, so every second pixel of every second row holds nearly all that it has to say
_BLOCK_PX = 24
_BLOCK_SAMPLES = _BLOCK_PX // _STRIDE
_LEAST_BLOCK_SHARE = 0.3  # a block of which both frames show less is left out
_FINE_PX, _COARSE_PX = 1.2, 6.0  # the band that is aligned
_GRAIN_AREA_PX = 7.5 * _FINE_PX**2  # over which that band's speckle is correlated
_STEPS = 2
_TAILS = 6.0  # degrees of freedom of a block's error, so that one that moves by itself counts little
_SLACK = 0.003  # a block's own error, as a share of the sonar's step
_REWEIGHTINGS = 4
_GREY_LEVEL = 160.0  # given to the mean of the scene

# The shadow of a thing of height h slides over the bed by h / altitude of the sonar's step, always the same way.
# Left alone, that makes every step too long. So a block among shadows may have slid by any of these shares.
_SLIDES = np.array([0.0, 0.01, 0.025, 0.06])
_RELIEF_ODDS = np.array([0.0, 0.25, 0.12, 0.06])
_SHADOW_LEVEL = 0.83  # of the surroundings, in a scene whose contrast is about half that of the frame
_SURROUNDINGS_PX = 16.0
_FULL_SHADOW = 0.02  # the share of shadow at which those odds hold in full


@dataclass(frozen=True)
class Texture(Raster):
    """What alignment needs of one frame."""

    band: Array
    slopes: tuple[Array, Array]  # the band's gradients
    slide_odds: Array  # slides x blocks

    @classmethod
    def of(cls, scene: Array, raster: Raster, is_on_bed: bool) -> "Texture":
        """From the logarithm of a frame. Shadows slide in a known way only if it was projected onto the bed."""
        inside = raster.inside

        def local_mean(values: Array, sigma_px: float) -> Array:
            return blur(values, sigma_px) / (blur(inside, sigma_px) + 1e-6)

        brightness = np.exp(scene) * inside
        smooth = local_mean(brightness, _FINE_PX)
        band = _GREY_LEVEL * (smooth - local_mean(brightness, _COARSE_PX)) * inside
        shadow = np.zeros_like(inside)
        if is_on_bed:
            shadow = inside * (smooth < _SHADOW_LEVEL * np.exp(local_mean(scene, _SURROUNDINGS_PX)))
        shadow_share = cv2.blur(block_sums(shadow, _BLOCK_PX), (3, 3)).ravel() / _BLOCK_PX**2
        odds = _RELIEF_ODDS[:, None] * np.minimum(shadow_share / _FULL_SHADOW, 1)
        odds[0] = 1 - odds.sum(axis=0)
        return cls(inside, raster.from_axes, band, gradients(band), odds)


def align(a: Texture, b: Texture, motion: Motion, free_scale: bool) -> tuple[Motion, Array]:
    """Refine a motion that is right to a pixel or so.

    The result comes with the 3 x 3 covariance of its forward, starboard and turn that the speckle accounts for.
    """
    matrix = a.pixels_to(b, motion)
    moves = block_moves(a.band.shape, _BLOCK_PX)[:, :, : 4 if free_scale else 3]
    both = _samples(a.inside) * (_samples_of_other(b.inside, a, matrix) > 0.99)
    samples = _sums(both)
    is_usable = samples > _LEAST_BLOCK_SHARE * _BLOCK_SAMPLES**2
    own = _samples(a.slopes[0]) * both, _samples(a.slopes[1]) * both
    for _ in range(_STEPS):
        right, down = (_samples_of_other(slope, a, matrix) * both for slope in b.slopes)
        (xx, xy), (yx, yy) = matrix[:2, :2].tolist()
        other = xx * right + yx * down, xy * right + yy * down  # along A's axes
        mean = (own[0] + other[0]) / 2, (own[1] + other[1]) / 2
        difference = (_samples(a.band) - _samples_of_other(b.band, a, matrix)) * both
        # The two frames' speckle is independent, so the product of their gradients holds only the scene's.
        stiffness = _without_negative_part(outer_sums(own, other, _BLOCK_SAMPLES))
        pull = np.stack([_sums(slope * difference) for slope in mean], axis=1)

        step_px = a.sonar_px - moved(np.linalg.inv(matrix), b.sonar_px)
        speckle = _sums(difference * difference) / (samples + 1) * _GRAIN_AREA_PX / _STRIDE**2
        pull_covariance = (speckle + 0.01)[:, None, None] * outer_sums(mean, mean, _BLOCK_SAMPLES) + np.eye(2)
        pull_covariance += _SLACK**2 * (step_px @ step_px) * stiffness @ stiffness
        whiten = np.linalg.inv(np.linalg.cholesky(pull_covariance[is_usable]))

        pull_of_each_slide = pull - _SLIDES[:, None, None] * (stiffness @ step_px)
        targets = (whiten @ pull_of_each_slide[:, is_usable, :, None])[..., 0]
        design = whiten @ (stiffness @ moves)[is_usable]
        change, covariance = _robust_fit(design, targets, a.slide_odds[:, is_usable])
        matrix = matrix @ small_change(*change)
    motion = a.pose_of(b, matrix)
    return motion, _in_axes(covariance, a, motion)


def _samples(image: Array) -> Array:
    return image[_STRIDE - 1 :: _STRIDE, _STRIDE - 1 :: _STRIDE]


def _samples_of_other(image: Array, a: Texture, matrix: Array) -> Array:
    """B's image at the places of A's samples."""
    from_samples = np.array([[_STRIDE, 0, _STRIDE - 1], [0, _STRIDE, _STRIDE - 1], [0, 0, 1]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, (matrix @ from_samples)[:2], size_of(_samples(a.band)), flags=flags)


def _sums(samples: Array) -> Array:
    return block_sums(samples, _BLOCK_SAMPLES).ravel()


def _without_negative_part(matrices: Array) -> Array:
    strengths, axes = np.linalg.eigh(matrices)
    return axes * strengths.clip(min=0)[:, None] @ axes.mT


def _robust_fit(design: Array, targets: Array, odds: Array) -> tuple[Array, Array]:
    """Least squares in which each block follows one of several targets (an EM fit), and the result's covariance.

    The design is blocks x 2 x unknowns, the targets are slides x blocks x 2, and their odds are slides x blocks.
    """
    unknowns = design.shape[2]
    rows, change = design.reshape(-1, unknowns), np.zeros(unknowns)
    for _ in range(_REWEIGHTINGS):
        misfit = 1 + np.square(targets - design @ change).sum(axis=2) / _TAILS
        likelihood = odds * misfit ** (-_TAILS / 2 - 1) + 1e-300
        weights = likelihood / likelihood.sum(axis=0) / misfit
        covariance = np.linalg.inv(rows.T * weights.sum(axis=0).repeat(2) @ rows + 1e-6 * np.eye(unknowns))
        change = covariance @ rows.T @ (weights[..., None] * targets).sum(axis=0).ravel()
    return change, covariance


def _in_axes(covariance: Array, a: Raster, motion: Motion) -> Array:
    """From the covariance of a `small_change` to that of the motion's forward, starboard and turn."""
    x, y = moved(a.from_axes, np.array([motion.forward, motion.starboard]))
    forward, starboard = -a.unit_per_px * np.array([0, 1, x, y]), a.unit_per_px * np.array([1, 0, -y, x])
    jacobian = np.array([forward, starboard, [0, 0, np.degrees(1), 0]])[:, : len(covariance)]
    return jacobian @ covariance @ jacobian.T
