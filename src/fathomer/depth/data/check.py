"""Whether stereo footage can give depth."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from fathomer.core.arrays import PathLike
from fathomer.core.concurrency import threaded_map
from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.depth.data import check_page
from fathomer.depth.data.alignment import (
    FEWEST_MATCHES,
    SAME_PICTURE,
    Alignment,
    Problem,
    find_problem,
    good_rows_px,
    match_pair,
    row_limit_px,
)
from fathomer.depth.data.clip import Clip, Pair
from fathomer.depth.data.options import FootageOptions
from fathomer.depth.data.source import open_stereo
from fathomer.depth.data.timing import choose_moments, find_lag
from fathomer.depth.matching import Matches, is_dark
from fathomer.io.results import Results
from fathomer.reports.table import Table

_PLENTY_OF_MATCHES = 200  # with this many, more samples would not change the verdict
_EXACT_ROWS_PX = 0.1  # no other lag could line the rows up clearly better
# Disparities worth searching, as shares of the lowest and highest that the samples show.
_FARTHEST_SHARE = 0.3
_NEAREST_SHARE = 1.8
_LEAST_ROOM_PX = 8


@dataclass
class Check:
    """What was measured on some footage. Disparities are in pixels of its rectified frames."""

    problems: list[str] = field(default_factory=list)  # each gives a cause, and after it a remedy
    warnings: list[str] = field(default_factory=list)  # likewise, but the footage is accepted
    frames: int = 0
    matches: int = 0
    row_error_px: float | None = None
    row_limit_px: float | None = None
    good_rows_px: float | None = None
    raw_row_error_px: float | None = None  # before rectifying, for raw frames
    disparity_px: tuple[float, float] | None = None  # low and high
    median_disparity_px: float | None = None
    depth_mm: tuple[float, float] | None = None  # near and far
    time_offset: int = 0
    black_border_share: float = 0.0
    overlay_share: float = 0.0
    packing: str | None = None
    interlaced: bool = False
    calibration: str | None = None
    baseline_mm: float | None = None

    @property
    def ok(self) -> bool:
        """Whether Fathomer accepts it."""
        return not self.problems

    @property
    def verdict(self) -> str:
        """The conclusion, in plain sentences."""
        if self.problems:
            return "FAILED: this footage cannot give depth as it is. " + ". ".join(self.problems) + "."
        if self.warnings:
            return "Passed, with a warning. " + ". ".join(self.warnings) + "."
        if self.calibration is None:
            return "Passed. Without a calibration, this footage gives disparity in pixels, and no millimetres."
        return "Passed: this footage can give depth in millimetres."

    def require_ok(self, data: object) -> None:
        """Raise the first problem, if there is one."""
        if self.problems:
            cause, _, remedy = self.problems[0].rpartition(". ")
            raise InputError(data, cause, remedy)

    def to_json(self) -> dict[str, Any]:
        """As plain values."""
        return {"ok": self.ok, **asdict(self)}

    def table(self) -> Table:
        """The figures in words, each with its unit and its limit."""
        row_limits = "-"
        if self.row_limit_px is not None:
            row_limits = f"good under {self.good_rows_px:.1f} px, refused over {self.row_limit_px:.1f} px"
        rows = [
            ("Pairs", self.frames, ""),
            ("Calibration", self.calibration or "none", "needed for millimetres"),
            ("Points matched between the eyes", self.matches, f"at least {FEWEST_MATCHES}"),
            ("Row difference between the eyes", _amount(self.row_error_px, "px"), row_limits),
            ("Row difference before rectifying", _amount(self.raw_row_error_px, "px"), "usually more than after"),
            ("Disparity of the matched points", _span(self.disparity_px, "px"), "must give a positive depth"),
            ("Depth of the matched points", _span(self.depth_mm, "mm"), "should be what you expect"),
            ("Lag of the right eye", f"{self.time_offset} frames", "0, or the --time-offset given"),
            ("Black border", f"{self.black_border_share:.0%} of the frame", "left out"),
            ("Burned-in overlay", f"{self.overlay_share:.0%} of the frame", "left out"),
            ("Both eyes in one frame", self.packing or "no", ""),
            ("Interlaced", "yes, so one field is used" if self.interlaced else "no", ""),
        ]
        return Table("Measurements", ["Figure", "Measured", "Limit"], [row for row in rows if row[1] is not None])

    def search_range_px(self, offset_px: float = 0.0) -> tuple[float, float]:
        """Disparities worth searching: what the samples show, with room for nearer and farther frames."""
        assert self.disparity_px is not None
        low, high = (value + offset_px for value in self.disparity_px)
        return _FARTHEST_SHARE * low - offset_px, max(_NEAREST_SHARE * high, high + _LEAST_ROOM_PX) - offset_px


def _amount(value: float | None, unit: str) -> str | None:
    return None if value is None else f"{value:.2f} {unit}"


def _span(values: tuple[float, float] | None, unit: str) -> str | None:
    return None if values is None else f"{values[0]:.1f} to {values[1]:.1f} {unit}"


def check(data: PathLike, out: PathLike | None = None, overwrite: bool = False, **options: Any) -> Check:
    """Measure footage, and say what stands in the way of depth. With `out`, write a picture and a page there.

    >>> from fathomer.depth import simulate_stereo
    >>> result = check(simulate_stereo("footage", 1, 2, (160, 128)))
    >>> result.ok, result.baseline_mm
    (True, 5.0)
    """
    clips = open_stereo(data, FootageOptions.of(options))
    inputs = [data, *(clip.files for clip in clips)]
    with Results(out, "depth check", inputs=inputs, files=check_page.FILES, overwrite=overwrite) as results:
        checks = [check_clip(clip) for clip in clips]
        shown = next((index for index, one in enumerate(checks) if not one.ok), 0)
        result = checks[0] if len(checks) == 1 else _combined(checks, [clip.take.name for clip in clips], shown)
        if results.wanted:
            is_good = None if result.ok and result.warnings else result.ok
            picture = check_page.draw(clips[shown], checks[shown].disparity_px)
            check_page.write(results, f"Data check: {data}", result.verdict, is_good, result.table(), picture)
    return result


def require_usable(clip: Clip, data: PathLike, timing: bool = True, quick: bool = False) -> Check:
    """The clip's check, or an error that says why it cannot be used. Its warnings are logged."""
    result = check_clip(clip, timing, quick)
    origin = data if clip.take.name in (str(data), Path(data).name) else f"{data} ({clip.take.name})"
    result.require_ok(origin)
    for warning in result.warnings:
        log.warning("%s: %s.", origin, warning)
    return result


def check_clip(clip: Clip, timing: bool = True, quick: bool = False) -> Check:
    """Measure one clip on its sampled pairs. `timing` looks for a lag.

    With `quick`, a few of the samples are enough if they leave no doubt that the footage is good.
    """
    moments = _matches_of(clip, choose_moments(clip))
    matches = Matches.together(list(moments.values()))
    if not (quick and _is_plainly_good(clip, matches)):
        others = _matches_of(clip, [pair for pair in clip.samples if pair.position not in moments])
        matches = Matches.together([*moments.values(), *others.values()])
    result = _measured(clip, matches)
    problem: Problem | None
    if all(np.array_equal(pair.left, pair.right) for pair in clip.samples) and len(matches.left):
        problem = SAME_PICTURE
    else:
        problem = find_problem(matches, clip.calibration, clip.size, clip.capture.swapped)
    lag = None
    if timing and (result.row_error_px or 0) > _EXACT_ROWS_PX:
        lag = find_lag(clip, moments, afresh=problem is not None)
    if lag is not None:
        offset = clip.time_offset + lag.frames
        if lag.is_certain or problem is not None:
            result.time_offset = offset
            problem = Problem(
                f"The eyes are out of step by {abs(lag.frames)} in frames", f"Pass --time-offset {offset}"
            )
        else:
            result.warnings.append(
                "The eyes may be out of step, but the scene moves too steadily to tell that from a drifted "
                f"calibration. If they were not recorded together, pass --time-offset {offset}"
            )
    if problem is not None:
        result.problems.append(str(problem))
    elif result.row_error_px is not None and result.row_error_px > good_rows_px(clip.size):
        result.warnings.append(str(_poor_rows(clip, result.row_error_px)))
    return result


def _matches_of(clip: Clip, pairs: Sequence[Pair]) -> dict[int, Matches]:
    """By each pair's position."""
    found = threaded_map(match_pair, map(clip.blanked, pairs))
    return {pair.position: matches for pair, matches in zip(pairs, found, strict=True)}


def _is_plainly_good(clip: Clip, matches: Matches) -> bool:
    return (
        len(matches.left) >= _PLENTY_OF_MATCHES
        and Alignment.of(matches, clip.calibration).row_error_px <= good_rows_px(clip.size)
        and find_problem(matches, clip.calibration, clip.size, clip.capture.swapped) is None
    )


def _poor_rows(clip: Clip, row_error_px: float) -> Problem:
    what = "rectification" if clip.calibration is None else "calibration"
    cause = (
        f"The {what} is poor: rows differ by {row_error_px:.1f} px, where a good one stays under "
        f"{good_rows_px(clip.size):.1f} px, so depth will be less accurate"
    )
    if clip.is_raw:
        return Problem(cause, "Calibrate the rig again")
    return Problem(cause, "Calibrate the rig again; or, if these frames are raw, give the raw cameras' --calibration")


def _measured(clip: Clip, matches: Matches) -> Check:
    calibration, overlay = clip.calibration, clip.overlays[0]
    result = Check(
        frames=len(clip.indices),
        matches=len(matches.left),
        row_limit_px=row_limit_px(clip.size),
        good_rows_px=good_rows_px(clip.size),
        time_offset=clip.time_offset,
        black_border_share=float(np.mean([cv2.mean(is_dark(pair.left))[0] / 255 for pair in clip.samples])),
        overlay_share=0.0 if overlay is None else float(overlay.mean()),
        packing=clip.capture.packing if clip.take.right is None else None,
        interlaced=clip.capture.interlaced,
        calibration=None if calibration is None else calibration.describe(),
        baseline_mm=None if calibration is None else calibration.rig.baseline_mm,
    )
    alignment = Alignment.of(matches, calibration)
    if not np.isfinite(alignment.row_error_px):
        return result
    result.row_error_px = alignment.row_error_px
    sound_disparities = alignment.disparities_within(max(2 * alignment.row_error_px, 1))
    low, result.median_disparity_px, high = np.percentile(sound_disparities, [1, 50, 99]).tolist()
    result.disparity_px = low, high
    if clip.is_raw:
        result.raw_row_error_px = Alignment.of(matches, None).row_error_px
    if calibration is not None and low + calibration.rig.disparity_offset_px > 0:
        near, far = calibration.rig.depth_mm(np.array([high, low])).tolist()
        result.depth_mm = near, far
    return result


def _combined(checks: Sequence[Check], names: Sequence[str], shown: int) -> Check:
    """Several takes as one: all their findings, the worst rows and the widest ranges, and else those of one take."""
    named = list(zip(names, checks, strict=True))
    return replace(
        checks[shown],
        problems=[f"{name}: {problem}" for name, one in named for problem in one.problems],
        warnings=[f"{name}: {warning}" for name, one in named for warning in one.warnings],
        frames=sum(one.frames for one in checks),
        row_error_px=max((one.row_error_px for one in checks if one.row_error_px is not None), default=None),
        disparity_px=_widest([one.disparity_px for one in checks]),
        depth_mm=_widest([one.depth_mm for one in checks]),
    )


def _widest(ranges: Sequence[tuple[float, float] | None]) -> tuple[float, float] | None:
    known = [one for one in ranges if one is not None]
    return (min(low for low, _ in known), max(high for _, high in known)) if known else None
