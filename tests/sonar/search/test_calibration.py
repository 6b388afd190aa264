import numpy as np
import pytest

import fathomer
from fathomer.io.images import as_image
from fathomer.sonar.data.labelled import Labelled
from fathomer.sonar.data.pairs import Scene
from fathomer.sonar.patches import cut
from fathomer.sonar.search.calibration import calibrate_windows
from fathomer.sonar.search.windows import Searcher


@pytest.fixture(scope="module")
def scenes(labelled):
    return [Scene(as_image(file, grey=True), boxes) for file, boxes in Labelled.find(labelled).frames.items()]


def test_calibrated_peaks_are_right_about_as_often_as_they_say_in_other_frames(scenes):
    matcher = fathomer.load_matcher()
    calibration = calibrate_windows(matcher, scenes[:12])
    queries = [(box, scene) for scene in scenes[24:] for box in scene.boxes][::4]
    searcher = Searcher(matcher, np.array([[cut(scene.image, *box.centre)] for box, scene in queries]))
    logits, right = [], []
    for scene in scenes[12:24]:
        for (query, _), peaks in zip(queries, searcher.search(scene.image), strict=True):
            boxes = [box for box in scene.boxes if box.name == query.name]
            logits += peaks.logits.tolist()
            right += [any(box.contains(x, y) for box in boxes) for x, y in peaks.centres_px]
    stated, right = calibration(np.array(logits)), np.array(right)
    assert stated.mean() == pytest.approx(right.mean(), abs=0.05)
    assert stated[stated > 0.5].mean() == pytest.approx(right[stated > 0.5].mean(), abs=0.15)
    assert np.mean(np.array(logits) > 0) > 2 * right.mean()  # which the pairs' own calibration would have claimed


def test_too_few_objects_give_no_calibration(scenes):
    matcher = fathomer.load_matcher()
    assert calibrate_windows(matcher, scenes[:1]) is None
    assert calibrate_windows(matcher, [Scene(scenes[0].image, [])]) is None
