"""Motions that a trained model's place descriptors suggest. They must win the same contest as any other."""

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
_SIDE_MULTIPLE_PX = 8  # which the network needs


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
        points_a, descriptors_a = self._places(a, a.from_axes)
        steps = round(prior.turn_deg / _TURN_STEP_DEG)
        best, most_inliers = [], _FEWEST_INLIERS - 1
        for step in range(-steps, steps + 1):
            turned = prior.motion._replace(turn_deg=prior.motion.turn_deg + step * _TURN_STEP_DEG)
            points_b, descriptors_b = self._places(b, a.from_axes @ turned.matrix)
            in_a, in_b = _mutual_matches(points_a, descriptors_a, descriptors_b)
            inliers = ransac(points_b[in_b], points_a[in_a], _TOLERANCE_PX)
            if inliers.sum() > most_inliers:
                correction = fit_points(points_b[in_b][inliers], points_a[in_a][inliers])
                motion = Motion.from_matrix(np.linalg.inv(a.from_axes) @ correction @ a.from_axes @ turned.matrix)
                if prior.allows(motion):
                    best, most_inliers = [motion], inliers.sum()
        return best

    def _places(self, frame: FrameFeatures, from_axes: Array) -> tuple[Array, Array]:
        """The places of a frame that is drawn in other pixels: N x 2 of those pixels, and N descriptors."""
        to_pixels = from_axes @ np.linalg.inv(frame.from_axes)
        corners = moved(to_pixels, np.array([(0, 0), (1, 0), (0, 1), (1, 1)]) * size_of(frame.image))
        origin = corners.min(axis=0)
        size = _SIDE_MULTIPLE_PX * (np.ptp(corners, axis=0) // _SIDE_MULTIPLE_PX + 1).astype(int)
        image = cv2.warpAffine(frame.image, (rigid(0, *-origin) @ to_pixels)[:2], tuple(size), flags=cv2.INTER_NEAREST)
        descriptors = self._graph(image[None])[0][0].transpose(1, 2, 0)
        rows, columns = np.nonzero(image[::PLACE_STRIDE, ::PLACE_STRIDE])
        return np.c_[columns, rows] * PLACE_STRIDE + origin, descriptors[rows, columns]


def _mutual_matches(points_a: Array, descriptors_a: Array, descriptors_b: Array) -> tuple[Array, Array]:
    """The numbers of places in A, and of their best matches in B, where that match has no better one in A."""
    queries = np.arange(0, len(points_a), _QUERY_SPACING)
    if not (len(queries) and len(descriptors_b)):
        return queries[:0], queries[:0]
    matches = (descriptors_a[queries] @ descriptors_b.T).argmax(axis=1)
    returns = (descriptors_b[matches] @ descriptors_a.T).argmax(axis=1)
    is_mutual = np.abs(points_a[returns] - points_a[queries]).max(axis=1) <= PLACE_STRIDE
    return queries[is_mutual], matches[is_mutual]
