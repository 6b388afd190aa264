"""The calibration of some footage: the one that the options name, in the reading that fits its frames."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from fathomer.core.arrays import Array, Size
from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.core.settings import integers
from fathomer.depth.data.alignment import FEWEST_MATCHES, Alignment, find_problem, match_pairs
from fathomer.depth.data.capture import SQUEEZE, Capture
from fathomer.depth.data.options import RigOptions
from fathomer.depth.geometry.description import Description, calibration_of
from fathomer.depth.geometry.formats.assembly import Reading
from fathomer.depth.geometry.formats.finding import named_files
from fathomer.depth.geometry.formats.reader import CalibrationFiles
from fathomer.depth.geometry.rig import Calibration
from fathomer.depth.matching import Matches

_NEEDING_A_CALIBRATION = ("calibration_size", "calibration_crop", "lens", "baseline_mm")


class _Candidate(NamedTuple):
    reading: Reading
    alignment: Alignment


def calibration_for(
    options: RigOptions,
    capture: Capture,
    pictures: tuple[Array, Array] | None = None,
    prefer_raw: bool = True,
    pixel_aspect: float = 1.0,
) -> Calibration | None:
    """The calibration that the options name, for pictures that were captured so; None if they name none.

    With both eyes' `pictures`, it is refused unless it lines them up. Without, `prefer_raw` decides between the raw
    and the rectified cameras of a file that has both.
    """
    description = describe(options, given_files(options), capture, pixel_aspect)
    if description is None:
        return None
    matches = None if pictures is None else match_pairs([pictures])
    calibration = choose(description, lambda: matches, prefer_raw)
    if matches is not None and len(matches.left) >= FEWEST_MATCHES:
        problem = find_problem(matches, calibration, capture.picture_size, capture.swapped)
        if problem is not None:
            raise InputError(description.origin, *problem)
    return calibration


def given_files(options: RigOptions) -> CalibrationFiles:
    """The calibration files that the options name, if they name any."""
    given = options.calibration
    if given is None or isinstance(given, Calibration):
        return {}
    paths = given if isinstance(given, list | tuple) else [given]
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        remedy = "Pass a path, a list of paths, or a Calibration from read_calibration or Calibration.from_matrices"
        raise InputError("calibration", f"this {type(given).__name__} is not a calibration", remedy)
    return named_files(paths)


def describe(
    options: RigOptions,
    files: CalibrationFiles,
    capture: Capture,
    pixel_aspect: float = 1.0,
    left_folder: str = "",
) -> Description | None:
    """The rig in the options or else in these files, in every reading that suits the options and the frames' size."""
    size: Size | None = None
    if options.calibration_size is not None:
        width, height = integers(options.calibration_size, "--calibration-size", "WxH")
        size = width, height
    if options.focal_px is not None:
        description = _without_a_file(options, size, capture, pixel_aspect)
    elif isinstance(options.calibration, Calibration):
        description = Description.of_calibration(options.calibration, options.baseline_mm)
    elif files:
        description = Description.of_files(files, options.baseline_mm)
    else:
        options.refuse(_NEEDING_A_CALIBRATION, because="neither --calibration nor --focal-px gives a rig")
        return None
    description = description.for_left_folder(left_folder).of_kind(options.raw).with_lens(options.lens).with_size(size)
    if options.calibration_crop is not None:
        left, top, width, height = integers(options.calibration_crop, "--calibration-crop", "X,Y,W,H")
        description = description.cropped((left, top, width, height))
    return description.fitted(capture.eye_size, capture.crop, SQUEEZE[capture.packing])


def _without_a_file(options: RigOptions, size: Size | None, capture: Capture, pixel_aspect: float) -> Description:
    if options.focal_px is None or options.baseline_mm is None or options.calibration is not None:
        raise InputError("--focal-px", "it goes with --baseline-mm, in place of --calibration", "Give those two alone")
    if size is not None:
        return Description.of_rig(options.focal_px, options.baseline_mm, size)
    if options.calibration_crop is not None:
        cause = "with --focal-px, the principal point is the middle of the frames before they were cropped"
        raise InputError("--calibration-crop", cause, "Give their size with --calibration-size WxH")
    return Description.of_rig(options.focal_px, options.baseline_mm, capture.picture_size, pixel_aspect)


def choose(
    description: Description,
    find_matches: Callable[[], Matches | None],
    prefer_raw: bool = True,
    announce: bool = True,
) -> Calibration:
    """The reading that lines the eyes up best, or else the likeliest. Matches are found only if there is a choice."""
    readings = sorted(description.readings, key=lambda reading: reading.is_raw != prefer_raw)
    matches = find_matches() if len({calibration_of(reading) for reading in readings}) > 1 else None
    chosen = readings[0] if matches is None or len(matches.left) < FEWEST_MATCHES else _best(readings, matches)
    calibration = description.settle(chosen)
    if announce:
        log.info("Calibration from %s: %s.", description.origin, calibration.describe())
    if announce and chosen.scaled_from is not None:
        log.info(
            "It is scaled from %dx%d, as for resized frames. If they were cropped, pass --calibration-crop X,Y,W,H.",
            *chosen.scaled_from,
        )
    return calibration


def _best(readings: Sequence[Reading], matches: Matches) -> Reading:
    size = calibration_of(readings[0]).size
    candidates = [_Candidate(reading, Alignment.of(matches, calibration_of(reading))) for reading in readings]
    raw = [candidate for candidate in candidates if candidate.reading.is_raw]
    finalists = [candidate for candidate in candidates if not candidate.reading.is_raw]
    if raw:
        finalists.append(_best_raw(raw, size))
    finalists.sort(key=lambda one: (not one.alignment.gives_depth(size), one.alignment.row_error_px))
    best = finalists[0]
    for other in finalists[1:]:
        if other.alignment.gives_depth(size) and other.alignment.is_clearly_better_than(best.alignment):
            best = other
    return best.reading


def _best_raw(candidates: Sequence[_Candidate], size: Size) -> _Candidate:
    """The likeliest, unless the footage favours another by a wide margin."""
    best = candidates[0]
    for other in candidates[1:]:
        only_other_works = other.alignment.gives_depth(size) and not best.alignment.gives_depth(size)
        if only_other_works or other.alignment.is_clearly_better_than(best.alignment):
            best = other
    other_lenses = [other for other in candidates if other.reading.lens_model != best.reading.lens_model]
    lens_is_settled = all(best.alignment.is_clearly_better_than(other.alignment) for other in other_lenses)
    # If neither lens fits, the check refuses the footage with a better reason than the choice between them.
    if lens_is_settled or not best.alignment.gives_depth(size):
        return best._replace(reading=replace(best.reading, lens_is_open=False))
    return best
