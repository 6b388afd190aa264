"""From beams and ranges to a Cartesian fan. Bearings are positive to starboard, which is right in the fan."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

import cv2
import numpy as np

from fathomer.core.arrays import Array, Size, size_of
from fathomer.core.errors import InputError
from fathomer.io.images import check_size
from fathomer.sonar.recordings.options import Geometry

_LONGEST_SIDE_PX = 1000  # unless a resolution is asked for
_VIDEO_BLACK = 4


@dataclass(frozen=True)
class Ping:
    """One polar frame."""

    samples: Array  # ranges x beams, uint8, nearest first
    bearings_rad: tuple[float, ...]  # increasing
    first_range: float  # of the first sample
    range_step: float
    in_metres: bool = True


class FanShape(NamedTuple):
    """Where a fan's pixels are, without them."""

    size: Size
    apex_px: tuple[float, float]
    unit_per_px: float


@dataclass(frozen=True)
class Fan:
    """A Cartesian frame with the sonar looking up. It is zero outside the fan, and only there."""

    image: Array
    apex_px: tuple[float, float]  # where the sonar is
    unit_per_px: float
    unit: Literal["m", "bin", "px"]
    plane: Literal["slant", "ground"] = "slant"

    @property
    def shape(self) -> FanShape:
        """Its size, apex and scale."""
        return FanShape(size_of(self.image), self.apex_px, self.unit_per_px)

    def position(self, x: float, y: float) -> tuple[float, float]:
        """A pixel's offset from the sonar, to starboard and ahead, in `unit`."""
        return (x - self.apex_px[0]) * self.unit_per_px, (self.apex_px[1] - y) * self.unit_per_px


def image_ping(image: Array, geometry: Geometry) -> Ping:
    """A polar image with evenly spaced beams."""
    assert geometry.fov_deg is not None
    samples = image.T if geometry.range_direction in ("right", "left") else image
    samples = samples[:: -1 if geometry.range_direction in ("up", "left") else 1]
    ranges, beams = samples.shape
    bearings = np.radians(geometry.fov_deg) * ((np.arange(beams) + 0.5) / beams - 0.5)
    step = 1.0 if geometry.far_m is None else (geometry.far_m - geometry.near_m) / ranges
    return Ping(samples, tuple(bearings), geometry.near_m + step / 2, step, geometry.far_m is not None)


@lru_cache(maxsize=4)
def _fan_maps(
    bearings: tuple[float, ...], first: float, step: float, ranges: int, altitude: float, per_px: float | None
) -> tuple[Array, Array, Array, tuple[float, float], float]:
    """Each fan pixel's beam and range sample, which pixels are inside, the apex and the resolution."""
    last = first + step * (ranges - 1)
    if last <= altitude:
        raise InputError(
            f"--altitude {altitude}", f"the farthest range is {last:.1f}, so no beam reaches the bed", "Correct it"
        )
    near, far = (np.sqrt(max(slant**2 - altitude**2, 0)) for slant in (first, last))
    half_width = far * np.abs(np.sin(bearings)).max()
    bottom = near * np.cos(bearings).min()
    per_px = per_px or max(step, max(2 * half_width, far - bottom) / _LONGEST_SIDE_PX)
    half, height = int(np.ceil(half_width / per_px)), int((far - bottom) / per_px) + 1
    check_size((2 * half + 1, height), "the fan")
    x, y = np.meshgrid(
        np.arange(-half, half + 1, dtype=np.float32) * per_px, far - np.arange(height, dtype=np.float32) * per_px
    )
    beam = np.asarray(np.interp(np.arctan2(x, y), bearings, np.arange(len(bearings)), left=-1, right=-1), np.float32)
    sample = ((np.sqrt(x * x + y * y + altitude**2) - first) / step).astype(np.float32)
    inside = (beam >= 0) & (sample >= 0) & (sample <= ranges - 1)
    return beam, sample, inside.view(np.uint8), (float(half), float(far / per_px)), float(per_px)


def ping_fan(ping: Ping, geometry: Geometry) -> Fan:
    """Resample a ping through its real beam angles; with an altitude, onto a flat bed."""
    if not ping.in_metres and (geometry.altitude_m or geometry.metres_per_px):
        raise InputError("--altitude and --metres-per-px", "the ranges are not known in metres", "Give --far too")
    samples, bearings = ping.samples, ping.bearings_rad
    if geometry.mirror:
        samples, bearings = samples[:, ::-1], tuple(-bearing for bearing in reversed(bearings))
    beam, sample, inside, apex, per_px = _fan_maps(
        bearings, ping.first_range, ping.range_step, len(samples), geometry.altitude_m or 0.0, geometry.metres_per_px
    )
    samples = cv2.blur(np.ascontiguousarray(samples), (1, min(int(per_px / ping.range_step) | 1, len(samples) | 1)))
    image = cv2.copyTo(np.maximum(cv2.remap(samples, beam, sample, cv2.INTER_LINEAR), 1), inside)
    return Fan(image, apex, per_px, "m" if ping.in_metres else "bin", "ground" if geometry.altitude_m else "slant")


def image_fan(image: Array, geometry: Geometry, lossy: bool = False) -> Fan:
    """An image that is Cartesian already.

    Black that touches the edge is outside the fan. Lossy files blur that black, so their rim is trimmed.
    """
    if geometry.altitude_m or geometry.far_m:
        raise InputError(
            "--altitude and --far", "they apply to polar frames", "Give --fov too, or --metres-per-px for fans"
        )
    image = image[:, ::-1] if geometry.mirror else image
    black = np.pad((image <= (_VIDEO_BLACK if lossy else 0)).view(np.uint8), 1, constant_values=1)
    cv2.floodFill(black, None, (0, 0), 2)
    inside = (black[1:-1, 1:-1] != 2).view(np.uint8)
    if lossy:
        inside = cv2.erode(inside, np.ones((5, 5), np.uint8))
    apex = geometry.apex_px or ((image.shape[1] - 1) / 2, image.shape[0] - 1.0)
    return Fan(
        np.maximum(image, 1) * inside,
        apex,
        geometry.metres_per_px or 1.0,
        "m" if geometry.metres_per_px else "px",
        geometry.plane,
    )
