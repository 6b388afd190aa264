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
from fathomer.sonar.recordings.fan import warp_fan

_PEAKS = 6  # for each `_PEAK_AREA_PX` of a frame's fan, and for a smaller one
_PEAK_AREA_PX = 120_000
_APART_PX = 40  # between two peaks
_PLAIN_STRIDE = 16  # for models that have no map, and score each window
_MAP_MARGIN_CELLS = 2  # further outside a frame, its map no longer changes


class Variant(NamedTuple):
    """One way in which an object may appear, given an example of it."""

    zoom: float = 1.0
    turn_deg: float = 0.0
    is_mirrored: bool = False

    def of(self, patch: Array) -> Array:
        """The example as it would then look."""
        zoomed = resize_fan(cut(patch, PATCH // 2, PATCH // 2, round(PATCH / self.zoom)), (PATCH, PATCH))
        turn = cv2.getRotationMatrix2D(center=((PATCH - 1) / 2,) * 2, angle=self.turn_deg, scale=1)
        turned = warp_fan(zoomed, turn, (PATCH, PATCH))
        return turned[:, ::-1] if self.is_mirrored else turned


AS_GIVEN = (Variant(),)
# The matcher itself bears about half of each of these steps.
NEARBY_VARIANTS = tuple(
    Variant(zoom, turn_deg, is_mirrored)
    for is_mirrored in (False, True)
    for zoom, turn_deg in ((1, 0), (1.28, 0), (0.78, 0), (1, 25), (1, -25))
)


class Peaks(NamedTuple):
    """The places in a frame that look more like a query than their surroundings do."""

    centres_px: Array  # N x 2
    logits: Array  # of a pair, with the query's likeliest example and variant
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
        self.templates = (self.weights * maps / lengths).transpose(2, 3, 1, 0).reshape(MAP_CELLS, -1, len(templates))

    def _cells(self, frame: Array) -> Array:
        """Rows x columns x channels. The first window is centred on the first pixel, and the last inside the frame."""
        margin_px, half = _MAP_MARGIN_CELLS * MAP_STRIDE, MAP_CELLS // 2
        padded = np.pad(frame, [(margin_px, margin_px + -side % MAP_STRIDE) for side in frame.shape])
        cells = self.graph(padded[None])[0][0].transpose(1, 2, 0)
        rest = half - _MAP_MARGIN_CELLS, half - _MAP_MARGIN_CELLS - 1
        return np.ascontiguousarray(np.pad(cells, (rest, rest, (0, 0)), mode="edge"))

    def __call__(self, frame: Array) -> Array:
        cells = self._cells(frame)
        rows, columns = np.subtract(cells.shape[:2], MAP_CELLS - 1)
        # Windows that lie above each other share their strips of one row, so each strip is copied only once.
        strips = sliding_window_view(cells, (1, MAP_CELLS, cells.shape[2])).reshape(len(cells) * columns, -1)
        products = sum(strips[row * columns :][: rows * columns] @ self.templates[row] for row in range(MAP_CELLS))
        squares = cv2.filter2D(np.einsum("yxc,yxc->yx", cells, cells), -1, self.weights, anchor=(0, 0))
        return np.transpose(products).reshape(-1, rows, columns) / np.sqrt(squares[:rows, :columns].clip(min=1e-9))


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

    def __init__(self, matcher: Matcher, queries: Array, variants: Sequence[Variant] = AS_GIVEN) -> None:
        """`queries` is Q x examples x 96 x 96. A query's templates are each example's `variants` in turn."""
        self.matcher = matcher
        templates = np.array([[variant.of(patch) for patch in query for variant in variants] for query in queries])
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
        logits = logit(scores.probability)
        best = logits.argmax(axis=0), np.arange(len(patches))
        probability = scores.probability[best]
        logit_stds = scores.std[best] / np.maximum(probability * (1 - probability), 1e-6)
        return Peaks(centres_px, logits[best], logit_stds, patches, features)
