"""Motions that a trained model's place descriptors suggest. They must win the same contest as any other."""

from typing import NamedTuple

import cv2
import numpy as np

from fathomer.core.arrays import Array, size_of
from fathomer.core.errors import InputError
from fathomer.sonar.details import PLACE_GRAPH, PLACE_STRIDE
from fathomer.sonar.mapping.motion import Motion, Prior
from fathomer.sonar.mapping.registration.features import FrameFeatures
from fathomer.sonar.mapping.rigid import fit_points, moved, ransac, rigid
from fathomer.sonar.matching.matcher import Matcher
from fathomer.sonar.matching.members import DescriptorMember

_TURN_STEP_DEG = 30  # the descriptors bear about 20 degrees either way
_TOLERANCE_PX = 5.0
_FEWEST_INLIERS = 12
_QUERY_SPACING = 9  # one place in so many looks for its match
_PLAIN_LEVEL = 70
_SIDE_MULTIPLE_PX = 8  # which the network needs


class _Places(NamedTuple):
    pixels: Array  # N x 2
    descriptors: Array  # N unit vectors


class PlaceMatcher:
    """Matches the places of two frames by their descriptors, and fits motions to the matches by RANSAC."""

    def __init__(self, matcher: Matcher) -> None:
        members = [member for member in matcher.members if isinstance(member, DescriptorMember)]
        if not members:
            cause = "it compares whole patches, and cannot tell places"
            raise InputError(matcher.members[0].name, cause, "Use a model of the preset fast, or none")
        self._graph = members[0].graph(PLACE_GRAPH)

    def proposals(self, a: FrameFeatures, b: FrameFeatures, prior: Prior) -> list[Motion]:
        """The motion with the most matches among those that the prior allows, if enough agree with it."""
        places_a = self._places(a, a.from_axes)
        steps = round(prior.turn_deg / _TURN_STEP_DEG)
        best, most_inliers = [], 0
        for step in range(-steps, steps + 1):
            guess = prior.motion._replace(turn_deg=prior.motion.turn_deg + step * _TURN_STEP_DEG)
            in_a, in_b = _mutual_matches(places_a, self._places(b, a.from_axes @ guess.matrix))
            motion, inliers = _fitted(a, guess, in_a, in_b)
            if inliers > most_inliers and prior.allows(motion):
                best, most_inliers = [motion], inliers
        return best

    def _places(self, frame: FrameFeatures, from_axes: Array) -> _Places:
        """The places of a frame that is drawn in other pixels."""
        to_pixels = from_axes @ np.linalg.inv(frame.from_axes)
        corners = moved(to_pixels, np.array([(0, 0), (1, 0), (0, 1), (1, 1)]) * size_of(frame.image))
        origin = corners.min(axis=0)
        size = _SIDE_MULTIPLE_PX * (np.ptp(corners, axis=0) // _SIDE_MULTIPLE_PX + 1).astype(int)
        image = cv2.warpAffine(
            _evened(frame), (rigid(0, *-origin) @ to_pixels)[:2], tuple(size), flags=cv2.INTER_NEAREST
        )
        descriptors = self._graph(image[None])[0][0].transpose(1, 2, 0)
        rows, columns = np.nonzero(image[::PLACE_STRIDE, ::PLACE_STRIDE])
        return _Places(np.c_[columns, rows] * PLACE_STRIDE + origin, descriptors[rows, columns])


def _evened(frame: FrameFeatures) -> Array:
    """The working image without beam stripes and rings, at about the tank's brightness and contrast."""
    levels = _PLAIN_LEVEL * np.exp(2 * frame.scene())
    return levels.clip(1, 255).astype(np.uint8) * (frame.image > 0)


def _mutual_matches(a: _Places, b: _Places) -> tuple[Array, Array]:
    """The pixels of places in A, and of their best matches in B, where that match has no better one in A."""
    if not (len(a.pixels) and len(b.pixels)):
        return np.zeros((0, 2)), np.zeros((0, 2))
    queries = np.arange(0, len(a.pixels), _QUERY_SPACING)
    matches = (a.descriptors[queries] @ b.descriptors.T).argmax(axis=1)
    returns = (b.descriptors[matches] @ a.descriptors.T).argmax(axis=1)
    is_mutual = np.abs(a.pixels[returns] - a.pixels[queries]).max(axis=1) <= PLACE_STRIDE
    return a.pixels[queries[is_mutual]], b.pixels[matches[is_mutual]]


def _fitted(a: FrameFeatures, guess: Motion, in_a: Array, in_b: Array) -> tuple[Motion, int]:
    """The motion from matches with B as the guess drew it on A's pixels, and its inliers; 0 if there are too few."""
    to_axes = np.linalg.inv(a.from_axes)
    # A match between the same pixels of both frames may be the sensor's own. The search tries no motion anyway.
    without_guess = a.from_axes @ guess._replace(scale=1.0).inverse().matrix @ to_axes
    has_moved = np.linalg.norm(moved(without_guess, in_b) - in_a, axis=1) > 2 * _TOLERANCE_PX
    in_a, in_b = in_a[has_moved], in_b[has_moved]
    inliers = ransac(in_b, in_a, _TOLERANCE_PX)
    if inliers.sum() < _FEWEST_INLIERS:
        return guess, 0
    correction = to_axes @ fit_points(in_b[inliers], in_a[inliers]) @ a.from_axes
    return Motion.from_matrix(correction @ guess.matrix), int(inliers.sum())
