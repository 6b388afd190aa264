"""From beams and ranges to a Cartesian fan."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from fathomer.core import limits
from fathomer.core.arrays import Array
from fathomer.core.errors import InputError
from fathomer.io.images import check_size
from fathomer.sonar.recordings.fan import Fan, Point, Sector
from fathomer.sonar.recordings.options import Geometry

_LONGEST_SIDE_PX = 1000  # of a fan, unless a resolution is asked for
_LONGEST_REMAP_PX = 32_766  # OpenCV resamples nothing longer
_BEARING_STEPS = 16_384  # of a lookup table, whose rounding moves a pixel by a tenth at most


@dataclass(frozen=True)
class Ping:
    """One polar frame."""

    samples: Array  # ranges x beams, nearest first
    bearings_rad: tuple[float, ...]  # increasing, and positive to starboard
    first_range: float  # of the first sample
    range_step: float
    in_metres: bool = True  # or else in range bins


def size_fault(ranges: int, beams: int) -> str | None:
    """Why a ping cannot have this size, if it cannot."""
    if 2 <= ranges <= limits.SONAR_SAMPLES and 2 <= beams <= limits.SONAR_BEAMS:
        return None
    limit = f"2 to {limits.SONAR_SAMPLES:,} samples and 2 to {limits.SONAR_BEAMS:,} beams"
    return f"{ranges:,} samples x {beams:,} beams is outside the limit of {limit}"


def polar_samples(image: Array, geometry: Geometry) -> Array:
    """A polar image as ranges x beams, nearest first."""
    samples = image.T if geometry.range_direction in ("right", "left") else image
    return samples[::-1] if geometry.range_direction in ("up", "left") else samples


def even_in_sine(beams: int, fov_deg: float) -> Array:
    """Bearings in radians as an Oculus reports them, with its outer beams on the aperture's edges."""
    return np.arcsin(np.linspace(-1, 1, beams) * np.sin(np.radians(fov_deg) / 2))


def image_ping(image: Array, geometry: Geometry) -> Ping:
    """A polar image with its beams' bearings and its ranges.

    >>> ping = image_ping(np.ones((100, 4), np.uint8), Geometry(fov_deg=80, far_m=10))
    >>> np.degrees(ping.bearings_rad).round().tolist(), ping.range_step
    ([-30.0, -10.0, 10.0, 30.0], 0.1)
    """
    if geometry.fov_deg is None:
        raise InputError("the polar frames", "their field of view is not known", "Give it with --fov")
    samples = polar_samples(image, geometry)
    ranges, beams = samples.shape
    fault = size_fault(ranges, beams)
    if fault is not None:
        raise InputError("the polar image", fault, "Check --range-direction, or scale it down")
    if geometry.beam_spacing == "sine":
        bearings = even_in_sine(beams, geometry.fov_deg)
    else:
        bearings = np.radians(geometry.fov_deg) * ((np.arange(beams) + 0.5) / beams - 0.5)
    near_m = geometry.near_m or 0.0
    if geometry.far_m is None:
        if near_m:
            raise InputError("--near (near_m)", "it needs the far range too", "Give --far")
        return Ping(samples, tuple(bearings.tolist()), first_range=0.5, range_step=1.0, in_metres=False)
    step_m = (geometry.far_m - near_m) / ranges
    return Ping(samples, tuple(bearings.tolist()), first_range=near_m + step_m / 2, range_step=step_m)


def ping_fan(ping: Ping, geometry: Geometry) -> Fan:
    """Resample a uint8 ping through its real beam angles; with an altitude, onto a flat bed."""
    if not ping.in_metres and (geometry.altitude_m or geometry.metres_per_px):
        raise InputError("--altitude and --metres-per-px", "the ranges are not known in metres", "Give --far too")
    samples, bearings = ping.samples, ping.bearings_rad
    if geometry.mirror:
        samples = samples[:, ::-1]
        bearings = tuple(-bearing for bearing in reversed(bearings))
    maps = _fan_maps(
        bearings, ping.first_range, ping.range_step, len(samples), geometry.altitude_m or 0.0, geometry.metres_per_px
    )
    samples = np.ascontiguousarray(samples)
    samples_per_px = min(int(maps.unit_per_px / ping.range_step), len(samples))
    if samples_per_px > 1:  # average them, so that no echo falls between two pixels
        samples = cv2.blur(samples, ksize=(1, samples_per_px | 1))
    resampled = cv2.remap(samples, maps.beam, maps.sample, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return Fan(
        image=cv2.copyTo(cv2.max(resampled, maps.inside), maps.inside),
        apex_px=maps.apex_px,
        unit_per_px=maps.unit_per_px,
        unit="m" if ping.in_metres else "bin",
        plane="ground" if geometry.altitude_m else "slant",
        sector=maps.sector,
    )


@dataclass(frozen=True)
class _FanMaps:
    """Where each pixel of a fan lies in its ping."""

    beam: Array
    sample: Array
    inside: Array  # 1 or 0
    apex_px: Point
    unit_per_px: float
    sector: Sector


@lru_cache(maxsize=4)
def _fan_maps(
    bearings: tuple[float, ...], first: float, step: float, ranges: int, altitude: float, unit_per_px: float | None
) -> _FanMaps:
    last = first + step * (ranges - 1)
    if last <= altitude:
        cause = f"the farthest range is {last:.1f}, so no beam reaches the bed"
        raise InputError(f"--altitude {altitude}", cause, "Correct it")
    near, far = (float(np.sqrt(max(slant**2 - altitude**2, 0))) for slant in (first, last))
    half_width = far * float(np.abs(np.sin(bearings)).max())
    depth = far - near * float(np.cos(bearings).min())
    if unit_per_px is None:
        unit_per_px = max(step, max(2 * half_width, depth) / _LONGEST_SIDE_PX)
    half_width_px, height_px = int(np.ceil(half_width / unit_per_px)), int(depth / unit_per_px) + 1
    size = 2 * half_width_px + 1, height_px
    check_size(size, "the fan")
    if max(size) > _LONGEST_REMAP_PX:
        raise InputError("the fan", f"a side of {max(size):,} pixels is too long", "Give a larger --metres-per-px")

    starboard = np.arange(-half_width_px, half_width_px + 1, dtype=np.float32) * unit_per_px
    ahead = far - np.arange(height_px, dtype=np.float32)[:, None] * unit_per_px
    ground_squared = starboard**2 + ahead**2
    beam = _beam_map(starboard, ahead, np.sqrt(ground_squared), bearings)
    sample = (np.sqrt(ground_squared + altitude**2) - first) / step
    inside = (beam >= 0) & (sample >= 0) & (sample <= ranges - 1)
    return _FanMaps(
        beam,
        sample,
        inside.view(np.uint8),
        apex_px=(float(half_width_px), far / unit_per_px),
        unit_per_px=unit_per_px,
        sector=Sector(near / unit_per_px, far / unit_per_px, bearings[0], bearings[-1]),
    )


def _beam_map(starboard: Array, ahead: Array, distance: Array, bearings: tuple[float, ...]) -> Array:
    """Each pixel's fractional beam number, or -1 beyond the outer beams.

    A table over the tangent of half the bearing, which is a quotient, is several times quicker than an arctangent and
    a search for every pixel. That matters for sonars whose number of ranges changes with every ping.
    """
    table_bearings = 2 * np.arctan(np.linspace(-1, 1, _BEARING_STEPS + 1))
    table = np.interp(table_bearings, bearings, np.arange(len(bearings)), left=-1, right=-1).astype(np.float32)
    half_tangent = starboard / np.maximum(distance + ahead, 1e-12)
    return table.take(np.rint((half_tangent + 1) * (_BEARING_STEPS / 2)).astype(np.int32), mode="clip")
