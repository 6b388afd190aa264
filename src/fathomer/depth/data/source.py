"""Opening stereo footage: its takes, how they were captured, and their calibrations."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fathomer.core.arrays import PathLike, Size, size_of
from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.core.settings import integers
from fathomer.depth.data.capture import SQUEEZE, Capture, find_crop, find_packing, is_combed, unpack
from fathomer.depth.data.clip import Clip, stored_frames
from fathomer.depth.data.layouts import Purpose, Take, find_takes
from fathomer.depth.data.options import FootageOptions, RigOptions
from fathomer.depth.data.overlay import find_overlay
from fathomer.depth.geometry.description import Description
from fathomer.depth.geometry.rig import Calibration, same_shape
from fathomer.depth.matching import find_features, match_features
from fathomer.io.files import existing
from fathomer.io.frames import select

_SAMPLES = 10
_SMALLEST_EYE_PX = 32


def open_stereo(
    data: PathLike, options: FootageOptions, purpose: Purpose = "train", calibrated: bool = True
) -> list[Clip]:
    """The clips under a path. `frames` counts through all of them in order."""
    path = existing(data)
    takes = find_takes(path, purpose)
    offset = options.time_offset
    lengths = [_length(take, offset, path) for take in takes]
    chosen = np.array(select(sum(lengths), options.frames, path))
    clips = []
    for take, start, length in zip(takes, np.cumsum([0, *lengths]), lengths, strict=False):
        indices = chosen[(chosen >= start) & (chosen < start + length)] - start
        indices = indices[(indices + offset >= 0) & (indices + offset < len(take.right or take.left))].tolist()
        if indices:
            clip = _clip(take, indices, options, max(2, _SAMPLES // len(takes)), path)
            clips.append(replace(clip, calibration=_calibration(clip, options)) if calibrated else clip)
    if not clips:
        raise InputError(path, f"--time-offset {offset} leaves no pair", "Correct it")
    return clips


def _length(take: Take, offset: int, path: PathLike) -> int:
    if take.right is not None and len(take.right) - offset != len(take.left):
        if len(take.right) != len(take.left):
            log.warning("%s: the eyes have %d and %d frames.", path, len(take.left), len(take.right))
        return min(len(take.left), len(take.right) - min(offset, 0))
    return len(take.left)


def _clip(take: Take, indices: list[int], options: FootageOptions, samples: int, path: PathLike) -> Clip:
    offset, swapped = options.time_offset, options.swap_eyes
    stored = list(stored_frames(take, take.left.spread(indices, samples), offset, swapped))
    if not stored:
        raise InputError(path, "none of the sampled frames can be read", "Check the files named above")
    packing = "mono" if take.right is not None else options.packing or take.packing
    packing = packing or find_packing([pair[1] for pair in stored[:: max(1, len(stored) // 3)][:3]])
    if take.right is None and packing == "mono":
        remedy = "Give both eyes' footage, or name the packing with --packing side-by-side, stacked or rows"
        raise InputError(path, "its frames do not hold two views of one scene", remedy)
    eyes = [[unpack(frame, packing)[eye ^ swapped] for eye, frame in enumerate(pair[1:])] for pair in stored]
    sizes = [size_of(pair[0]) for pair in eyes]
    size = max(sizes, key=sizes.count)
    usable = [
        (pair[0], both) for pair, both in zip(stored, eyes, strict=True) if size_of(both[0]) == size_of(both[1]) == size
    ]
    if not usable:
        raise InputError(path, "the left and right frames differ in size", "Store both eyes alike")
    if min(size) < _SMALLEST_EYE_PX:
        raise InputError(path, f"an eye has only {size[0]}x{size[1]} pixels", "Use the footage at its full size")
    capture = Capture(
        packing=packing,
        eye_size=size,
        crop=find_crop(options.crop, [eye for _, both in usable for eye in both]),
        interlaced=packing != "rows" and (take.left.interlaced or any(is_combed(both[0]) for _, both in usable)),
        swapped=swapped,
    )
    pairs = [(index, capture.picture(left), capture.picture(right)) for index, (left, right) in usable]
    overlays = find_overlay([pair[1] for pair in pairs]), find_overlay([pair[2] for pair in pairs])
    return Clip(take, indices, capture, offset, overlays, samples=pairs)


def given_description(options: RigOptions, size: Size) -> Description | None:
    """The calibration that the options name, for pictures of this size."""
    focal_px, baseline_mm = options.focal_px, options.baseline_mm
    if focal_px is None:
        return Description.read(files) if (files := options.calibration) else None
    if baseline_mm is None or options.calibration:
        raise InputError("--focal-px", "it goes with --baseline-mm, in place of --calibration", "Give those two alone")
    return Description.of_rig(focal_px, baseline_mm, _stated_size(options) or size)


def _stated_size(options: RigOptions) -> Size | None:
    stated = options.calibration_size
    return None if stated is None else integers(stated, "--calibration-size", "WxH")  # type: ignore[return-value]


def fitting_calibrations(description: Description, capture: Capture, options: RigOptions) -> list[Calibration]:
    """The description fitted as raw, as rectified or as both: whatever the frames and options allow."""
    if stated := _stated_size(options):
        description = description.with_size(stated)
    raw = options.raw
    if raw and True not in description.kinds:
        raise InputError(description.origin, "it describes rectified frames only", "Give the raw cameras' calibration")
    fitted, errors = [], []
    for kind in [raw] if raw is not None and raw in description.kinds else description.kinds:
        try:
            squeeze = SQUEEZE[capture.packing]
            calibration = description.fit(kind, capture.eye_size, capture.crop, squeeze, options.baseline_mm)
            fitted.append(calibration.rectified() if raw is False else calibration)
        except InputError as error:
            errors.append(error)
    if not fitted:
        raise errors[0]
    return fitted


def _calibration(clip: Clip, options: FootageOptions) -> Calibration | None:
    description = given_description(options, clip.size) or clip.take.description()
    if description is None:
        if options.baseline_mm is not None:
            raise InputError("--baseline-mm", "there is no calibration for it to correct", "Give --focal-px too")
        return None
    candidates = fitting_calibrations(description, clip.capture, options)
    calibration = candidates[0] if len(candidates) == 1 else min(candidates, key=lambda c: _row_error(clip, c))
    if clip.indices[0] == 0 or len(clip.indices) > 1:
        log.info("Calibration from %s: %s.", description.origin, calibration.describe())
    return calibration


def _row_error(clip: Clip, calibration: Calibration) -> float:
    eyes = replace(clip, calibration=calibration).rectified(clip.samples[0])
    rows = match_features(*map(find_features, eyes))[:, 3]
    return float(np.median(np.abs(rows))) if len(rows) else np.inf


def with_known_rig(clip: Clip, known: Sequence[Calibration], raw: bool | None) -> Clip:
    """A clip that has no calibration of its own, under the only known one of its shape."""
    fitting = [calibration for calibration in known if same_shape(calibration.size, clip.size)]
    if clip.calibration is None and len(fitting) == 1:
        calibration = fitting[0].resized(clip.size)
        return replace(clip, calibration=calibration.rectified() if raw is False else calibration)
    return clip
