"""Drawing the frames of one source as fans. What must hold for all of them is decided once, from the first."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any, Protocol

import cv2
import numpy as np

from fathomer.core.arrays import Array, Size, size_of
from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.io.intensity import to_uint8
from fathomer.sonar.recordings.cartesian import Stencil, cropped_fan, outlined_fan
from fathomer.sonar.recordings.fan import Fan
from fathomer.sonar.recordings.options import Geometry
from fathomer.sonar.recordings.outline import LOSSY_NOISE, Outline, echoes, find_outline, surround_level
from fathomer.sonar.recordings.polar import Ping, image_ping, ping_fan, polar_samples

_OF_POLAR_IMAGES = ("range_direction", "beam_spacing", "near_m")
_OF_FAN_IMAGES = ("apex_px", "plane")
_USUAL_BEAMS = (48, 64, 96, 128, 256, 512, 768)  # of ARIS, DIDSON, Oculus, Gemini and BlueView sonars
_LARGEST_PATCH_PX = 200
_POLAR_ASPECT = 2  # polar images are often this much longer than wide, and crops seldom are
_OCULUS_FOV_DEG, _OCULUS_BEAMS = 130, (256, 512)  # a BlueView has this aperture too, but 768 beams
_FOV_TOLERANCE_DEG = 10  # a sonar's nominal aperture is often wider than what is drawn
_SAME_RADIUS = 0.01  # fans whose radii differ by more than this share show different ranges
_SAME_SIZE = 0.04  # a Gemini's number of range bins wanders by up to 3% at one range setting
_KEPT_STENCILS = 4  # one for each range setting that a pilot switches between
_LEAST_CONTRAST = 3  # of white to the typical echo, so that a ping with nothing in it does not turn white


class Drawer(Protocol):
    """What draws the frames of one source."""

    def draw(self, frame: Any, geometry: Geometry, /) -> Fan:
        """One frame's fan, through that frame's own geometry."""


class PingDrawer:
    """Draws pings that carry their own bearings and ranges."""

    def __init__(self, geometry: Geometry, samples: Callable[[], Iterator[Ping]]) -> None:
        """`samples` reads a few pings from all over the source."""
        unused = ("fov_deg", "far_m", "layout", *_OF_POLAR_IMAGES, *_OF_FAN_IMAGES)
        geometry.refuse(unused, because="this recording has its own bearings and ranges")
        self._samples = samples

    def draw(self, ping: Ping, geometry: Geometry) -> Fan:
        """One ping's fan."""
        if ping.samples.dtype != np.uint8:
            ping = replace(ping, samples=to_uint8(ping.samples, self._white))
        return ping_fan(ping, geometry)

    @cached_property
    def _white(self) -> float:
        """Echoes fill no usual range of bits, so the brightest that is more than a speck sets the scale."""
        pings = [ping.samples for ping in self._samples()]
        peak = max(_peak(samples) for samples in pings)
        if any(samples.dtype.kind == "f" for samples in pings):
            return peak or 1.0
        most_bits = 8 * max(samples.itemsize for samples in pings)
        return 2.0 ** min(int(peak).bit_length(), most_bits)


def _peak(samples: Array) -> float:
    values = np.nan_to_num(samples.astype(np.float32), posinf=0, neginf=0)
    return max(float(cv2.medianBlur(values, 3).max()), _LEAST_CONTRAST * float(np.median(values)))


class PolarDrawer:
    """Draws polar images."""

    def __init__(self, first: Array, geometry: Geometry, origin: object, far_is_shared: bool) -> None:
        geometry.refuse(_OF_FAN_IMAGES, because="the images are polar")
        self._origin, self.far_is_shared = origin, far_is_shared
        self._first_size = size_of(first)
        self._first_ranges, beams = polar_samples(first, geometry).shape
        self._has_warned = False
        self._is_oculus = (
            geometry.beam_spacing is None and geometry.fov_deg == _OCULUS_FOV_DEG and beams in _OCULUS_BEAMS
        )
        if self._is_oculus:
            log.info(
                "%s: %d beams over 130 degrees are an Oculus's, so they are taken as even in the sine of the bearing. "
                "If they are not, pass --beam-spacing angle.",
                origin,
                beams,
            )

    def draw(self, image: Array, geometry: Geometry) -> Fan:
        """One image's fan, through that frame's own geometry."""
        if self._is_oculus:
            geometry = geometry.model_copy(update={"beam_spacing": "sine"})
        ping = image_ping(image, geometry)
        ranges = len(ping.samples)
        if not self.far_is_shared or ranges == self._first_ranges:
            return ping_fan(ping, geometry)
        # The number of bins changes with the range setting, but does not tell it: sonars change the bins' size too.
        is_known = self.shares_range(size_of(image))
        if not (is_known or self._has_warned):
            _warn_of_range_change(self._origin, f"{ranges} range bins where the first has {self._first_ranges}")
            self._has_warned = True
        step_m = ping.range_step * ranges / self._first_ranges
        nominal = replace(ping, first_range=(geometry.near_m or 0.0) + step_m / 2, range_step=step_m)
        return replace(ping_fan(nominal, geometry), scale_known=is_known)

    def shares_range(self, size: Size) -> bool:
        """Whether an image of this size can have the first one's range setting."""
        return bool(np.allclose(size, self._first_size, rtol=_SAME_SIZE))


def _warn_of_range_change(origin: object, difference: str) -> None:
    log.warning(
        "%s: a frame has %s, so its range setting differs. --far holds for the first frames, and the scale of the "
        "others counts as unknown. To state it, give each frame's far_m in a frames.csv beside the images.",
        origin,
        difference,
    )


class CartesianDrawer:
    """Draws images that are fans already, or crops of fans."""

    def __init__(
        self,
        first: Array,
        outline: Outline | None,
        geometry: Geometry,
        origin: object,
        far_is_shared: bool,
        lossy: bool,
    ) -> None:
        geometry.refuse([*_OF_POLAR_IMAGES, "altitude_m"], because="the images are read as fans, not as polar")
        self._origin, self._far_is_shared, self._lossy = origin, far_is_shared, lossy
        self._first_shape = first.shape
        self._stencils = [] if outline is None else [Stencil(outline, _unmirrored(first, geometry))]
        self._has_warned = False
        if geometry.far_m is not None:
            geometry.refuse(["metres_per_px"], because="--far gives the scale of a fan")
        if outline is None:
            self._check_crop(first, geometry)
        else:
            self._check_outline(outline, geometry)
        sector = self._in_pixels(first, geometry).sector
        self._first_radius_px = np.nan if sector is None else sector.far_px

    def _check_crop(self, image: Array, geometry: Geometry) -> None:
        if geometry.far_m is not None:
            remedy = "Give --fov too if the images are polar, or else --metres-per-px in place of --far"
            raise InputError(self._origin, "--far is the range of a fan's arc, and no fan's outline is clear", remedy)
        geometry.refuse(["fov_deg"], because="the images are read as crops of fans")
        if geometry.layout == "fan" or geometry.apex_px is not None:
            return
        if geometry.metres_per_px is None and _looks_polar(image):
            width, height = size_of(image)
            cause = f"its {width}x{height} pixels show no fan's outline, and have the shape of a polar image"
            raise InputError(self._origin, cause, "Give --fov for polar images, or --layout fan for crops of fans")
        log.warning(
            "%s: no fan's outline is clear, so the sonar is taken to be in the middle of the bottom edge. "
            "Give --fov if the images are polar, or --apex if the sonar is elsewhere.",
            self._origin,
        )

    def _check_outline(self, outline: Outline, geometry: Geometry) -> None:
        opening_deg = np.degrees(outline.opening_rad)
        if geometry.fov_deg is not None and abs(opening_deg - geometry.fov_deg) > _FOV_TOLERANCE_DEG:
            cause = f"the images are fans of {opening_deg:.0f} degrees, but --fov is {geometry.fov_deg:g}"
            raise InputError(self._origin, cause, "Leave --fov out, or pass --layout polar if they are polar")
        if geometry.apex_px is None:
            message = "%s: the outline shows a fan of %.0f degrees, with its apex at %.0f,%.0f and a radius of %.0f px."
            log.info(message, self._origin, opening_deg, *outline.apex_px, outline.far_px)

    def draw(self, image: Array, geometry: Geometry) -> Fan:
        """One image's fan, through that frame's own geometry."""
        fan = replace(self._in_pixels(image, geometry), plane=geometry.plane or "slant")
        if geometry.metres_per_px is not None:
            return replace(fan, unit_per_px=geometry.metres_per_px, unit="m", scale_known=True)
        if geometry.far_m is None:
            return fan
        radius_px = np.nan if fan.sector is None else fan.sector.far_px
        is_like_first = abs(radius_px / self._first_radius_px - 1) <= _SAME_RADIUS
        if is_like_first or (fan.sector is not None and not self._far_is_shared):
            return replace(fan, unit_per_px=geometry.far_m / radius_px, unit="m", scale_known=True)
        if not self._has_warned:
            _warn_of_range_change(self._origin, "another outline than the first")
            self._has_warned = True
        return replace(fan, unit_per_px=geometry.far_m / self._first_radius_px, unit="m", scale_known=False)

    def _in_pixels(self, image: Array, geometry: Geometry) -> Fan:
        image, apex_px = _unmirrored(image, geometry), geometry.apex_px
        if geometry.mirror and apex_px is not None:
            apex_px = image.shape[1] - 1 - apex_px[0], apex_px[1]
        stencil = self._stencil_for(image)
        if stencil is None:
            return cropped_fan(image, apex_px, self._lossy)
        return outlined_fan(image, stencil, apex_px)

    def _stencil_for(self, image: Array) -> Stencil | None:
        """A known outline that fits; or the frame's own; or, for a frame with too few echoes, one that holds them."""
        known = self._stencils
        if not known and image.shape == self._first_shape:
            return None  # the source has no outline, and a stray one would move the apex from frame to frame
        for stencil in known:
            if stencil.fits(image):
                return stencil
        outline = find_outline(image)
        if outline is None:
            return next((stencil for stencil in known if stencil.holds(image)), None)
        stencil = Stencil(outline, image)
        self._stencils = [*known[: _KEPT_STENCILS - 1], stencil]
        return stencil


def _unmirrored(image: Array, geometry: Geometry) -> Array:
    return cv2.flip(image, 1) if geometry.mirror else image


def _looks_polar(image: Array) -> bool:
    """Whether an image without an outline has a polar image's shape. Its texture does not tell it from a crop."""
    short, long = sorted(image.shape)
    if long <= _LARGEST_PATCH_PX or short == long:
        return False
    return short in _USUAL_BEAMS or long in _USUAL_BEAMS or long >= _POLAR_ASPECT * short


def image_drawer(
    samples: Iterable[Array], geometry: Geometry, origin: object, far_is_shared: bool, lossy: bool = False
) -> Drawer:
    """What draws a source's images, given a few of them, beginning with the first, and the first one's geometry.

    `far_is_shared` says that one far range was stated for the whole source, not one for each frame.
    """
    others = iter(samples)
    first = next(others)
    outline = None if geometry.layout == "polar" else _source_outline(first, others, geometry)
    is_polar = geometry.layout == "polar" or (geometry.layout is None and geometry.fov_deg and outline is None)
    if is_polar and geometry.layout is None:
        _refuse_stretched_fan(first, geometry, origin)
    if is_polar:
        return PolarDrawer(first, geometry, origin, far_is_shared)
    return CartesianDrawer(first, outline, geometry, origin, far_is_shared, lossy)


def _refuse_stretched_fan(image: Array, geometry: Geometry, origin: object) -> None:
    """A fan that was resized to another shape, as for a detector's square input, has no circular arc to find."""
    assert geometry.fov_deg is not None
    surround = surround_level(image)
    if surround is None:
        return
    _, _, fan_width, fan_height = cv2.boundingRect(echoes(image, surround, LOSSY_NOISE))
    if min(fan_width, fan_height) < min(image.shape) / 2:
        return
    true_width = 2 * fan_height * np.sin(np.radians(geometry.fov_deg) / 2)
    width, height = round(image.shape[1] * true_width / fan_width), len(image)
    outline = find_outline(cv2.resize(image, (width, height), interpolation=cv2.INTER_NEAREST))
    if outline is not None and abs(np.degrees(outline.opening_rad) - geometry.fov_deg) <= _FOV_TOLERANCE_DEG:
        cause = "the images are fans that were stretched to another shape, so their pixels are not square"
        remedy = f"Resize them to about {width}x{height}, or pass --layout polar if they are polar"
        raise InputError(origin, cause, remedy)


def _source_outline(first: Array, others: Iterator[Array], geometry: Geometry) -> Outline | None:
    """The first frame's outline. A dark or thresholded frame does not fill its fan, but several together may."""
    outline = find_outline(_unmirrored(first, geometry))
    if outline is not None or surround_level(first) is None:
        return outline
    alike = [image for image in others if image.shape == first.shape]
    return find_outline(_unmirrored(reduce(np.maximum, alike, first), geometry)) if alike else None
