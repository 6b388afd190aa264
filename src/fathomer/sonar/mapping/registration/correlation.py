"""Searching every shift and turn of one frame's detail over another's, by Fourier correlation."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from fathomer.core.arrays import Array, Size, size_of
from fathomer.sonar.mapping.motion import Motion, Prior
from fathomer.sonar.mapping.registration.detail import Detail, chance_deviation
from fathomer.sonar.mapping.rigid import moved, rigid, scaling

_TURN_STEP_PX = 3.6  # how far one step of the turn moves the fan's corners about its middle
_POWER_STRIDE = 4  # the power is smooth, so it is correlated at a lower resolution
_LEAST_CROSSING = 0.2  # of B's width and height, which must lie on A's
_PEAKS_PER_TURN = 3
_PEAK_PX = 4


class Candidate(NamedTuple):
    """A motion, and the evidence for it."""

    evidence: float
    motion: Motion


def search(a: Detail, b: Detail, prior: Prior) -> Iterator[Candidate]:
    """The best shifts at each turn that the prior allows, at the prior's scale."""
    if not (a.values.any() and b.values.any()):
        return
    correlator = _Correlator(a, b)
    _, radius = cv2.minEnclosingCircle(correlator.b_hull.astype(np.float32))
    radius_px = radius * prior.motion.scale / a.unit_per_px
    steps = int(np.ceil(np.radians(prior.turn_deg) * radius_px / _TURN_STEP_PX))
    for turn_deg in np.linspace(-prior.turn_deg, prior.turn_deg, 2 * steps + 1):
        motion = prior.motion._replace(turn_deg=prior.motion.turn_deg + turn_deg)
        yield from correlator.peaks(motion, reach_px=prior.reach / a.unit_per_px)


class _Correlator:
    """Lays B on A at one turn, and scores all shifts at once. Pairs of numbers are x and y, in A's pixels."""

    def __init__(self, a: Detail, b: Detail) -> None:
        self.a, self.b = a, b
        self.a_size = np.array(size_of(a.values))
        self.b_to_axes = np.linalg.inv(b.from_axes)
        self.b_hull = moved(self.b_to_axes, cv2.convexHull(cv2.findNonZero(b.inside)).reshape(-1, 2))
        self._spectra: dict[Size, tuple[Array, Array]] = {}

    def peaks(self, motion: Motion, reach_px: float) -> Iterator[Candidate]:
        """The best shifts of this motion, by up to `reach_px` along each axis."""
        # Only the box around that part of B which can fall on A is drawn.
        hull = moved(self.a.from_axes @ motion.matrix, self.b_hull)
        corner = np.floor(np.maximum(hull.min(axis=0), -reach_px))
        box = (np.ceil(np.minimum(hull.max(axis=0), self.a_size + reach_px)) - corner + 1).astype(int)
        # The box's corner is tried at every place from the first to the last.
        first = np.ceil(np.maximum(corner - reach_px, (_LEAST_CROSSING - 1) * box)).astype(int)
        last = np.floor(np.minimum(corner + reach_px, self.a_size - _LEAST_CROSSING * box)).astype(int)
        if (box < 1).any() or (last < first).any():
            return
        to_box = rigid(0, *-corner) @ self.a.from_axes @ motion.matrix @ self.b_to_axes
        scores = self._scores(to_box, box, first, last)
        for _ in range(_PEAKS_PER_TURN):
            _, score, _, (x, y) = cv2.minMaxLoc(scores)
            if score <= 0:
                return
            scores[max(y - _PEAK_PX, 0) : y + _PEAK_PX + 1, max(x - _PEAK_PX, 0) : x + _PEAK_PX + 1] = 0
            right, down = (first + np.array([x, y]) - corner) * self.a.unit_per_px
            yield Candidate(score, motion._replace(forward=motion.forward - down, starboard=motion.starboard + right))

    def _scores(self, to_box: Array, box: Array, first: Array, last: Array) -> Array:
        """The evidence for each place of the box."""
        span = last - first + 1
        # Large enough that nothing wraps round onto the places that are tried.
        width, height = (_fast_length(length) for length in np.max([self.a_size - first, last + box, span], axis=0))
        values_spectrum, power_spectrum = self._spectra_of_a((width, height))
        sums = _correlation(values_spectrum, cv2.warpAffine(self.b.values, to_box[:2], tuple(box)))
        shared_power = _POWER_STRIDE**2 * _correlation(power_spectrum, _small(self.b.power, to_box, box))
        weights = (1 / chance_deviation(self.a, self.b, shared_power.clip(min=0))).astype(np.float32)
        sums *= cv2.resize(weights, (width, height), interpolation=cv2.INTER_NEAREST)
        return np.roll(sums, -first, axis=(1, 0))[: span[1], : span[0]]

    def _spectra_of_a(self, size: Size) -> tuple[Array, Array]:
        if size not in self._spectra:
            small_size = (size[0] // _POWER_STRIDE, size[1] // _POWER_STRIDE)
            small_power = _small(self.a.power, np.eye(3), self.a_size)
            self._spectra[size] = _spectrum(self.a.values, size), _spectrum(small_power, small_size)
        return self._spectra[size]


def _fast_length(least: int) -> int:
    return _POWER_STRIDE * cv2.getOptimalDFTSize(int(np.ceil(least / _POWER_STRIDE)))


def _small(power: Array, matrix: Array, size: Array) -> Array:
    return cv2.warpAffine(power, (scaling(1 / _POWER_STRIDE) @ matrix)[:2], tuple(size // _POWER_STRIDE + 1))


def _spectrum(image: Array, size: Size) -> Array:
    padded = np.zeros(size[::-1], np.float32)
    padded[: image.shape[0], : image.shape[1]] = image[: size[1], : size[0]]
    return cv2.dft(padded)


def _correlation(spectrum: Array, image: Array) -> Array:
    product = cv2.mulSpectrums(spectrum, _spectrum(image, size_of(spectrum)), 0, conjB=True)
    return cv2.idft(product, flags=cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT)
