"""From the score of a pair to the probability that a peak of a sliding window is the object.

Half of the pairs that a matcher is calibrated on match. Few peaks do, so the same score means less.
"""

from collections.abc import Sequence

import numpy as np

from fathomer.core.progress import log
from fathomer.io.frames import spread
from fathomer.sonar.data.pairs import Scene
from fathomer.sonar.details import Logistic
from fathomer.sonar.matching.matcher import Matcher
from fathomer.sonar.patches import cut
from fathomer.sonar.search.windows import Searcher

_QUERIES = 8
_FEWEST_RIGHT_PEAKS = 5
_UNCALIBRATED = Logistic(bias=-4.0)  # about one peak in fifty is the object


def calibrate_windows(matcher: Matcher, scenes: Sequence[Scene]) -> Logistic | None:
    """Fit how often a peak with a given logit lies on an object of the query's class, in frames other than its own.

    None if the scenes have too few such peaks, or if higher scores are no more often right.
    """
    objects = [(box, number) for number, scene in enumerate(scenes) for box in scene.boxes]
    objects.sort(key=lambda one: one[0].name)  # so that the queries are spread over the classes
    queries = [objects[position] for position in spread(range(len(objects)), _QUERIES)]
    if not queries:
        return None
    patches = np.array([cut(scenes[number].image, *box.centre) for box, number in queries])
    searcher = Searcher(matcher, patches[:, None])

    logits, is_right = [], []
    for number, scene in enumerate(scenes):
        for (query_box, own_scene), peaks in zip(queries, searcher.search(scene.image), strict=True):
            if peaks is None or number == own_scene:
                continue
            boxes = [box for box in scene.boxes if box.name == query_box.name]
            logits += peaks.logits.tolist()
            is_right += [any(box.contains(x, y) for box in boxes) for x, y in peaks.centres_px]
    if sum(is_right) < _FEWEST_RIGHT_PEAKS:
        return None
    fitted = Logistic.fit(np.array(logits), np.array(is_right), balanced=False)
    return fitted if fitted.gain > 0 else None


def window_calibration(matcher: Matcher) -> Logistic:
    """The mean of the members' stored calibrations."""
    stored = [member.details.windows for member in matcher.members]
    if None in stored:
        log.warning("This model was not calibrated on sliding windows, so its probabilities are rough.")
    calibrations = [one or _UNCALIBRATED for one in stored]
    gain, bias = np.mean([(one.gain, one.bias) for one in calibrations], axis=0)
    return Logistic(gain=gain, bias=bias)
