"""Searching one frame: a sliding window over features that are computed once, then exact scores at its peaks."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fathomer.core.arrays import Array
from fathomer.sonar.details import MAP_CELLS, MAP_GRAPH, MAP_STRIDE, centre_weights
from fathomer.sonar.matching.matcher import Matcher, PatchFeatures
from fathomer.sonar.matching.members import DescriptorMember
from fathomer.sonar.matching.scores import Sampling
from fathomer.sonar.patches import PATCH, cut, resize_fan

NEARBY_ZOOMS = (1.0, 1.28, 0.78)  # the matcher itself bears about 10% either way
_ZOOM_PENALTY = 0.4  # on a pair's logit: an object is likelier to have the query's size than another
_PEAKS = 6  # for each `_PEAK_AREA_PX` of a frame's fan, and for a smaller one
_PEAK_AREA_PX = 120_000
_APART_PX = 40  # between two peaks
_PLAIN_STRIDE = 16  # for models that have no map, and score each window


class Peaks(NamedTuple):
    """The places in a frame that look more like a query than their surroundings do."""

    centres_px: Array  # N x 2
    logits: Array  # of a pair, with the query's likeliest example and size
    logit_stds: Array
    patches: Array
    features: PatchFeatures


def logit(probability: Array) -> Array:
    """The inverse of the logistic function, kept finite."""
    clipped = np.clip(probability, 1e-7, 1 - 1e-7)
    return np.log(clipped / (1 - clipped))


def descriptor_position(matcher: Matcher) -> int | None:
    """Which member is the first to have descriptors, and so a map to slide over."""
    positions = [number for number, member in enumerate(matcher.members) if isinstance(member, DescriptorMember)]
    return positions[0] if positions else None


class _MapHeat:
    """Likeness by the correlation of a query's map with each window of the frame's."""

    stride = MAP_STRIDE

    def __init__(self, member: DescriptorMember, templates: Array) -> None:
        self.graph = member.graph(MAP_GRAPH)
        self.weights = centre_weights(MAP_CELLS) ** 2
        maps = self.graph(templates)[0]
        lengths = np.sqrt((self.weights * maps**2).sum(axis=(1, 2, 3), keepdims=True) + 1e-9)
        self.columns = (self.weights * maps / lengths).transpose(2, 3, 1, 0).reshape(-1, len(templates))

    def __call__(self, frame: Array) -> Array:
        # With this padding the first window is centred on the first pixel, and the last lies inside the frame.
        padding = [(PATCH // 2, PATCH // 2 + (-side % MAP_STRIDE) - MAP_STRIDE) for side in frame.shape]
        features = self.graph(np.pad(frame, padding)[None])[0][0]
        # With channels last, a window's rows are contiguous and quick to copy.
        cells = np.ascontiguousarray(features.transpose(1, 2, 0))
        windows = sliding_window_view(cells, (MAP_CELLS, MAP_CELLS, len(features)))
        products = np.stack([row.reshape(len(row), -1) @ self.columns for row in windows])
        squares = sliding_window_view((features**2).sum(axis=0), (MAP_CELLS, MAP_CELLS))
        lengths = np.sqrt(np.einsum("yxij,ij->yx", squares, self.weights) + 1e-9)
        return products.transpose(2, 0, 1) / lengths


class _WindowHeat:
    """Likeness by the matcher's score of each window."""

    stride = _PLAIN_STRIDE

    def __init__(self, matcher: Matcher, templates: Array) -> None:
        self.matcher, self.templates = matcher, templates

    def __call__(self, frame: Array) -> Array:
        inside = frame[:: self.stride, :: self.stride] > 0
        windows = [cut(frame, x, y) for y, x in np.argwhere(inside) * self.stride]
        heat = np.zeros((len(self.templates), *inside.shape), np.float32)
        heat[:, inside] = self.matcher.score_all(self.templates, windows, passes=0).probability
        return heat


def _zoomed(patch: Array, zoom: float) -> Array:
    return resize_fan(cut(patch, PATCH // 2, PATCH // 2, round(PATCH / zoom)), (PATCH, PATCH))


def _mostly_inside(frame: Array, stride: int) -> Array:
    """Which windows have their centre, and most of their middle, inside the fan."""
    inside = frame[::stride, ::stride] > 0
    cells = (PATCH // 2 // stride) | 1
    coverage = cv2.blur(inside.astype(np.float32), (cells, cells), borderType=cv2.BORDER_CONSTANT)
    return inside & (coverage > 0.5)


def _vertex_offset(before: float, peak: float, after: float) -> float:
    """Where the parabola through three neighbouring values has its top, within half a cell of the middle one."""
    curvature = max(2 * peak - before - after, 1e-6)
    return min(max((after - before) / (2 * curvature), -0.5), 0.5)


def _highest_cells(heat: Array, allowed: Array, count: int, apart_cells: int) -> list[tuple[float, float]]:
    """The x and y of up to `count` maxima that lie apart, to a fraction of a cell."""
    remaining, padded = np.where(allowed, heat, -np.inf), np.pad(heat, 1, mode="edge")
    cells = []
    for _ in range(count):
        row, column = divmod(int(remaining.argmax()), heat.shape[1])
        if not np.isfinite(remaining[row, column]):
            break
        around = padded[row : row + 3, column : column + 3]
        cells.append((column + _vertex_offset(*around[1]), row + _vertex_offset(*around[:, 1])))
        top, left = max(row - apart_cells, 0), max(column - apart_cells, 0)
        remaining[top : row + apart_cells + 1, left : column + apart_cells + 1] = -np.inf
    return cells


class Searcher:
    """Looks for some queries in frames of their scale."""

    def __init__(self, matcher: Matcher, queries: Array, zooms: Sequence[float] = (1.0,)) -> None:
        """`queries` is Q x examples x 96 x 96. Each example is tried at each of the `zooms`, of which 1 comes first."""
        self.matcher = matcher
        templates = np.array([[_zoomed(patch, zoom) for zoom in zooms for patch in query] for query in queries])
        self.penalties = np.where(np.equal(zooms, 1), 0.0, _ZOOM_PENALTY).repeat(queries.shape[1])
        self.template_features = [matcher.describe(of_query) for of_query in templates]
        in_a_row, position = templates.reshape(-1, PATCH, PATCH), descriptor_position(matcher)
        member = matcher.members[position or 0]
        self.heat = (
            _MapHeat(member, in_a_row) if isinstance(member, DescriptorMember) else _WindowHeat(matcher, in_a_row)
        )

    def search(self, frame: Array) -> list[Peaks | None]:
        """Each query's peaks. A frame with too little fan has none."""
        stride = self.heat.stride
        allowed = _mostly_inside(frame, stride)
        if not allowed.any():
            return [None] * len(self.template_features)
        heats = self.heat(frame).reshape(len(self.template_features), -1, *allowed.shape).max(axis=1)
        count = _PEAKS * max(1, round(cv2.countNonZero(frame) / _PEAK_AREA_PX))
        found: list[Peaks | None] = []
        for heat, templates in zip(heats, self.template_features, strict=True):
            centres_px = np.rint(np.multiply(_highest_cells(heat, allowed, count, _APART_PX // stride), stride))
            found.append(self._scored(frame, centres_px.clip(0, np.subtract(frame.shape[::-1], 1)), templates))
        return found

    def _scored(self, frame: Array, centres_px: Array, templates: PatchFeatures) -> Peaks:
        patches = np.array([cut(frame, x, y) for x, y in centres_px])
        features = self.matcher.describe(patches)
        scores = self.matcher.compare_all(templates, features, Sampling())
        logits = logit(scores.probability) - self.penalties[:, None]
        best = logits.argmax(axis=0), np.arange(len(patches))
        probability = scores.probability[best]
        logit_stds = scores.std[best] / np.maximum(probability * (1 - probability), 1e-6)
        return Peaks(centres_px, logits[best], logit_stds, patches, features)
