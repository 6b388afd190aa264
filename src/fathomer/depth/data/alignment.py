"""How well two eyes line up under a calibration, judged on matched features.

The features are matched once, in the pictures as they were filmed. Trying a calibration then only moves those points,
so that several can be compared on the same evidence.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fathomer.core.arrays import Array, Size
from fathomer.core.concurrency import threaded_map
from fathomer.depth.geometry.rectification import raw_points, rectified_points
from fathomer.depth.geometry.rig import Calibration
from fathomer.depth.matching import Matches, find_features, match_features, refine_matches

FEWEST_MATCHES = 12

_STILL_PX = 0.25  # a match that moves less than this shows no parallax
_LOWEST_PARALLAX_PX = -0.5  # a point at infinity has none, give or take the error of a match
_MOST_BEHIND = 0.1  # the share of matches that may be mistakes along a row
_TELLING_DIFFERENCE_PX = 0.3  # a match favours one of two alignments if its row errors differ by this
_MISMATCH_PX = 5.0  # a match that is further off than this under both favours neither
_CLEAR_MAJORITY = 0.8


class Problem(NamedTuple):
    """Why footage cannot give depth, in one sentence, and what to do about it. Neither ends in a full stop."""

    cause: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.cause}. {self.remedy}"


SAME_PICTURE = Problem(
    "Both eyes show the same picture",
    "Check that the right eye was recorded and is not a copy of the left",
)
RECTIFIED_ALREADY = Problem(
    "The rows line up better untouched than rectified with this calibration, so it does not fit these frames",
    "If they are rectified already, give their own rectified calibration (P1 and P2), or use the raw frames",
)


def row_limit_px(size: Size) -> float:
    """The row error past which footage is refused. Within one study, Open-CAS's rig drifted by 3 px in 576 rows."""
    return max(2 + 0.0025 * size[1], 0.006 * size[1])


def good_rows_px(size: Size) -> float:
    """The row error past which a calibration is called poor. Hamlyn's rectified sequences reach 1.3 px."""
    return max(1.5, 0.0015 * size[1])


def match_pair(pictures: tuple[Array, Array]) -> Matches:
    """The matches of a left and a right picture."""
    left, right = pictures
    return refine_matches(left, right, match_features(find_features(left), find_features(right)))


def match_pairs(pictures: Iterable[tuple[Array, Array]]) -> Matches:
    """The matches of one or more pairs of left and right pictures, together."""
    return Matches.together(list(threaded_map(match_pair, pictures)))


@dataclass(frozen=True)
class Alignment:
    """Where matches lie after rectification."""

    row_shifts_px: (
        Array  # signed, in the pixels of the pictures as filmed; infinite where the lens model does not reach
    )
    disparities_px: Array  # in rectified pixels
    offset_px: float = 0.0  # of the principal points, which adds to each disparity
    starts: tuple[int, ...] = ()  # as in `Matches`

    @classmethod
    def of(cls, matches: Matches, calibration: Calibration | None) -> "Alignment":
        """Without a calibration, or with one of rectified frames, the matches are taken as they are."""
        if calibration is None or calibration.raw is None:
            offset_px = 0.0 if calibration is None else calibration.rig.disparity_offset_px
            return cls(matches.shifts[:, 1], matches.shifts[:, 0], offset_px, matches.starts)
        left, right = rectified_points(matches.left, calibration, 0), rectified_points(matches.right, calibration, 1)
        # Errors are measured in the raw frame, or a calibration that shrank the picture would seem to fit better.
        on_left_row = np.column_stack([right[:, 0], left[:, 1]])
        distances = np.linalg.norm(raw_points(on_left_row, calibration, 1) - matches.right, axis=1)
        shifts = np.nan_to_num(np.copysign(distances, left[:, 1] - right[:, 1]), nan=np.inf)
        return cls(shifts, left[:, 0] - right[:, 0], calibration.rig.disparity_offset_px, matches.starts)

    @property
    def row_errors_px(self) -> Array:
        """How far each match lies from its row."""
        return np.abs(self.row_shifts_px)

    @property
    def row_error_px(self) -> float:
        """The median; infinite without matches."""
        return float(np.median(self.row_errors_px)) if len(self.row_errors_px) else np.inf

    def disparities_within(self, row_error_px: float) -> Array:
        """Those of the matches that lie on one row to within this."""
        return self.disparities_px[self.row_errors_px <= row_error_px]

    def share_behind(self, size: Size) -> float:
        """The share of the matches on one row whose rays do not meet in front of the rig."""
        parallax = self.disparities_within(row_limit_px(size)) + self.offset_px
        return float(np.mean(parallax < _LOWEST_PARALLAX_PX)) if len(parallax) else 0.0

    def gives_depth(self, size: Size) -> bool:
        """Whether the rows line up, and the scene lies in front of the rig."""
        return self.row_error_px <= row_limit_px(size) and self.share_behind(size) <= _MOST_BEHIND

    @property
    def row_scatter_px(self) -> Array:
        """As `row_errors_px`, without the shift that all of a pair's matches share, as when a rig has drifted."""
        scatter = []
        for shifts in np.split(self.row_shifts_px, self.starts):
            reached = shifts[np.isfinite(shifts)]
            scatter.append(np.abs(shifts - np.median(reached)) if len(reached) else np.abs(shifts))
        return np.concatenate(scatter)

    def is_clearly_better_than(self, other: "Alignment") -> bool:
        """The scatter decides, since a drift can make a wrong calibration the nearer one. On a tie, the errors do."""
        own_scatter, others_scatter = self.row_scatter_px, other.row_scatter_px
        if _mostly_lower(others_scatter, own_scatter):
            return False
        return _mostly_lower(own_scatter, others_scatter) or _mostly_lower(self.row_errors_px, other.row_errors_px)


def _mostly_lower(first_px: Array, second_px: Array) -> bool:
    """Whether a clear majority of the matches that tell two alignments apart favour the first."""
    is_sound = np.minimum(first_px, second_px) < _MISMATCH_PX
    wins = np.count_nonzero(is_sound & (first_px + _TELLING_DIFFERENCE_PX < second_px))
    losses = np.count_nonzero(is_sound & (second_px + _TELLING_DIFFERENCE_PX < first_px))
    return bool(wins >= FEWEST_MATCHES and wins >= _CLEAR_MAJORITY * (wins + losses))


def find_problem(matches: Matches, calibration: Calibration | None, size: Size, swapped: bool) -> Problem | None:
    """The first thing that is wrong with how the eyes line up. `swapped` says whether the user has swapped them."""
    if len(matches.left) < FEWEST_MATCHES:
        return Problem("The eyes have too little in common to be matched", "Use sharp, textured frames of one scene")
    if np.percentile(np.abs(matches.shifts), 80) < _STILL_PX:
        return SAME_PICTURE
    problem = _geometry_problem(matches, calibration, size)
    if problem is None or _geometry_problem(matches.exchanged(), calibration, size) is not None:
        return problem
    swap = "drop --swap-eyes" if swapped else "pass --swap-eyes"
    if problem is RECTIFIED_ALREADY:
        return Problem(problem.cause, f"{problem.remedy}; if they are raw, the eyes look swapped, so {swap}")
    remedy = swap.capitalize()
    if calibration is None or calibration.raw is None:
        remedy += "; but cameras whose principal points differ look the same, and need their own --calibration"
    return Problem("The eyes look swapped", remedy)


def lines_up_better_untouched(matches: Matches, rectified: Alignment, size: Size) -> bool:
    """Whether frames that were taken for raw ones have been rectified already."""
    untouched = Alignment.of(matches, None)
    return untouched.row_error_px <= row_limit_px(size) and untouched.is_clearly_better_than(rectified)


def _geometry_problem(matches: Matches, calibration: Calibration | None, size: Size) -> Problem | None:
    alignment = Alignment.of(matches, calibration)
    rows_px, limit_px = alignment.row_error_px, row_limit_px(size)
    is_raw = calibration is not None and calibration.raw is not None
    if is_raw and lines_up_better_untouched(matches, alignment, size):
        return RECTIFIED_ALREADY
    if rows_px > limit_px and is_raw:
        return Problem(
            f"After rectification the rows still differ by {rows_px:.1f} px, so the calibration does not fit",
            "Use this rig's own calibration; if the frames were cropped since, say how with --calibration-crop",
        )
    if rows_px > limit_px:
        return Problem(
            f"The pairs are not rectified: rows differ by {rows_px:.1f} px",
            "Give the raw cameras' --calibration",
        )
    if not alignment.gives_depth(size):
        return Problem(
            f"The rows line up, but {alignment.share_behind(size):.0%} of the disparities are negative, "
            "as they are when the cameras' principal points differ",
            "Give this rig's own --calibration, which states those",
        )
    return None
