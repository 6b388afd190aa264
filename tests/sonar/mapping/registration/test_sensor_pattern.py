import numpy as np

from fathomer.sonar.mapping.registration.sensor_pattern import SensorPattern
from fathomer.sonar.recordings.fan import FanShape

SHAPE = FanShape((80, 60), (40, 59), 0.1)


def test_what_stays_at_its_pixels_is_removed_and_the_rest_is_untouched():
    scenes = np.random.default_rng(0).normal(0, 0.1, (13, 60, 80)).astype(np.float32)
    mark = np.zeros((60, 80), np.float32)
    mark[10:13, 20:23] = 1
    pattern = SensorPattern()
    for scene in scenes[:-1]:
        pattern.learn(SHAPE, scene + mark)
    cleaned = pattern.removed_from(SHAPE, scenes[-1] + mark)
    assert np.abs(cleaned - scenes[-1]).max() < 0.15
    assert np.array_equal(cleaned[30:], scenes[-1][30:])


def test_another_range_has_a_pattern_of_its_own():
    pattern, scene = SensorPattern(), np.eye(60, 80, dtype=np.float32)
    for _ in range(5):
        pattern.learn(SHAPE, scene)
    assert pattern.removed_from(SHAPE._replace(unit_per_px=0.2), scene) is scene
