"""Blending placed frames into one picture that is as sharp as the best of them.

A plain mean smears a pile over every place where some frame put it, and fades it by every frame that missed it. So
a first pass picks, for each place, the frame that shows the most there. A second pass averages that frame with those
that agree with it, which removes speckle where the frames line up and changes nothing where they do not.
Each frame is first brought to the frames' common tone, its broad brightness, so that no seam passes for an edge.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from fathomer.core.arrays import Array, size_of
from fathomer.sonar.mapping.blending.grid import Grid, WeightedMean, Window
from fathomer.sonar.mapping.rigid import scaling
from fathomer.sonar.patches import band_pass, blur, mean_inside, resize_fan
from fathomer.sonar.recordings.fan import polar_grid

# Merit varies slowly, so it is judged on a small copy of the frame. These lengths are in that copy's pixels.
_SMALL_SIDE_PX = 256
_CONTRAST_BAND_PX = (0.7, 3.0)  # in which piles and stones lie
_CONTRAST_SPREAD_PX = 7.0
_CLAIM_PX = 12  # around a structure; more than frames are misplaced, so that no other frame shows it again beside
_RIM_PX = 6.0  # over which merit fades towards the fan's rim
_NEAR_SHARE = 0.5  # of the frame's range; beyond it the beams are wide, and merit falls
_FINENESS_POWER = 0.5  # a frame with pixels a quarter the size has twice the merit
_LEAST_MERIT = 1e-3  # so that a blank frame still beats no frame
_LEAD = 1.05  # in merit, by which a frame must beat an earlier one; equals would share a structure along a seam
_TONE_SPREAD_PX = 5.0
_TONE_POWER = 3  # of merit, in the common tone: smooth, and yet led by the frames that show something
_MOST_GAIN = 2.0
_GAIN_CURVE = np.array([grey * (1 - grey / 255) for grey in range(256)], np.float32)  # it spares the brightest echoes

# Frames are chosen and compared in cells of several of the picture's pixels. These lengths are in cells.
_CELL_PX = 2
_SEAM_CELLS = 2.5  # over which one chosen frame fades into the next
_STRUCTURE_BAND_CELLS = (0.75, 4.0)  # above speckle
_AGREEMENT_SPREAD_CELLS = 6.0
_AGREEMENT = (0.4, 0.7)  # the correlation at which a frame starts to count, and at which it counts in full
_LEAST_WEIGHT = 1e-4  # for the rim of a fan, where a pixel can be inside although its cell is not


@dataclass(frozen=True)
class View:
    """One frame, ready to blend."""

    image: Array  # zero outside the fan, and only there
    apex_px: tuple[float, float]
    to_map: Array  # 3 x 3, from its pixels
    clutter: Array | None = None  # at any size, from 0 to 1: how much of each place the sonar's own pattern filled


class Blender:
    """Give every frame to `choose`, then every frame to `average`, and take the `picture`."""

    def __init__(self, grid: Grid) -> None:
        self.grid, self._cells = grid, grid.coarser(_CELL_PX)
        self._best = self._cells.zeros(np.uint8)  # what the best frame shows
        self._best_merit = self._cells.zeros(np.float32)
        self._tone = WeightedMean(self._cells)
        self._blend = WeightedMean(grid)

    def choose(self, view: View) -> None:
        """Take a frame wherever it is clearly the best so far."""
        cells, drawn, merit, tone = self._in_cells(view)
        better = merit > _LEAD * cells.of(self._best_merit)
        np.copyto(cells.of(self._best), drawn, where=better)
        np.copyto(cells.of(self._best_merit), merit, where=better)
        self._tone.add(cells, tone, cv2.pow(merit, _TONE_POWER))

    def average(self, view: View) -> None:
        """Mix a frame in where it was chosen, or agrees with the one that was."""
        cells, drawn, merit, tone = self._in_cells(view)
        share = merit / np.maximum(cells.of(self._best_merit), _LEAST_MERIT)
        chosen = blur((share == 1).astype(np.float32), _SEAM_CELLS)
        weights = np.maximum(chosen, share * _agreement(drawn, cells.of(self._best)))
        gains = np.clip((self._tone.within(cells) + 1) / (tone + 1), 1 / _MOST_GAIN, _MOST_GAIN)
        gains[drawn == 0] = 1

        window = self.grid.window(view.image, view.to_map)
        pixels, from_cells = window.drawn_fan(view.image), window.for_copy(cells.from_frame)
        toned = np.maximum(pixels + from_cells.drawn(gains - 1) * cv2.LUT(pixels, _GAIN_CURVE), 1)
        self._blend.add(window, toned, (from_cells.drawn(weights) + _LEAST_WEIGHT) * np.sign(pixels))

    def picture(self) -> Array:
        """The blend; zero where no frame reaches, and only there."""
        return self._blend.as_image()

    def _in_cells(self, view: View) -> tuple[Window, Array, Array, Array]:
        """The cells that a frame covers, and its brightness, merit and tone in each."""
        cells = self._cells.window(view.image, view.to_map)
        drawn = cells.drawn_fan(view.image)
        shrink = min(_SMALL_SIDE_PX / max(view.image.shape), 1.0)
        width, height = (max(round(shrink * side), 1) for side in size_of(view.image))
        small, from_small = resize_fan(view.image, (width, height)), cells.for_copy(scaling(shrink))

        merit = _merit(small, (shrink * view.apex_px[0], shrink * view.apex_px[1]), view.clutter)
        merit = from_small.drawn(merit) * cells.frame_px_per_px**_FINENESS_POWER + _LEAST_MERIT
        tone = from_small.drawn(mean_inside(small.astype(np.float32), small, _TONE_SPREAD_PX))
        return cells, drawn, merit * np.sign(drawn), tone


def _merit(image: Array, apex_px: tuple[float, float], clutter: Array | None) -> Array:
    """How much a frame's small copy shows around each pixel: its contrast, less at its rim and at long range."""
    structure = band_pass(image, *_CONTRAST_BAND_PX)
    if clutter is not None:
        structure *= 1 - cv2.resize(clutter, size_of(image))
    contrast = np.sqrt(blur(structure * structure, _CONTRAST_SPREAD_PX))
    claimed = cv2.dilate(contrast, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * _CLAIM_PX + 1, 2 * _CLAIM_PX + 1)))

    from_rim = cv2.distanceTransform(np.pad(np.sign(image), 1), cv2.DIST_L1, 3)[1:-1, 1:-1]
    ranges, _ = polar_grid(size_of(image), apex_px)
    near_px = _NEAR_SHARE * ranges.max(where=image > 0, initial=1)
    return claimed * np.minimum(from_rim / _RIM_PX, 1) / np.maximum(ranges / near_px, 1)


def _agreement(drawn: Array, best: Array) -> Array:
    """From 0 to 1: how far a frame shows the same structures, as strongly, as the best frame does."""
    own, other = (band_pass(image, *_STRUCTURE_BAND_CELLS) for image in (drawn, best * np.sign(drawn)))
    shared = blur(2 * own * other, _AGREEMENT_SPREAD_CELLS)
    power = blur(own * own + other * other, _AGREEMENT_SPREAD_CELLS)
    low, high = _AGREEMENT
    return np.clip((shared / (power + 1e-3) - low) / (high - low), 0, 1)
