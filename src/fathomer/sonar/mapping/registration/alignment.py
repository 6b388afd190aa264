"""Refining a motion on the images themselves, block by block, with allowance for what stands on the bed."""

from dataclasses import dataclass

import cv2
import numpy as np

from fathomer.core.arrays import Array
from fathomer.io.images import gradients
from fathomer.sonar.mapping.motion import Motion
from fathomer.sonar.mapping.registration.raster import (
    Raster,
    block_centres,
    block_moves,
    block_sums,
    outer_sums,
    small_change,
)
from fathomer.sonar.mapping.rigid import moved, pulled_back

_STRIDE = 2  # the band is smooth, so every second pixel of every second row holds nearly all that it has to say
_BLOCK_PX = 24
_BLOCK_SAMPLES = _BLOCK_PX // _STRIDE
_LEAST_BLOCK_SHARE = 0.3  # a block of which both frames show less is left out
_FINE_PX, _COARSE_PX = 1.1, 6.0  # the band that is aligned
_GRAIN_AREA_PX = 7.5 * _FINE_PX**2  # over which that band's speckle is correlated
_STEPS, _STEPS_AMONG_RELIEF = 2, 4  # the fit settles slowly on what kind each block is
_TAILS = 10.0  # degrees of freedom of a block's error, so that one that moves by itself counts little
_SLACK = 0.003  # a block's own error, as a share of the sonar's step
_REWEIGHTINGS = 4
_FIXED_ODDS = 0.05  # that a block shows a mark on the sensor, such as text, which would shorten a short step
_GREY_LEVEL = 160.0  # given to the mean of the scene

# What stands on the bed does not keep its place. The shadow of a thing of height h slides by h / altitude of the
# sonar's step, and its top lies over towards the sonar by h * altitude / range. Left alone, both make every step too
# long. So a block among shadows may be any of these kinds: flat bed, two of tops, a mixture, and two of shadows.
_SLIDES = np.array([0.0, 0.0, 0.0, 0.025, 0.06, 0.12])  # h / altitude
_LAYOVERS = np.array([0.0, 0.002, 0.005, 0.002, 0.0, 0.0])  # h * altitude, over the square of the farthest range
_RELIEF_ODDS = np.array([0.0, 0.24, 0.18, 0.1, 0.08, 0.04])
_NEAREST_SHARE = 0.1  # of the farthest range; nothing nearer lies over by more than it does there
_SHADOW_LEVEL = 0.83  # of the surroundings, in a scene whose contrast is about half that of the frame
_SURROUNDINGS_PX = 16.0
_FULL_SHADOW = 0.02  # the share of shadow at which those odds hold in full


@dataclass(frozen=True)
class Texture(Raster):
    """What alignment needs of one frame."""

    band: Array
    slopes: tuple[Array, Array]  # the band's gradients
    relief_odds: Array  # kinds of relief x blocks

    @classmethod
    def of(cls, scene: Array, raster: Raster, is_on_bed: bool) -> "Texture":
        """From the logarithm of a frame. Relief moves in a known way only if it was projected onto the bed."""
        inside, local_mean = raster.inside, raster.local_mean
        brightness = np.exp(scene) * inside
        smooth = local_mean(brightness, _FINE_PX)
        band = _GREY_LEVEL * (smooth - local_mean(brightness, _COARSE_PX))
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
    both = _samples(a.inside) * (_samples_of_other(b.inside, a, matrix) > 0.99)
    is_usable = _sums(both) > _LEAST_BLOCK_SHARE * _BLOCK_SAMPLES**2
    step_px = a.sonar_px - moved(np.linalg.inv(matrix), b.sonar_px)

    # A block that is displaced pulls on the motion by its stiffness times the displacement, plus noise. The two
    # frames' speckle is independent, so the product of their gradients holds only the scene's stiffness.
    comparison = _Comparison(a, b, matrix, both)
    stiffness = _without_negative_part(outer_sums(comparison.own, comparison.other, _BLOCK_SAMPLES)[is_usable])
    own_error = _SLACK**2 * (step_px @ step_px) * stiffness @ stiffness
    whiten = np.linalg.inv(np.linalg.cholesky(comparison.pull_covariance()[is_usable] + own_error))
    moves = block_moves(a.band.shape, _BLOCK_PX)[is_usable, :, : 4 if free_scale else 3]
    design = whiten @ stiffness @ moves
    relief = np.einsum("bij,kbj->kbi", whiten @ stiffness, _displacements(a, step_px)[:, is_usable])

    for step in range(_STEPS_AMONG_RELIEF if a.relief_odds[1:].any() else _STEPS):
        if step:
            comparison = _Comparison(a, b, matrix, both)
        pulls = np.einsum("bij,bj->bi", whiten, comparison.pulls()[is_usable])
        if_fixed = pulls - np.einsum("bij,bj->bi", whiten @ stiffness, _displacements_if_fixed(a, b, matrix)[is_usable])
        chance_fixed = _FIXED_ODDS * _likelihood(_misfit(if_fixed))
        change, covariance = _robust_fit(design, pulls - relief, a.relief_odds[:, is_usable], chance_fixed)
        matrix = matrix @ small_change(*change)
    motion = a.pose_of(b, matrix)
    return motion, _in_axes(covariance, a, motion)


class _Comparison:
    """Both frames' gradients and their difference, at those of A's samples that `both` show."""

    def __init__(self, a: Texture, b: Texture, matrix: Array, both: Array) -> None:
        self.both = both
        self.own = _samples(a.slopes[0]) * both, _samples(a.slopes[1]) * both
        right, down = (_samples_of_other(slope, a, matrix) * both for slope in b.slopes)
        (xx, xy), (yx, yy) = matrix[:2, :2].tolist()
        self.other = xx * right + yx * down, xy * right + yy * down  # along A's axes
        self.mean = (self.own[0] + self.other[0]) / 2, (self.own[1] + self.other[1]) / 2
        self.difference = (_samples(a.band) - _samples_of_other(b.band, a, matrix)) * both

    def pulls(self) -> Array:
        """Blocks x 2."""
        return np.stack([_sums(slope * self.difference) for slope in self.mean], axis=1)

    def pull_covariance(self) -> Array:
        """Blocks x 2 x 2: what speckle adds to the pulls. The constants keep it regular for frames without any."""
        variance = _sums(self.difference * self.difference) / (_sums(self.both) + 1)
        noise = variance * _GRAIN_AREA_PX / _STRIDE**2 + 0.01
        return noise[:, None, None] * outer_sums(self.mean, self.mean, _BLOCK_SAMPLES) + np.eye(2)


def _displacements(a: Texture, step_px: Array) -> Array:
    """Kinds x blocks x 2: how far relief of each kind seems to move, for a step from B's sonar to A's."""

    def lean(from_sonar: Array) -> Array:
        squared_range = np.square(from_sonar).sum(axis=1, keepdims=True)
        return a.farthest_px**2 * from_sonar / (squared_range + (_NEAREST_SHARE * a.farthest_px) ** 2)

    from_a = block_centres(a.band.shape, _BLOCK_PX) - a.sonar_px
    layover = lean(from_a) - lean(from_a + step_px)
    return _SLIDES[:, None, None] * step_px + _LAYOVERS[:, None, None] * layover


def _displacements_if_fixed(a: Texture, b: Texture, matrix: Array) -> Array:
    """Blocks x 2: how far each block seems to move if what it shows is fixed to the sensor."""
    no_motion = a.pixels_to(b, Motion(scale=a.pose_of(b, matrix).scale))
    centres = block_centres(a.band.shape, _BLOCK_PX)
    return moved(np.linalg.inv(matrix) @ no_motion, centres) - centres


def _samples(image: Array) -> Array:
    return image[_STRIDE - 1 :: _STRIDE, _STRIDE - 1 :: _STRIDE]


def _samples_of_other(image: Array, a: Texture, matrix: Array) -> Array:
    """B's image at the places of A's samples."""
    from_samples = np.array([[_STRIDE, 0, _STRIDE - 1], [0, _STRIDE, _STRIDE - 1], [0, 0, 1]])
    return pulled_back(image, matrix @ from_samples, like=_samples(a.band))


def _sums(samples: Array) -> Array:
    return block_sums(samples, _BLOCK_SAMPLES).ravel()


def _without_negative_part(matrices: Array) -> Array:
    strengths, axes = np.linalg.eigh(matrices)
    return axes * strengths.clip(min=0)[:, None] @ axes.mT


def _misfit(residuals: Array) -> Array:
    return 1 + np.square(residuals).sum(axis=-1) / _TAILS


def _likelihood(misfit: Array) -> Array:
    """Of Student's t distribution in two dimensions."""
    return misfit ** (-_TAILS / 2 - 1)


def _robust_fit(design: Array, targets: Array, odds: Array, chance_fixed: Array) -> tuple[Array, Array]:
    """Least squares in which each block follows one of several targets or none (an EM fit), and its covariance.

    The design is blocks x 2 x unknowns, the targets are kinds x blocks x 2, and their odds are kinds x blocks.
    `chance_fixed` is each block's odds times its likelihood of being fixed to the sensor.
    """
    unknowns = design.shape[2]
    rows, change = design.reshape(-1, unknowns), np.zeros(unknowns)
    for _ in range(_REWEIGHTINGS):
        misfit = _misfit(targets - design @ change)
        chances = odds * _likelihood(misfit)
        weights = chances / (chances.sum(axis=0) + chance_fixed + 1e-300) / misfit
        covariance = np.linalg.inv(rows.T * weights.sum(axis=0).repeat(2) @ rows + 1e-6 * np.eye(unknowns))
        change = covariance @ rows.T @ (weights[..., None] * targets).sum(axis=0).ravel()
    return change, covariance


def _in_axes(covariance: Array, a: Raster, motion: Motion) -> Array:
    """From the covariance of a `small_change` to that of the motion's forward, starboard and turn."""
    x, y = moved(a.from_axes, np.array([motion.forward, motion.starboard]))
    forward, starboard = -a.unit_per_px * np.array([0, 1, x, y]), a.unit_per_px * np.array([1, 0, -y, x])
    jacobian = np.array([forward, starboard, [0, 0, np.degrees(1), 0]])[:, : len(covariance)]
    return jacobian @ covariance @ jacobian.T
