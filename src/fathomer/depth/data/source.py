"""Opening stereo footage: its takes, how they were captured, and their calibrations."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fathomer.core.arrays import Array, PathLike, size_of
from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.depth.data.alignment import match_pairs
from fathomer.depth.data.capture import Capture, find_crop, find_packing, is_combed
from fathomer.depth.data.clip import Clip, Pair, stored_pairs
from fathomer.depth.data.fitting import choose, describe, given_files
from fathomer.depth.data.layouts.table import find_takes
from fathomer.depth.data.options import FootageOptions, Packing
from fathomer.depth.data.overlay import find_overlay
from fathomer.depth.data.pairing import NO_PARTNER, find_partners
from fathomer.depth.data.take import Purpose, Request, Take
from fathomer.depth.geometry.description import only_raw_cameras
from fathomer.depth.geometry.rig import Calibration, same_shape
from fathomer.io.files import existing
from fathomer.io.frames import Frames, frame_interval_s, select, spread
from fathomer.io.images import as_images

_SAMPLES = 10  # pairs that are looked at in all, before any work starts
_FEWEST_SAMPLES_OF_A_TAKE = 2
_SAMPLES_FOR_PACKING = 3
_SAMPLES_FOR_CALIBRATION = 4
_SMALLEST_EYE_PX = 32


def open_stereo(
    data: PathLike,
    options: FootageOptions,
    purpose: Purpose = "train",
    calibrated: bool = True,
) -> list[Clip]:
    """The clips under a path. `frames` counts through all of them in order.

    Their calibrations are plausible, and suit the frames' size. Whether they line the eyes up is for the check to say.
    """
    path = existing(data)
    takes = find_takes(Request(path, purpose, options.topics))
    chosen = np.array(select(sum(len(take.left) for take in takes), options.frames, path))
    samples_each = max(_FEWEST_SAMPLES_OF_A_TAKE, _SAMPLES // len(takes))
    clips: list[Clip] = []
    start = 0
    for take in takes:
        end = start + len(take.left)
        clip = _open_take(take, chosen[(chosen >= start) & (chosen < end)] - start, options, samples_each, path)
        if clip is not None:
            clips.append(_calibrated(clip, options, announce=not clips) if calibrated else clip)
        start = end
    if not clips and options.time_offset:
        raise InputError(path, f"--time-offset {options.time_offset} leaves no pair", "Correct it")
    if not clips:
        raise _no_common_time(takes[0], options.swap_eyes, path)
    if purpose != "test":  # an evaluation may still take the raw cameras from its model
        for clip in clips:
            _require_raw_cameras(clip, options.raw)
    return clips


def clip_of_pair(left: PathLike | Array, right: PathLike | Array, options: FootageOptions) -> Clip:
    """One pair of images as a clip, with its calibration fitted as for footage. It is the clip's only sample."""
    options.refuse(("frames", "time_offset", "topic"), because="there is only one pair")
    left_image, right_image = as_images([left, right])
    take = Take("the pair", _OneImage(left_image), _OneImage(right_image), calibration_files=dict)
    clip = _open_take(take, np.array([0]), options, samples=1, origin=take.name)
    assert clip is not None
    clip = _calibrated(clip, options, announce=False)
    _require_raw_cameras(clip, options.raw)
    return clip


def with_known_rig(clip: Clip, known: Sequence[Calibration], raw: bool | None) -> Clip:
    """A clip that has no calibration of its own, under the only known one of its shape."""
    fitting = [calibration for calibration in known if same_shape(calibration.size, clip.size)]
    if clip.calibration is None and len(fitting) == 1:
        if raw is False and fitting[0].raw is not None:
            raise only_raw_cameras("the model's calibration")
        clip = replace(clip, calibration=fitting[0].resized(clip.size))
    _require_raw_cameras(clip, raw)
    return clip


class _OneImage(Frames):
    def __init__(self, image: Array) -> None:
        self.files, self._image = [], image

    def __len__(self) -> int:
        return 1

    def read(self, indices: Sequence[int]) -> Iterator[Array]:
        return (self._image for _ in indices)


def _no_common_time(take: Take, swapped: bool, origin: object) -> InputError:
    cause = "no left frame has a right frame of the same time"
    left_s, right_s = take.left.times_s, (take.right or take.left).times_s
    if left_s is not None and right_s is not None:
        frames_late = (right_s[0] - left_s[0]) / frame_interval_s(right_s)
        if abs(frames_late) >= 1:
            offset = round(-frames_late if swapped else frames_late)
            return InputError(origin, cause, f"If both recordings began together, pass --time-offset {offset}")
    return InputError(origin, cause, "Record both eyes on one clock")


def _open_take(take: Take, wanted: Array, options: FootageOptions, samples: int, origin: object) -> Clip | None:
    """The wanted positions of a take, without a calibration yet; None if none of them makes a pair."""
    if take.right is not None and options.swap_eyes:
        take = replace(take, left=take.right, right=take.left)
        wanted = wanted[wanted < len(take.left)]
    partners = find_partners(take.left, take.right or take.left, options.time_offset)
    indices = wanted[partners[wanted] != NO_PARTNER].tolist()
    if not indices:
        return None
    unpaired = max(len(take.left), len(take.right or take.left)) - np.count_nonzero(partners != NO_PARTNER)
    if unpaired > abs(options.time_offset):
        log.warning("%s: skipped %d frames that have no partner in the other eye.", origin, unpaired)

    stored = list(stored_pairs(take, take.left.spread(indices, samples), partners))
    if not stored:
        raise InputError(origin, "none of the sampled frames can be read", "Check the files named above")
    capture, eyes = _find_capture(take, stored, options, origin)
    pairs = [pair._replace(left=capture.picture(pair.left), right=capture.picture(pair.right)) for pair in eyes]
    overlays = find_overlay([pair.left for pair in pairs]), find_overlay([pair.right for pair in pairs])
    return Clip(take, indices, partners, capture, options.time_offset, overlays, samples=pairs)


def _find_capture(
    take: Take,
    stored: Sequence[Pair],
    options: FootageOptions,
    origin: object,
) -> tuple[Capture, list[Pair]]:
    """How these frames were stored, and the unpacked eyes of those that have the usual size."""
    packing = _find_packing(take, stored, options, origin)
    unpacking = Capture(packing=packing, eye_size=size_of(stored[0].left), swapped=options.swap_eyes)
    eyes = [pair._replace(left=unpacking.eye(pair.left, 0), right=unpacking.eye(pair.right, 1)) for pair in stored]
    [(size, _)] = Counter(size_of(pair.left) for pair in eyes).most_common(1)
    eyes = [pair for pair in eyes if size_of(pair.left) == size_of(pair.right) == size]
    if not eyes:
        raise InputError(origin, "the left and right frames differ in size", "Store both eyes alike")
    if min(size) < _SMALLEST_EYE_PX:
        raise InputError(origin, f"an eye has only {size[0]}x{size[1]} pixels", "Use the footage at its full size")
    capture = Capture(
        packing=packing,
        eye_size=size,
        crop=find_crop(options.crop, [eye for pair in eyes for eye in (pair.left, pair.right)]),
        interlaced=packing != "rows" and (take.left.interlaced or any(is_combed(pair.left) for pair in eyes)),
        swapped=options.swap_eyes,
    )
    return capture, eyes


def _find_packing(take: Take, stored: Sequence[Pair], options: FootageOptions, origin: object) -> Packing:
    if take.right is not None:
        if options.packing != "mono":
            options.refuse(["packing"], because="each eye has frames of its own")
        return "mono"
    few_frames = [stored[index].left for index in spread(range(len(stored)), _SAMPLES_FOR_PACKING)]
    packing = options.packing or take.packing or find_packing(few_frames)
    if packing == "mono":
        remedy = "Give both eyes' footage, or name the packing with --packing side-by-side, stacked or rows"
        raise InputError(origin, "its frames do not hold two views of one scene", remedy)
    return packing


def _calibrated(clip: Clip, options: FootageOptions, announce: bool) -> Clip:
    take = clip.take
    files = given_files(options) if options.names_calibration else take.calibration_files()
    left_folder = take.left.files[0].parent.name if take.left.files else ""
    description = describe(options, files, clip.capture, take.left.pixel_aspect, left_folder)
    if description is None:
        return clip
    if take.raw is not None and any(reading.is_raw == take.raw for reading in description.readings):
        description = description.of_kind(take.raw)
    few_pairs = [clip.samples[index] for index in spread(range(len(clip.samples)), _SAMPLES_FOR_CALIBRATION)]
    calibration = choose(description, lambda: match_pairs(map(clip.blanked, few_pairs)), announce=announce)
    return replace(clip, calibration=calibration, calibration_files=list(files))


def _require_raw_cameras(clip: Clip, raw: bool | None) -> None:
    if raw and not clip.is_raw:
        raise InputError("--raw", "no raw cameras are known to rectify with", "Give the raw cameras' --calibration")
