"""Which part of a navigation log belongs to each frame: by name, by number, by time or by row."""

import re
from collections.abc import Sequence
from pathlib import PureWindowsPath

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.errors import InputError
from fathomer.io.files import IMAGE_SUFFIXES
from fathomer.sonar.mapping.navigation.log import NavigationLog
from fathomer.sonar.mapping.options import NavigationOptions
from fathomer.sonar.mapping.poses import HEADING, LOG_SCALE

_SHORT_GAP_S = 2.0  # always bridged
_GAP_INTERVALS = 3.0  # a gap of up to this many usual intervals is bridged too
_SAME_MOMENT_S = 0.002  # logs round their times
_SAME_SPAN_SHARE = 0.5


def at_frames(
    log: NavigationLog,
    names: Sequence[str],
    times_s: Array,
    options: NavigationOptions,
) -> tuple[list[Array], Array]:
    """Each reading's poses at the frames, with NaN where there is none, and the frames' times.

    `names` and `times_s` are of the whole recording. A frame without a time gets that of its row.
    """
    if log.frames is not None:
        rows = _rows_of_frames(log, log.frames, names)
    elif _shares_clock(log, times_s, options):
        moments_s = times_s + options.navigation_offset_s
        return [_interpolated(log.times_s, one.poses, moments_s, options) for one in log.readings], times_s
    elif len(log.times_s) == len(names):
        rows = np.arange(len(names))
    else:
        raise _mismatch(log, times_s)
    options.refuse(["navigation_offset_s", "navigation_gap_s"], "the navigation is matched by frame, not by time")

    has_row = rows >= 0
    poses = [np.where(has_row[:, None], reading.poses[rows], np.nan) for reading in log.readings]
    return poses, np.where(np.isnan(times_s) & has_row, log.times_s[rows], times_s)


def _shares_clock(log: NavigationLog, times_s: Array, options: NavigationOptions) -> bool:
    """Whether the log's times cover frames.

    A video's times may be only nominal. So a log with one row for each frame must also span about the same time.
    """
    moments_s = times_s + options.navigation_offset_s
    frames_covered = _share_within(moments_s, log.times_s)
    if frames_covered and len(log.times_s) == len(times_s) > 1:
        rows_covered = _share_within(log.times_s, moments_s)
        if min(frames_covered, rows_covered) < _SAME_SPAN_SHARE:
            cause = "it has one row for each frame, but its times only partly overlap the frames'"
            raise InputError(log.source, cause, "Add a frame column, or cut the log to the frames' times")
    return frames_covered > 0


def _share_within(times_s: Array, span_s: Array) -> float:
    """The share of some times that lie between the first and the last of others."""
    if np.isnan(span_s).all():
        return 0.0
    first_s, last_s = np.nanmin(span_s) - _SAME_MOMENT_S, np.nanmax(span_s) + _SAME_MOMENT_S
    return float(np.mean((times_s >= first_s) & (times_s <= last_s)))


def _mismatch(log: NavigationLog, times_s: Array) -> InputError:
    counts = f"it has {len(log.times_s)} rows for {len(times_s)} frames"
    if np.isnan(log.times_s).all():
        return InputError(log.source, counts, "Add a frame column, counting from 0, or a time column")
    if np.isnan(times_s).all():
        remedy = "Add a frame column, or put the frames' times in a frames.csv beside them"
        return InputError(log.source, f"{counts}, and the frames have no times", remedy)
    cause = (
        f"its times, {np.nanmin(log.times_s):.1f} to {np.nanmax(log.times_s):.1f} s, hold none of the frames', "
        f"{np.nanmin(times_s):.1f} to {np.nanmax(times_s):.1f} s"
    )
    return InputError(log.source, cause, "Give the difference between the clocks with --navigation-offset")


def _interpolated(times_s: Array, poses: Array, moments_s: Array, options: NavigationOptions) -> Array:
    """Poses at other moments. Positions and headings may come in different rows, and have different gaps."""
    result = np.zeros((len(moments_s), 4))
    for axis in range(LOG_SCALE):
        known = np.flatnonzero(np.isfinite(times_s + poses[:, axis]))
        known = known[np.unique(times_s[known], return_index=True)[1]]
        values = np.unwrap(poses[known, axis]) if axis == HEADING else poses[known, axis]
        result[:, axis] = _between_samples(times_s[known], values, moments_s, options.navigation_gap_s)
    return result


def _between_samples(times_s: Array, values: Array, moments_s: Array, longest_gap_s: float | None) -> Array:
    """Linear interpolation, with NaN before the first sample, after the last, and in long gaps."""
    if not len(times_s):
        return np.full(len(moments_s), np.nan)
    if longest_gap_s is None:
        usual_s = float(np.median(np.diff(times_s))) if len(times_s) > 1 else 0.0
        longest_gap_s = max(_SHORT_GAP_S, _GAP_INTERVALS * usual_s)
    bounds_s = np.r_[-np.inf, times_s, np.inf]
    following = np.searchsorted(times_s, moments_s) + 1
    since_s, until_s = moments_s - bounds_s[following - 1], bounds_s[following] - moments_s
    usable = (since_s + until_s <= longest_gap_s) | (np.minimum(since_s, until_s) <= _SAME_MOMENT_S)
    return np.where(usable, np.interp(moments_s, times_s, values), np.nan)


def _rows_of_frames(log: NavigationLog, cells: list[str], names: Sequence[str]) -> Array:
    """Each frame's row, or -1. A whole number is a frame's position, or its file's name without the suffix."""
    by_name = _rows_by_name(log, cells, names)
    numbers = [_whole_number(cell) for cell in cells if cell]
    if None in numbers:
        if (by_name < 0).all():
            cause = f"its frames, such as {max(cells)}, are not among the recording's, such as {names[0]}"
            raise InputError(log.source, cause, "Count frames from 0, or name their files")
        return by_name

    by_number = _rows_by_name(log, cells, [str(number) for number in range(len(names))])
    numbers_fit, names_fit = (by_number >= 0).sum() == len(numbers), (by_name >= 0).sum() == len(numbers)
    if numbers_fit and names_fit and (by_number != by_name).any():
        cause = "its frame numbers could count from 0 or be the names of the files, and the two differ"
        raise InputError(log.source, cause, "Write the files' names with their suffix")
    if numbers_fit:
        return by_number
    if names_fit or (by_name >= 0).all():  # the recording may be a part of what the log covers
        return by_name
    cause = f"frame {max(number or 0 for number in numbers)} is not among the recording's {len(names)}"
    raise InputError(log.source, cause, "Count frames from 0, or name their files")


def _rows_by_name(log: NavigationLog, cells: list[str], names: Sequence[str]) -> Array:
    rows: dict[str | int, int] = {}
    for row, cell in enumerate(cells):
        if cell and rows.setdefault(_key(cell), row) != row:
            raise InputError(log.source, f"frame {cell} has two rows", "Keep one of them")
    return np.array([rows.get(_key(name), -1) for name in names])


def _key(name: str) -> str | int:
    """What 500, 00500, 500.png and frames/500.PNG have in common."""
    path = PureWindowsPath(name.lower())  # it knows both kinds of slash
    stem = path.stem if path.suffix in IMAGE_SUFFIXES else path.name
    number = _whole_number(stem)
    return stem if number is None else number


def _whole_number(text: str) -> int | None:
    """The value of 12, or of 12.0 as a spreadsheet writes it."""
    match = re.fullmatch(r"(\d{1,30})(?:[.,]0+)?", text)
    return int(match[1]) if match else None
