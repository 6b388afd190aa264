"""Working out which rig a one-eye frame is from, and how it is stored."""

from dataclasses import dataclass, replace

from fathomer.core.arrays import Array, Size, size_of
from fathomer.core.errors import InputError
from fathomer.depth.data.capture import SQUEEZE, Capture, find_crop, find_packing, halves_look_alike, is_combed, unpack
from fathomer.depth.data.fitting import calibration_for
from fathomer.depth.data.one_eye import both_eyes_beside
from fathomer.depth.data.options import OneEyeOptions, Packing
from fathomer.depth.data.overlay import Overlay
from fathomer.depth.details import DepthDetails, KnownRig
from fathomer.depth.geometry.description import only_raw_cameras
from fathomer.depth.geometry.rig import Calibration, same_shape
from fathomer.depth.inference.options import PredictOptions
from fathomer.depth.inference.sources import OneEyeSource
from fathomer.depth.inference.user_mask import unwanted_pixels
from fathomer.io.frames import Frames

_SAME_LENS = 0.01  # rigs whose focal lengths are this close give the same depth
_SAME_STRETCH = 0.2  # a rig whose pixels are this close to a packing's shape was squeezed by it
_SMALLEST_PACKED_PX = 64
_FEWEST_INTERLACED_ROWS = 9


@dataclass(frozen=True)
class View:
    """How to get a picture from a frame, and what is known about that picture."""

    capture: Capture
    calibration: Calibration | None
    overlay: Overlay | None = None
    unwanted: Array | None = None  # the pixels that the user's mask leaves out


class Views:
    """The view of each size of frame that a source gives, worked out when it first appears."""

    def __init__(self, details: DepthDetails, source: OneEyeSource) -> None:
        self._details, self._source = details, source
        self._by_shape: dict[tuple[int, ...], View] = {}

    def of(self, frame: Array) -> View:
        """For this frame and all later ones of its size."""
        if frame.shape not in self._by_shape:
            source = self._source
            self._by_shape[frame.shape] = resolve_view(
                self._details, frame, source.options, source.stream.origin, inspect=True, stored=source.stored
            )
        return self._by_shape[frame.shape]


def resolve_view(
    details: DepthDetails,
    frame: Array,
    options: PredictOptions,
    origin: object,
    inspect: bool,
    stored: Frames | None = None,
) -> View:
    """The view for frames like this one.

    The frame's content is searched for a second eye if its shape suggests one, or if `inspect` allows the time.
    If the frames are `stored` with their right eye, that serves to check a calibration which the options name.
    """
    packing = options.packing or _packing(details, frame, inspect or options.names_calibration)
    if packing == "mono":
        options.refuse(["swap_eyes"], because="these frames hold one eye")
    eye = unpack(frame, packing)[0]
    capture = Capture(
        packing=packing,
        eye_size=size_of(eye),
        crop=find_crop(options.crop, [eye]),
        interlaced=inspect and packing != "rows" and len(eye) >= _FEWEST_INTERLACED_ROWS and is_combed(eye),
        swapped=options.swap_eyes or details.rigs[0].capture.swapped,
    )
    pictures = None
    if stored is not None and options.names_calibration:
        pictures = _both_pictures(frame, capture, stored, options)
    calibration = calibration_for(
        options,
        capture,
        pictures,
        prefer_raw=any(rig.calibration is not None and rig.calibration.raw is not None for rig in details.rigs),
        pixel_aspect=1.0 if stored is None else stored.pixel_aspect,
    )
    if calibration is None:
        view = _view_of_known_rig(details, capture, origin)
        _require_same_rectification(view.calibration, options, origin)
    else:
        view = View(capture, calibration, details.rigs[0].overlay)
    return replace(view, unwanted=unwanted_pixels(options.mask, view.capture))


def _both_pictures(
    frame: Array, capture: Capture, stored: Frames, options: OneEyeOptions
) -> tuple[Array, Array] | None:
    if capture.packing == "mono":
        eyes = both_eyes_beside(stored, options.topics)
    else:
        eyes = capture.eye(frame, 0), capture.eye(frame, 1)
    if eyes is None or size_of(eyes[0]) != capture.eye_size:
        return None
    return capture.picture(eyes[0]), capture.picture(eyes[1])


def _view_of_known_rig(details: DepthDetails, capture: Capture, origin: object) -> View:
    """The view through the one rig of the model's that can have taken such frames."""
    candidates = [rig for rig in details.rigs if _as_taken_by(rig, capture) is not None]
    if not candidates and details.rigs[0].calibration is None:
        return View(capture, None)
    if not candidates:
        known = dict.fromkeys("{}x{}".format(*rig.capture.eye_size) for rig in details.rigs)
        cause = "a {}x{} frame cannot be from the calibrated rig ({})".format(*capture.eye_size, ", ".join(known))
        raise InputError(origin, cause, "Give this camera's own --calibration, or --crop a padded picture")
    candidates = [rig for rig in candidates if rig.capture.eye_size == capture.eye_size] or candidates
    lenses = [rig.calibration.rig.focal_px / rig.calibration.size[0] for rig in candidates if rig.calibration]
    if lenses and max(lenses) > min(lenses) * (1 + _SAME_LENS):
        cause = "the model knows several rigs with frames of this shape"
        raise InputError(origin, cause, "Say which with --calibration")
    rig = candidates[0]
    capture = _as_taken_by(rig, capture) or capture
    calibration = None if rig.calibration is None else rig.calibration.resized(capture.picture_size)
    return View(capture, calibration, rig.overlay)


def _require_same_rectification(calibration: Calibration | None, options: OneEyeOptions, origin: object) -> None:
    is_raw = calibration is not None and calibration.raw is not None
    if options.raw and not is_raw:
        raise InputError(origin, "the model knows no raw camera", "Give the raw cameras' --calibration")
    if options.raw is False and is_raw:
        raise only_raw_cameras("the model's calibration")


def _as_taken_by(rig: KnownRig, capture: Capture) -> Capture | None:
    """The capture if it can be this rig's, either before the rig's own crop or as the finished picture."""
    known = rig.capture
    interlaced = capture.interlaced or (known.interlaced and known.eye_size == capture.eye_size)
    if known.crop is not None and capture.crop is None and _has_shape(capture, rig, known.eye_size):
        return capture.model_copy(update={"crop": known.resized(capture.eye_size).crop, "interlaced": interlaced})
    if _has_shape(capture, rig, known.picture_size):
        return capture.model_copy(update={"interlaced": interlaced})
    return None


def _has_shape(capture: Capture, rig: KnownRig, rig_size: Size) -> bool:
    """Whether a picture has the shape of one of a rig's sizes. A packing may have squeezed either of them."""
    shapes = [capture.picture_size, _unsqueezed(capture.picture_size, capture.packing)]
    rig_shapes = [rig_size, _unsqueezed(rig_size, rig.capture.packing)] if _squeezes_eyes(rig) else [rig_size]
    return any(same_shape(shape, rig_shape) for shape in shapes for rig_shape in rig_shapes)


def _unsqueezed(size: Size, packing: Packing) -> Size:
    """The size of a packed frame whose eyes have this size. A squeezed eye is shown in that shape."""
    across, down = SQUEEZE[packing]
    return size[0] * across, size[1] * down


def _squeezes_eyes(rig: KnownRig) -> bool:
    """Whether a rig packs two eyes into one eye's frame, which its two focal lengths show."""
    if rig.calibration is None or rig.capture.packing == "mono":
        return False
    across, down = SQUEEZE[rig.capture.packing]
    stretch = rig.calibration.rig.focal_y_px / rig.calibration.rig.focal_px
    return abs(stretch * down / across - 1) < _SAME_STRETCH


def _packing(details: DepthDetails, frame: Array, inspect: bool) -> Packing:
    """How the frame holds its eyes: by its shape where that settles it, and otherwise by what it shows."""
    if min(size_of(frame)) < _SMALLEST_PACKED_PX:
        return "mono"
    for rig in details.rigs:
        packing = rig.capture.packing
        as_in_training = packing != "mono" and size_of(frame) == _unsqueezed(rig.capture.eye_size, packing)
        if as_in_training and not _squeezes_eyes(rig):  # otherwise a single eye could have this shape too
            return packing
    if not any(_squeezes_eyes(rig) for rig in details.rigs):
        as_mono = Capture(eye_size=size_of(frame))
        fits_as_mono = any(_as_taken_by(rig, as_mono) is not None for rig in details.rigs)
        if fits_as_mono and not inspect:
            return "mono"
        if (fits_as_mono or details.rigs[0].calibration is None) and not halves_look_alike(frame):
            return "mono"
    packings: list[Packing] = ["side-by-side", "stacked"]
    if any(rig.capture.packing == "rows" for rig in details.rigs):
        packings.append("rows")
    return find_packing([frame], packings)
