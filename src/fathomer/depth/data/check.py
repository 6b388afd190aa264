"""Whether stereo footage can teach depth."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from fathomer.core.arrays import Array, PathLike
from fathomer.core.concurrency import threaded_map
from fathomer.core.errors import InputError
from fathomer.depth.data.clip import Clip, Pair
from fathomer.depth.data.options import FootageOptions
from fathomer.depth.data.source import open_stereo
from fathomer.depth.matching import find_features, is_dark, match_features, refine_matches, sgbm
from fathomer.io.files import output_folder
from fathomer.io.images import resize, write_image
from fathomer.reports.colour_maps import colourise
from fathomer.reports.page import Report
from fathomer.reports.pictures import captioned, grid
from fathomer.reports.table import Table

_FEWEST_MATCHES = 12
_LAGS = range(-3, 4)
_EXACT_ROWS_PX = 0.1  # no other lag could line the rows up clearly better


@dataclass
class Check:
    """What was measured on some footage, in pixels of its rectified frames."""

    problems: list[str] = field(default_factory=list)
    frames: int = 0
    row_error_px: float | None = None
    disparity_px: tuple[float, float] | None = None  # low and high
    median_disparity_px: float | None = None
    time_offset: int = 0
    black_border_share: float = 0.0
    overlay_share: float = 0.0
    packing: str | None = None
    interlaced: bool = False
    calibration: str | None = None
    baseline_mm: float | None = None

    @property
    def ok(self) -> bool:
        """Whether training accepts it."""
        return not self.problems

    def require_ok(self, data: object) -> None:
        """Raise the first problem, if there is one."""
        if self.problems:
            cause, _, remedy = self.problems[0].partition(". ")
            raise InputError(data, cause, remedy)

    def to_json(self) -> dict[str, Any]:
        """As plain values."""
        return {"ok": self.ok, **asdict(self)}

    def table(self) -> Table:
        """For people."""
        low, high = self.disparity_px or (np.nan, np.nan)
        shown = self.to_json() | {"disparity_px": f"{low:.1f} to {high:.1f}"}
        return Table("Data check", ["", "value"], [item for item in shown.items() if item[0] != "problems"])

    def search_range_px(self, offset_px: float = 0.0) -> tuple[float, float]:
        """Disparities worth searching: what the samples show, with room for nearer and farther frames."""
        assert self.disparity_px is not None
        low, high = (value + offset_px for value in self.disparity_px)
        return 0.3 * low - offset_px, max(1.8 * high, high + 8) - offset_px


def _matches(clip: Clip, pairs: Sequence[Pair]) -> Array:
    def match(pair: Pair) -> Array:
        eyes = clip.rectified(pair)
        return refine_matches(*eyes, match_features(*map(find_features, eyes)))

    return np.concatenate(list(threaded_map(match, pairs)))


def _row_limit_px(clip: Clip) -> float:
    return max(2.0, 0.003 * clip.size[1])  # Hamlyn's rectified sequences reach 1.3 px


def _geometry_problem(clip: Clip, matches: Array) -> str | None:
    """The first thing that is wrong with how the two eyes line up."""
    if len(matches) < _FEWEST_MATCHES:
        return "The eyes have too little in common to be matched. Use sharp, textured frames of one scene"
    if np.percentile(np.abs(matches[:, 2:]), 80) < 0.25 or all(np.array_equal(*pair[1:]) for pair in clip.samples):
        return "Both eyes show the same picture. Check that the right eye was recorded and is not a copy of the left"
    rows = np.median(np.abs(matches[:, 3]))
    calibration = clip.calibration
    if rows > _row_limit_px(clip):
        if calibration is not None and calibration.raw is not None:
            return (
                f"After rectification the rows still differ by {rows:.1f} px, so the calibration does not fit. "
                "Use this rig's own calibration, or pass --rectified if these frames are rectified already"
            )
        return f"The pairs are not rectified: rows differ by {rows:.1f} px. Give the raw cameras' --calibration"
    offset = calibration.rig.disparity_offset_px if calibration else 0.0
    behind = np.mean(matches[np.abs(matches[:, 3]) <= _row_limit_px(clip), 2] + offset < -0.5)
    if behind > 0.1:
        return (
            f"The rows line up, but {behind:.0%} of the disparities are negative. These pairs are not rectified: "
            "give the raw cameras' --calibration"
        )
    return None


def _time_offset(clip: Clip) -> int:
    """By how many frames the right eye is late: the lag at which moving rows line up clearly best."""
    if len(clip.indices) < 2 * len(_LAGS):
        return 0
    errors = []
    for middle in clip.take.left.spread(clip.indices[len(_LAGS) : -len(_LAGS)] or clip.indices, 3):
        window = [index for lag in _LAGS if (index := middle + lag) <= clip.indices[-1]]
        pairs = [clip.rectified(pair) for pair in clip.pairs(window)]
        if len(pairs) == len(_LAGS):
            left, *rights = threaded_map(find_features, [pairs[len(_LAGS) // 2][0], *(pair[1] for pair in pairs)])
            rows = [np.abs(match_features(left, right)[:, 3]) for right in rights]
            errors.append([np.median(row) if len(row) >= _FEWEST_MATCHES else 100.0 for row in rows])
    if not errors:
        return 0
    mean = np.exp(np.log(np.maximum(errors, 0.01)).mean(axis=0))
    best, unshifted = int(mean.argmin()), mean[len(_LAGS) // 2]
    return _LAGS[best] if mean[best] < min(0.75 * unshifted, unshifted - 0.08, _row_limit_px(clip)) else 0


def check_clip(clip: Clip, timing: bool = True) -> Check:
    """Measure one clip on its sampled pairs."""
    matches = _matches(clip, clip.samples)
    result = Check(
        frames=len(clip.indices),
        black_border_share=float(np.mean([np.mean(is_dark(pair[1]) > 0) for pair in clip.samples])),
        overlay_share=0.0 if clip.overlays[0] is None else float(clip.overlays[0].mean()),
        packing=None if clip.take.right else clip.capture.packing,
        interlaced=clip.capture.interlaced,
        calibration=clip.calibration.describe() if clip.calibration else None,
        baseline_mm=clip.calibration.rig.baseline_mm if clip.calibration else None,
    )
    if len(matches):
        rows = np.abs(matches[:, 3])
        result.row_error_px = float(np.median(rows))
        low, median, high = np.percentile(matches[rows <= max(2 * result.row_error_px, 1), 2], [1, 50, 99]).tolist()
        result.disparity_px, result.median_disparity_px = (low, high), median
    problem = _geometry_problem(clip, matches)
    if problem is not None:
        exchanged = replace(clip, overlays=clip.overlays[::-1], samples=[(i, b, a) for i, a, b in clip.samples])
        if _geometry_problem(exchanged, _matches(exchanged, exchanged.samples[:4])) is None:
            problem = f"The eyes look swapped. {'Drop' if clip.capture.swapped else 'Pass'} --swap-eyes"
            if clip.calibration is None or clip.calibration.raw is None:
                problem += "; but raw, unrectified pairs show negative disparity too, and need their --calibration"
    if timing and (result.row_error_px or 0) > _EXACT_ROWS_PX and (lag := _time_offset(clip)):
        result.time_offset = lag + clip.time_offset
        problem = f"The eyes are out of step by {abs(lag)} in frames. Pass --time-offset {result.time_offset}"
    result.problems = [] if problem is None else [problem]
    return result


def require_usable(clip: Clip, data: PathLike, timing: bool = True) -> Check:
    """The clip's check, or an error that says why it cannot be used."""
    result = check_clip(clip, timing)
    result.require_ok(data if Path(data).name == clip.take.name else f"{data} ({clip.take.name})")
    return result


def _picture(clip: Clip, result: Check) -> Array:
    """A rectified pair with lines that should cross the same things in both, and its SGBM disparity."""
    scale = min(1.0, 480 / clip.size[0])
    size = round(clip.size[0] * scale), round(clip.size[1] * scale)
    left, right = (eye.copy() for eye in clip.rectified(clip.samples[len(clip.samples) // 2], size))
    low, high = result.disparity_px or (0.0, 1.0)
    margin = 0.3 * (high - low) + 4
    disparity = sgbm(left, right, (low - margin) * scale, (high + margin) * scale) / scale
    for eye in (left, right):
        for y in range(size[1] // 16, size[1], size[1] // 8 + 1):
            cv2.line(eye, (0, y), (size[0], y), (80, 255, 160))
    panels = (captioned(left, "left"), captioned(right, "right"), colourise(disparity, low, max(high, low + 1), "px"))
    return grid([resize(panel, (size[0], len(panel))) for panel in panels], 3)


def check(data: PathLike, out: PathLike | None = None, **source: Any) -> Check:
    """Measure footage, and say what stands in the way of training. With `out`, write a picture and a page."""
    clips = open_stereo(data, FootageOptions.of(source))
    checks = [check_clip(clip) for clip in clips]
    shown = next((i for i, one in enumerate(checks) if not one.ok), 0)
    result = replace(checks[shown], frames=sum(one.frames for one in checks))
    if len(clips) > 1:
        result.problems = [f"{c.take.name}: {p}" for c, one in zip(clips, checks, strict=True) for p in one.problems]
        if ranges := [one.disparity_px for one in checks if one.disparity_px]:
            result.disparity_px = min(low for low, _ in ranges), max(high for _, high in ranges)
            result.row_error_px = max(one.row_error_px or 0.0 for one in checks)
    if out is not None:
        picture = _picture(clips[shown], checks[shown])
        write_image(output_folder(out) / "check.png", picture)
        report = Report(f"Data check: {data}").text(". ".join(result.problems) or "This footage can teach depth.")
        report.tables(result.table()).picture(f"Rectified pair and disparity: {clips[shown].take.name}", picture)
        report.write(output_folder(out) / "report.html")
    return result
