"""Learning, from the frames of a moving sonar, whatever stays at the same pixels."""

import numpy as np

from fathomer.core.arrays import Array
from fathomer.sonar.patches import blur
from fathomer.sonar.recordings.fan import FanShape

_MOST_SHAPES = 4  # range settings that are remembered
_FEWEST_FRAMES, _MEMORY_FRAMES = 4, 32
_SHADING_PX = 6.0  # anything broader is left alone, since a scene's shading outlasts a small step
_NEIGHBOURHOOD_PX = 2.0
_LEAST_POWER_RATIO = 4.0  # of the mean image, over what a mean of so many unrelated frames keeps by chance


class _Statistics:
    """The running mean and mean square of the frames of one shape."""

    def __init__(self, scene: Array) -> None:
        self.frames = 0
        self.mean, self.mean_square = np.zeros_like(scene), np.zeros_like(scene)
        self.pattern: Array | None = None

    def add(self, scene: Array) -> None:
        band = scene - blur(scene, _SHADING_PX)
        self.frames = min(self.frames + 1, _MEMORY_FRAMES)
        self.mean += (band - self.mean) / self.frames
        self.mean_square += (band * band - self.mean_square) / self.frames
        if self.frames >= _FEWEST_FRAMES:
            power = blur(self.mean * self.mean, _NEIGHBOURHOOD_PX)
            by_chance = (blur(self.mean_square, _NEIGHBOURHOOD_PX) - power) / (self.frames - 1)
            self.pattern = self.mean * (1 - _LEAST_POWER_RATIO * by_chance / (power + 1e-9)).clip(0, 1)


class SensorPattern:
    """What no single frame gives away as the sensor's own: echoes of the hull, blotches of ringing, thick text.

    It must be shown only frames between which the sonar has moved, or it would learn the scene under a hovering one.
    """

    def __init__(self) -> None:
        self._by_shape: dict[FanShape, _Statistics] = {}  # the least recently seen comes first

    def learn(self, shape: FanShape, scene: Array) -> None:
        """Add the logarithm of a working image."""
        statistics = self._by_shape.pop(shape, None) or _Statistics(scene)
        statistics.add(scene)
        self._by_shape[shape] = statistics
        if len(self._by_shape) > _MOST_SHAPES:
            del self._by_shape[next(iter(self._by_shape))]

    def removed_from(self, shape: FanShape, scene: Array) -> Array:
        """The logarithm of a working image, less the pattern so far."""
        statistics = self._by_shape.get(shape)
        return scene if statistics is None or statistics.pattern is None else scene - statistics.pattern
