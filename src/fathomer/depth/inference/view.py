"""Working out which rig a frame is from and how it is stored."""

from collections.abc import Iterator
from dataclasses import dataclass

from fathomer.core.arrays import Array, Size, size_of
from fathomer.core.errors import InputError
from fathomer.depth.data.capture import (
    SQUEEZE,
    Capture,
    find_crop,
    find_packing,
    halves_look_alike,
    is_combed,
    unpack,
)
from fathomer.depth.data.options import OneEyeOptions, Packing
from fathomer.depth.data.overlay import Overlay
from fathomer.depth.data.source import fitting_calibrations, given_description
from fathomer.depth.details import DepthDetails, KnownRig
from fathomer.depth.geometry.rig import Calibration, same_shape

_SAME_LENS = 0.01  # rigs whose focal lengths are this close give the same depth


@dataclass(frozen=True)
class View:
    """How to get a picture from a frame, and that picture's calibration."""

    capture: Capture
    calibration: Calibration | None
    overlay: Overlay | None = None


def resolve_view(details: DepthDetails, frame: Array, options: OneEyeOptions, origin: object, inspect: bool) -> View:
    """The view for frames like this one.

    The frame's content is searched for a second eye if its shape suggests one, or if `inspect` allows the time.
    """
    own = bool(options.calibration or options.focal_px)
    packing = options.packing or _packing(details, frame, inspect or own)
    eye = unpack(frame, packing)[0]
    capture = Capture(
        packing=packing,
        eye_size=size_of(eye),
        crop=find_crop(options.crop, [eye]),
        interlaced=inspect and packing != "rows" and len(eye) > 8 and is_combed(eye),
        swapped=options.swap_eyes or details.rigs[0].capture.swapped,
    )
    if description := given_description(options, capture.picture_size):
        trained_raw = any(rig.calibration and rig.calibration.raw for rig in details.rigs)
        fitted = fitting_calibrations(description, capture, options)
        return View(capture, min(fitted, key=lambda c: (c.raw is not None) != trained_raw), details.rigs[0].overlay)
    fits = [(rig, fit) for rig in details.rigs for fit in _fits(rig, capture)]
    if not fits and details.rigs[0].calibration is None:
        return View(capture, None)
    if not fits:
        known = ", ".join(dict.fromkeys("{}x{}".format(*rig.capture.eye_size) for rig in details.rigs))
        cause = "a {}x{} frame cannot be from the calibrated rig ({})".format(*size_of(frame), known)
        raise InputError(origin, cause, "Give this camera's own --calibration, or --crop a padded picture")
    fits = [(rig, fit) for rig, fit in fits if rig.capture.eye_size == capture.eye_size] or fits
    lenses = [rig.calibration.rig.focal_px / rig.calibration.size[0] for rig, _ in fits if rig.calibration]
    if lenses and max(lenses) > min(lenses) * (1 + _SAME_LENS):
        raise InputError(
            origin, "the model knows several rigs with frames of this shape", "Say which with --calibration"
        )
    rig, fit = fits[0]
    calibration = rig.calibration and rig.calibration.resized(fit.picture_size)
    if options.raw and (calibration is None or calibration.raw is None):
        raise InputError(origin, "the model knows no raw camera", "Give the raw cameras' --calibration")
    if calibration is not None and options.raw is False:
        calibration = calibration.rectified()
    return View(fit, calibration, rig.overlay)


def _shapes(rig: KnownRig, size: Size) -> list[Size]:
    """A size as stored; and, for a rig that squeezes its eyes, unsqueezed."""
    if rig.calibration is None:
        return [size]
    stretch = rig.calibration.rig.focal_y_px / rig.calibration.rig.focal_px
    x, y = SQUEEZE[rig.capture.packing]
    return [size, (size[0] * x, size[1] * y)] if abs(stretch * y / x - 1) < 0.2 else [size]


def _fits(rig: KnownRig, capture: Capture) -> Iterator[Capture]:
    """The capture, if it can be this rig's: as the finished picture, or before the rig's own crop."""
    x, y = SQUEEZE[capture.packing]
    width, height = capture.picture_size

    def is_like(size: Size) -> bool:
        return any(
            same_shape(shown, known)
            for shown in ((width, height), (width * x, height * y))
            for known in _shapes(rig, size)
        )

    interlaced = capture.interlaced or (rig.capture.interlaced and rig.capture.eye_size == capture.eye_size)
    if rig.capture.crop is not None and capture.crop is None and is_like(rig.capture.eye_size):
        yield capture.model_copy(update={"crop": rig.capture.resized(capture.eye_size).crop, "interlaced": interlaced})
    elif is_like(rig.capture.picture_size):
        yield capture.model_copy(update={"interlaced": interlaced})


def _packing(details: DepthDetails, frame: Array, inspect: bool) -> Packing:
    if min(frame.shape[:2]) < 64:
        return "mono"
    for rig in details.rigs:  # as in training, and no single eye of that rig has this shape
        x, y = SQUEEZE[rig.capture.packing]
        as_trained = size_of(frame) == (rig.capture.eye_size[0] * x, rig.capture.eye_size[1] * y)
        if as_trained and rig.capture.packing != "mono" and len(_shapes(rig, rig.capture.eye_size)) == 1:
            return rig.capture.packing
    as_mono = Capture(eye_size=size_of(frame))
    fits_as_mono = any(fit for rig in details.rigs for fit in _fits(rig, as_mono))
    squeezes = any(
        len(_shapes(rig, rig.capture.eye_size)) > 1 and rig.capture.packing != "mono" for rig in details.rigs
    )
    likely_mono = not squeezes and (fits_as_mono or details.rigs[0].calibration is None)
    if likely_mono and ((fits_as_mono and not inspect) or not halves_look_alike(frame)):
        return "mono"
    rows: tuple[Packing, ...] = ("rows",) if any(rig.capture.packing == "rows" for rig in details.rigs) else ()
    return find_packing([frame], ("side-by-side", "stacked", *rows))
