"""Finding the outline of a fan in an image: two straight sides that meet at the sonar, and an arc about it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import cv2
import numpy as np

from fathomer.core.arrays import Array, Size, size_of
from fathomer.sonar.recordings.fan import Point

LOSSY_NOISE = 4  # grey levels by which compression usually moves a plain surround
_NOISE_LEVELS = (0, 2, LOSSY_NOISE, 12, 32)  # are tried in turn, from a lossless file to a coarse one
_LEAST_SURROUND = 0.3  # of the image's border; a half disc still leaves two thirds of it
_LEAST_HALO_PX, _MOST_HALO_PX = 1.1, 16  # a halo reaches to the end of a block of compression
_PARALLEL_RAD = np.radians(2)
_SMALLEST_FAN_PX = 48
_LONGEST_ASPECT = 10  # the narrowest sonars draw fans that are four times as long as wide
_THICKEST_LINE_PX = 4  # of the grid that a viewer draws across a fan and beyond it
_GAP_SHARE = 0.01  # of the image's longer side: echoes this close are one region, and a label beyond it is not
_RIM_SHARE, _LEAST_RIM_PX = 0.006, 2.0  # how far from a side or the arc the rim may stray
_RIM_POINTS = 360
_LONGEST_EDGES = 5  # are tried as the fan's sides
_LEAST_AGREEMENT = 0.92  # the share of the rim that a sector must explain
_LEAST_PART = 0.04  # of the rim must lie on each side, and on the arc
_LEAST_ANGLE_RAD = np.radians(3)  # lines that are closer to parallel meet at no certain place


@dataclass(frozen=True)
class Outline:
    """A sector of a disc in an image's pixels, and what lies around it."""

    apex_px: Point
    direction_rad: float  # of the middle beam, clockwise from up
    opening_rad: float
    near_px: float
    far_px: float
    surround: int = 0  # the grey level outside the fan
    noise: int = 0  # by how much the surround varies


def surround_level(image: Array) -> int | None:
    """The grey level that much of the image's border has, if there is one."""
    border = np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])
    level = int(np.bincount(border).argmax())
    is_surround = np.abs(border.astype(int) - level) <= LOSSY_NOISE
    return level if is_surround.mean() >= _LEAST_SURROUND else None


def echoes(image: Array, surround: int, noise: int) -> Array:
    """A mask, 0 or 255, of the pixels that differ from the surround."""
    return cv2.bitwise_not(cv2.inRange(image, np.array(surround - noise), np.array(surround + noise)))


def find_outline(image: Array) -> Outline | None:
    """The fan in a grey image, drawn in any direction on any plain surround. None unless its outline is clear.

    >>> image = cv2.ellipse(np.zeros((200, 300), np.uint8), (150, 10), (160, 160), 90, -60, 60, 90, cv2.FILLED)
    >>> outline = find_outline(image)
    >>> [round(value, -1) for value in (*outline.apex_px, outline.far_px)]
    [150.0, 10.0, 160.0]
    """
    surround = surround_level(image)
    if surround is None or min(image.shape) < max(_SMALLEST_FAN_PX, max(image.shape) / _LONGEST_ASPECT):
        return None
    best = None
    for noise in _NOISE_LEVELS:
        outline = _outline_above(noise, image, surround)
        if best is None:
            best = outline
        elif outline is None:
            break
        elif _has_halo(best, outline):
            best = replace(outline, near_px=best.near_px)  # a dark water column is as faint as a halo, but inside
    return best


def _has_halo(outer: Outline, inner: Outline) -> bool:
    """Whether an outline lies beyond another all round, as the faint halo that compression leaves around a fan does."""
    forward = np.sin(outer.direction_rad), -np.cos(outer.direction_rad)
    apex_moved_px = np.subtract(inner.apex_px, outer.apex_px) @ forward
    at_sides_px = apex_moved_px * np.sin(outer.opening_rad / 2)
    at_arc_px = outer.far_px - inner.far_px - apex_moved_px
    are_parallel = abs(outer.opening_rad - inner.opening_rad) < _PARALLEL_RAD  # dark outer beams narrow a fan instead
    return bool(are_parallel and _LEAST_HALO_PX < at_sides_px < _MOST_HALO_PX and 0 < at_arc_px < _MOST_HALO_PX)


def _outline_above(noise: int, image: Array, surround: int) -> Outline | None:
    """The outline of the pixels that differ from the surround by more than this noise."""
    contour = _largest_region(echoes(image, surround, noise))
    if contour is None:
        return None
    sector = _Rim(contour, size_of(image)).best_sector()
    if sector is None:
        return None
    near_px = float(np.linalg.norm(contour - sector.apex, axis=1).min())
    apex_px = float(sector.apex[0]), float(sector.apex[1])
    return Outline(apex_px, sector.direction_rad, sector.opening_rad, near_px, sector.far_px, surround, noise)


def _largest_region(mask: Array) -> Array | None:
    """The N x 2 boundary pixels of the largest region, without specks, small gaps or thin lines."""
    gap = int(_GAP_SHARE * max(mask.shape)) | 1
    # The margin keeps the closing from joining a region to the image's border.
    padded = cv2.copyMakeBorder(cv2.medianBlur(mask, 3), gap, gap, gap, gap, cv2.BORDER_CONSTANT, value=0)
    closed = cv2.morphologyEx(padded, cv2.MORPH_CLOSE, np.ones((gap, gap), np.uint8))
    solid = cv2.morphologyEx(closed, cv2.MORPH_OPEN, np.ones((_THICKEST_LINE_PX + 1,) * 2, np.uint8))
    contours, _ = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE, offset=(-gap, -gap))
    largest = max(contours, key=cv2.contourArea, default=None)
    if largest is None or cv2.contourArea(largest) < _SMALLEST_FAN_PX**2 / 2:
        return None
    return largest.reshape(-1, 2)


@dataclass(frozen=True)
class _Line:
    point: Array
    direction: Array  # of length 1

    def distances(self, points: Array) -> Array:
        offsets = points - self.point
        return np.abs(offsets[:, 0] * self.direction[1] - offsets[:, 1] * self.direction[0])

    def ray_from(self, start: Array) -> Array:
        """The direction in which the line's fitted stretch lies from another of its points."""
        return self.direction * np.sign((self.point - start) @ self.direction)

    def normal_towards(self, point: Array) -> Array:
        normal = np.array([self.direction[1], -self.direction[0]])
        return normal * np.sign((point - self.point) @ normal)


@dataclass(frozen=True)
class _Candidate:
    apex: Array
    direction_rad: float
    opening_rad: float
    far_px: float
    agreement: float


class _Rim:
    """Points spread evenly around a region's convex hull, which dark patches at the fan's edge do not dent."""

    def __init__(self, contour: Array, size: Size) -> None:
        self.hull = cv2.convexHull(contour)
        self.tolerance = max(_LEAST_RIM_PX, _RIM_SHARE * float(np.ptp(contour, axis=0).max()))
        # Walk once around the hull, in equal steps.
        corners = self.hull.reshape(-1, 2).astype(float)
        closed = np.vstack([corners, corners[:1]])
        along = np.concatenate([[0], np.cumsum(np.linalg.norm(np.diff(closed, axis=0), axis=1))])
        steps = np.linspace(0, along[-1], _RIM_POINTS, endpoint=False)
        self.points = np.column_stack([np.interp(steps, along, closed[:, axis]) for axis in (0, 1)])
        self.on_border = ((self.points < 1) | (self.points > np.subtract(size, 2))).any(axis=1)

    def best_sector(self) -> _Candidate | None:
        """The sector that explains most of the rim, if it explains nearly all."""
        candidates = [self._sector(apex, *sides) for apex, *sides in self._apexes()]
        best = max(filter(None, candidates), key=lambda candidate: candidate.agreement, default=None)
        return best if best is not None and best.agreement >= _LEAST_AGREEMENT else None

    def _straight_edges(self) -> list[_Line]:
        """Lines along the hull's longest straight stretches, the longest first."""
        starts = cv2.approxPolyDP(self.hull, self.tolerance, closed=True).reshape(-1, 2).astype(float)
        edges = np.roll(starts, -1, axis=0) - starts
        lengths = np.linalg.norm(edges, axis=1)
        lines = []
        for index in np.argsort(-lengths)[:_LONGEST_EDGES]:
            rough = _Line(starts[index], edges[index] / lengths[index])
            nearby = self.points[rough.distances(self.points) < self.tolerance]
            if len(nearby) >= _LEAST_PART * _RIM_POINTS:
                fitted = cv2.fitLine(nearby.astype(np.float32), cv2.DIST_L1, param=0, reps=0.01, aeps=0.001)
                direction, point = fitted.reshape(2, 2).astype(float)
                lines.append(_Line(point, direction))
        return lines

    def _apexes(self) -> Iterator[tuple[Array, _Line, _Line]]:
        """Each place where two edges meet, with those edges. A half disc has one edge, with the apex in its middle."""
        lines = self._straight_edges()
        for first, second in combinations(lines, 2):
            directions = np.column_stack([first.direction, -second.direction])
            if abs(np.linalg.det(directions)) > np.sin(_LEAST_ANGLE_RAD):
                along_first, _ = np.linalg.solve(directions, second.point - first.point)
                yield first.point + along_first * first.direction, first, second
        for line in lines[:1]:
            along = (self.points - line.point) @ line.direction
            yield line.point + (along.min() + along.max()) / 2 * line.direction, line, line

    def _sector(self, apex: Array, first: _Line, second: _Line) -> _Candidate | None:
        """The sector with this apex and these sides, and the share of the rim that lies on it."""
        on_first, on_second = (side.distances(self.points) < self.tolerance for side in (first, second))
        is_half_disc = first is second
        least_side = min((on_side & ~self.on_border).mean() for on_side in (on_first, on_second))
        if least_side < _LEAST_PART and not is_half_disc:
            return None  # the corner of the image is no apex
        offsets = self.points - apex
        ranges = np.linalg.norm(offsets, axis=1)
        on_arc = self._on_arc(ranges, among=~(on_first | on_second | self.on_border))
        if on_arc.mean() < _LEAST_PART:
            return None
        far_px = float(np.median(ranges[on_arc]))
        if is_half_disc:
            forward, opening_rad = first.normal_towards(self.points.mean(axis=0)), np.pi
        else:
            one, other = first.ray_from(apex), second.ray_from(apex)
            forward, opening_rad = (one + other) / np.linalg.norm(one + other), float(np.arccos(one @ other))
        # A fan that starts at some range from the sonar has a near edge, which the hull spans with a straight line.
        ahead = offsets @ forward
        on_near_edge = ahead < ahead.min() + self.tolerance
        explained = on_first | on_second | on_arc | on_near_edge
        direction_rad = float(np.arctan2(forward[0], -forward[1]))
        return _Candidate(apex, direction_rad, opening_rad, far_px, agreement=float(explained[~self.on_border].mean()))

    def _on_arc(self, ranges: Array, among: Array) -> Array:
        """Which of some points share the far range. The rest of them may be the near edge, which is the shorter."""
        if not among.any():
            return among
        return among & (np.abs(ranges - np.quantile(ranges[among], 0.75)) < self.tolerance)
