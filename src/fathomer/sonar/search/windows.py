"""Searching one frame: a sliding window over features that are computed once, then exact scores at its peaks."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fathomer.core.arrays import Array
from fathomer.io.frames import spread
from fathomer.sonar.data.pairs import Scene
from fathomer.sonar.details import MAP_CELLS, MAP_GRAPH, MAP_STRIDE, Logistic, centre_weights
from fathomer.sonar.matching.matcher import Matcher
from fathomer.sonar.matching.members import DescriptorMember
from fathomer.sonar.matching.scores import PASSES
from fathomer.sonar.patches import PATCH, cut

_PEAKS = 5  # a frame, and as many again for every `_PEAK_AREA_PX` of fan beyond the first
_PEAK_AREA_PX = 120_000
_APART_PX = 40
_NUDGES = np.array([(0, 0), *product((-3, 3), repeat=2)])
_PLAIN_STRIDE = 16  # for models that have no map, and score each window
_CALIBRATION_QUERIES = 8


@dataclass(frozen=True)
class Peak:
    """A place that looks more like the query than its surroundings do."""

    x: int
    y: int
    probability: float  # as a pair's
    std: float
    patch: Array


def logit(probability: Array | float) -> Array:
    """The inverse of the logistic function, kept finite."""
    clipped = np.clip(probability, 1e-7, 1 - 1e-7)
    return np.log(clipped / (1 - clipped))


class Searcher:
    """Looks for some 96 x 96 queries in frames of their scale."""

    def __init__(self, matcher: Matcher, queries: Array) -> None:
        self.matcher, self.queries = matcher, queries
        self.mapper = next((member for member in matcher.members if isinstance(member, DescriptorMember)), None)
        if self.mapper is not None:
            maps = self.mapper.graph(MAP_GRAPH)(queries)[0]
            self.templates = (maps * centre_weights(MAP_CELLS) ** 2).transpose(2, 3, 1, 0).reshape(-1, len(queries))

    def _heat(self, frame: Array) -> tuple[Array, int]:
        """Queries x rows x columns of likeness, for windows centred every so many pixels."""
        if self.mapper is None:
            ys, xs = (range(0, side, _PLAIN_STRIDE) for side in frame.shape)
            inside = frame[::_PLAIN_STRIDE, ::_PLAIN_STRIDE] > 0
            heat = np.zeros((len(self.queries), *inside.shape), np.float32)
            windows = [cut(frame, x, y) for y in ys for x in xs if frame[y, x]]
            heat[:, inside] = self.matcher.score_all(self.queries, windows, passes=0).probability
            return heat, _PLAIN_STRIDE
        padding = [(PATCH // 2, PATCH // 2 + -side % MAP_STRIDE - MAP_STRIDE) for side in frame.shape]
        features = self.mapper.graph(MAP_GRAPH)(np.pad(frame, padding)[None])[0][0]
        # With channels last, a window's rows are contiguous and quick to copy.
        cells = features.transpose(1, 2, 0).copy()
        views = sliding_window_view(cells, (MAP_CELLS, MAP_CELLS, len(features)))
        energy = np.einsum(
            "yxij,ij->yx", sliding_window_view((features**2).sum(0), (MAP_CELLS,) * 2), centre_weights(MAP_CELLS) ** 2
        )
        products = np.stack([row.reshape(len(row), -1) @ self.templates for row in views])
        return products.transpose(2, 0, 1) / np.sqrt(energy + 1e-9), MAP_STRIDE

    def search(self, frame: Array) -> list[list[Peak]]:
        """Each query's peaks. A window counts only if its centre and most of the rest are inside the fan."""
        heats, stride = self._heat(frame)
        coverage = cv2.blur(
            np.sign(frame[::stride, ::stride]).astype(np.float32),
            (PATCH // stride // 2 | 1,) * 2,
            borderType=cv2.BORDER_CONSTANT,
        )
        allowed = (frame[::stride, ::stride] > 0) & (coverage > 0.5)
        count = _PEAKS * max(1, round(cv2.countNonZero(frame) / _PEAK_AREA_PX))
        return [
            self._peaks(frame, query, np.where(allowed, heat, -np.inf), stride, count)
            for query, heat in zip(self.queries, heats, strict=True)
        ]

    def _peaks(self, frame: Array, query: Array, heat: Array, stride: int, count: int) -> list[Peak]:
        centres, reach = [], _APART_PX // stride
        for _ in range(count):
            row, column = np.unravel_index(heat.argmax(), heat.shape)
            if np.isfinite(heat[row, column]):
                centres.append(np.array([column, row]) * stride + _NUDGES * stride // MAP_STRIDE)
                heat[max(row - reach, 0) : row + reach + 1, max(column - reach, 0) : column + reach + 1] = -np.inf
        if not centres:
            return []
        tried = np.concatenate(centres).clip(0, np.array(frame.shape[::-1]) - 1).tolist()
        patches = np.array([cut(frame, x, y) for x, y in tried])
        scores = self.matcher.score_all(query[None], patches, PASSES)
        best = scores.probability.reshape(len(centres), -1).argmax(axis=1) + np.arange(len(centres)) * len(_NUDGES)
        return [
            Peak(tried[n][0], tried[n][1], float(scores.probability[0, n]), float(scores.std[0, n]), patches[n].copy())
            for n in best
        ]


def calibrate_windows(matcher: Matcher, scenes: Sequence[Scene]) -> Logistic | None:
    """How often a peak of a given pair score lies on an object of the query's class, in other frames."""
    objects = sorted(
        ((box.name, number, box) for number, scene in enumerate(scenes) for box in scene.boxes), key=lambda o: o[:2]
    )
    chosen = [objects[i] for i in spread(range(len(objects)), _CALIBRATION_QUERIES)]
    if not chosen:
        return None
    searcher = Searcher(matcher, np.array([cut(scenes[number].image, *box.centre) for _, number, box in chosen]))
    rows = [
        (peak.probability, any(box.name == name and box.contains(peak.x, peak.y) for box in scene.boxes))
        for number, scene in enumerate(scenes)
        for (name, own, _), peaks in zip(chosen, searcher.search(scene.image), strict=True)
        for peak in peaks
        if number != own
    ]
    probabilities, hits = np.reshape(rows, (-1, 2)).T
    fitted = Logistic.fit(logit(probabilities), hits > 0, balanced=False) if hits.sum() >= 5 else None
    return fitted if fitted and fitted.gain > 0 else None
