"""Registering two sonar frames that come as files, arrays or fans, and drawing the result."""

from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from fathomer.core.arrays import Array, PathLike, size_of
from fathomer.io.images import write_image
from fathomer.io.results import Results
from fathomer.reports.pictures import captioned, grid
from fathomer.sonar.mapping.registration.features import FrameFeatures
from fathomer.sonar.mapping.registration.pairwise import Registration, open_prior, register_features
from fathomer.sonar.mapping.registration.proposals import PlaceMatcher
from fathomer.sonar.matching.matcher import Matcher
from fathomer.sonar.recordings.fan import Fan
from fathomer.sonar.recordings.fan_maker import FanMaker
from fathomer.sonar.recordings.options import RecordingOptions

PICTURE_NAME = "registration.png"


def register(
    a: PathLike | Array | Fan,
    b: PathLike | Array | Fan,
    out: PathLike | None = None,
    matcher: Matcher | None = None,
    *,
    overwrite: bool = False,
    **options: Any,
) -> Registration:
    """Find the motion between two frames, at any turn. With `out`, draw one on the other.

    Polar frames become fans first, and the matrix is between those. `options` are `RecordingOptions`. With a
    `matcher`, its place descriptors propose one more motion.

    >>> from fathomer.sonar import simulate_survey
    >>> dive = simulate_survey("dive", frames=2, share_of_loop=0.025)
    >>> result = register(dive / "00000.png", dive / "00001.png")
    >>> result.ok, round(result.forward, 1), result.unit, round(result.turn_deg)
    (True, 0.6, 'm', -3)
    """
    stated = RecordingOptions.of(options)
    if isinstance(a, Fan) and isinstance(b, Fan):
        stated.refuse(RecordingOptions.model_fields, because="both frames are fans already")
    places = None if matcher is None else PlaceMatcher(matcher)
    inputs = [a, b, stated.geometry]
    with Results(out, "sonar register", inputs=inputs, files=[PICTURE_NAME], overwrite=overwrite) as results:
        maker = FanMaker(**options)
        fan_a, fan_b = maker.fan(a), maker.fan(b)
        first, second = FrameFeatures(fan_a), FrameFeatures(fan_b)
        proposals = [] if places is None else places.proposals(first, second, open_prior(first, second))
        result = register_features(first, second, proposals=proposals)
        if results.wanted:
            with results.file(PICTURE_NAME) as path:
                write_image(path, _picture(fan_a.image, fan_b.image, result))
    return _in_given_pixels(result, fan_a, fan_b)


def _in_given_pixels(result: Registration, a: Fan, b: Fan) -> Registration:
    """With the matrix between the user's own images, if they were turned to look up."""
    if result.matrix is None:
        return result
    matrix = np.linalg.inv(b.from_given) @ np.vstack([result.matrix, (0, 0, 1)]) @ a.from_given
    return replace(result, matrix=matrix[:2])


def _picture(a: Array, b: Array, result: Registration) -> Array:
    if result.matrix is None:
        return grid([captioned(a, "A"), captioned(b, "B: not registered")], 2)
    on_b = cv2.warpAffine(a, result.matrix, size_of(b))
    overlay = captioned(np.dstack([on_b, b, on_b]), "A (magenta) on B (green)")
    return grid([captioned(a, "A"), captioned(b, "B"), overlay], 3)
