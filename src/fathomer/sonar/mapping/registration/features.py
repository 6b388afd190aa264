"""What registration computes once for each frame."""

import copy
from functools import cached_property

import cv2
import numpy as np

from fathomer.core.arrays import Array, Size, size_of
from fathomer.sonar.mapping.registration.alignment import Texture
from fathomer.sonar.mapping.registration.beam_pattern import without_beam_pattern
from fathomer.sonar.mapping.registration.detail import Detail
from fathomer.sonar.mapping.registration.marks import conspicuous, without_drawing
from fathomer.sonar.mapping.registration.raster import Raster, fan_from_axes, shrunk
from fathomer.sonar.mapping.registration.sensor_pattern import SensorPattern
from fathomer.sonar.mapping.rigid import moved
from fathomer.sonar.recordings.fan import Fan

_WORKING_AREA_PX = 110_000  # of the fan; more costs time, and adds only speckle
_RIM_PX = 3  # left out, since resampling and compression mix it with the outside
_LEVELS_PER_OCTAVE = 3  # so that frames of any two scales have levels within 13% of each other
_OUTLINE_SIDE = 16  # points along each side of the image


class FrameFeatures:
    """A fan at the working resolution. All else is computed from that when it is first needed."""

    def __init__(self, fan: Fan, pattern: SensorPattern | None = None) -> None:
        """`pattern` is what a recording has shown to be fixed to its sensor. It may still be learning."""
        factor = (_WORKING_AREA_PX / max(cv2.countNonZero(fan.image), 1)) ** 0.5
        as_shown, to_working = shrunk(fan.image, factor)
        cleaned = without_drawing(fan.image)
        image = as_shown if cleaned is fan.image else shrunk(cleaned, factor)[0]
        image = without_drawing(image)  # lines that were too thick to be told from echoes may be thin enough now
        self.image = image * _clear_of_rim(fan.image, size_of(image))
        self.fan_from_axes = fan_from_axes(fan)
        self.from_axes = to_working @ self.fan_from_axes
        self._half_as_shown, self._to_half = shrunk(as_shown, 0.5)
        self.shape, self.unit, self.plane = fan.shape, fan.unit, fan.plane
        self.scale_known = fan.scale_known
        self._pattern = pattern
        self._conspicuous: Array | None = None
        self._scene: Array | None = None
        self._levels: dict[int, tuple[Array, Raster]] = {}
        self._details: dict[int, Detail] = {}
        self._textures: dict[int, Texture] = {}

    def compact(self) -> "FrameFeatures":
        """A copy that holds little more than the working image, for keeping."""
        other = copy.copy(self)
        other._scene = other._conspicuous = None
        other._levels, other._details, other._textures = {}, {}, {}
        return other

    @property
    def unit_per_px(self) -> float:
        """The side of a working pixel."""
        return float(1 / self.from_axes[0, 1])

    @cached_property
    def outline(self) -> Array:
        """N x 2 points spread evenly over the fan, as forward and starboard. A blank frame has one, at the sonar."""
        step = max(1, round(self.image.size**0.5 / _OUTLINE_SIDE))
        rows, columns = np.nonzero(self.image[step // 2 :: step, step // 2 :: step])
        if not len(rows):
            return np.zeros((1, 2))
        return moved(np.linalg.inv(self.from_axes), step * np.c_[columns, rows] + step // 2)

    @cached_property
    def reach(self) -> float:
        """About the farthest range."""
        return max(float(np.linalg.norm(self.outline, axis=1).max()), self.unit_per_px)

    def shows(self, points: Array) -> Array:
        """Which of these N x 2 points, given as forward and starboard, are inside the fan."""
        x, y = np.rint(moved(self.from_axes, points)).astype(int).T
        height, width = self.image.shape
        return (x >= 0) & (x < width) & (y >= 0) & (y < height) & (self.image[y % height, x % width] > 0)

    def scene(self) -> Array:
        """The logarithm of the working image, without beam stripes and range rings."""
        if self._scene is None:
            self._scene = without_beam_pattern(self.image, apex_px=(self.from_axes[0, 2], self.from_axes[1, 2]))
        return self._scene

    def conspicuous(self, raster: Raster) -> Array:
        """1 for those of a level's pixels that are on or near something which stood out in the frame as given."""
        if self._conspicuous is None:
            self._conspicuous = conspicuous(self._half_as_shown, scene=shrunk(self.scene(), 0.5)[0])
        to_half = self._to_half @ self.from_axes @ np.linalg.inv(raster.from_axes)
        return raster.sampled(self._conspicuous, to_half)

    def detail(self, unit_per_px: float) -> Detail:
        """At the level that is nearest to this resolution."""
        number = self._level_number(unit_per_px)
        if number not in self._details:
            self._details[number] = Detail.of(*self._level(number))
        return self._details[number]

    def texture(self, unit_per_px: float) -> Texture:
        """At the level that is nearest to this resolution."""
        number = self._level_number(unit_per_px)
        if number not in self._textures:
            self._textures[number] = Texture.of(*self._level(number), is_on_bed=self.plane == "ground")
        return self._textures[number]

    def _level_number(self, unit_per_px: float) -> int:
        return max(0, round(_LEVELS_PER_OCTAVE * np.log2(unit_per_px / self.unit_per_px)))

    def _level(self, number: int) -> tuple[Array, Raster]:
        """The logarithm of the scene, without the sensor's pattern. Level 0 has the working resolution."""
        if number not in self._levels:
            self._levels[number] = self._shrunk_level(number) if number else self._working_level()
        return self._levels[number]

    def _working_level(self) -> tuple[Array, Raster]:
        raster = Raster((self.image > 0).astype(np.float32), self.from_axes)
        if self._pattern is None:
            return self.scene(), raster
        return self._pattern.removed_from(self.shape, self.scene()) * raster.inside, raster

    def _shrunk_level(self, number: int) -> tuple[Array, Raster]:
        source = (number - 1) // _LEVELS_PER_OCTAVE * _LEVELS_PER_OCTAVE  # the next finer whole octave
        scene, raster = self._level(source)
        factor = 2 ** ((source - number) / _LEVELS_PER_OCTAVE)
        small, to_small = shrunk(scene, factor)
        inside = (shrunk(raster.inside, factor)[0] > 0.9).astype(np.float32)
        return small * inside, Raster(inside, to_small @ raster.from_axes)


def _clear_of_rim(image: Array, size: Size) -> Array:
    """At another size: 1 inside the fan and away from its rim, and 0 elsewhere."""
    inside = np.sign(cv2.resize(image, size, interpolation=cv2.INTER_NEAREST_EXACT))
    return cv2.erode(inside, np.ones((2 * _RIM_PX + 1, 2 * _RIM_PX + 1), np.uint8), borderValue=0)
