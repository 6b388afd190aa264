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


def row_limit_px(size: Size) -> float:
    """The row error past which footage is refused. Within one study, Open-CAS's rig drifted by 3 px in 576 rows."""
    return 2 + 0.0025 * size[1]


def good_rows_px(size: Size) -> float:
    """The row error past which a calibration is called poor, since stereo matching begins to suffer."""
    return max(1.0, 0.0015 * size[1])


def match_pairs(pictures: Iterable[tuple[Array, Array]]) -> Matches:
    """The matches of one or more pairs of left and right pictures, together."""

    def match(pair: tuple[Array, Array]) -> Matches:
        left, right = pair
        return refine_matches(left, right, match_features(find_features(left), find_features(right)))

    found = list(threaded_map(match, pictures))
    return Matches(np.concatenate([one.left for one in found]), np.concatenate([one.right for one in found]))


@dataclass(frozen=True)
class Alignment:
    """Where matches lie after rectification."""

    row_shifts_px: (
        Array  # signed, in the pixels of the pictures as filmed; infinite where the lens model does not reach
    )
    disparities_px: Array  # in rectified pixels
    offset_px: float = 0.0  # of the principal points, which adds to each disparity

    @classmethod
    def of(cls, matches: Matches, calibration: Calibration | None) -> "Alignment":
        """Without a calibration, or with one of rectified frames, the matches are taken as they are."""
        if calibration is None or calibration.raw is None:
            offset_px = 0.0 if calibration is None else calibration.rig.disparity_offset_px
            return cls(matches.shifts[:, 1], matches.shifts[:, 0], offset_px)
        left, right = rectified_points(matches.left, calibration, 0), rectified_points(matches.right, calibration, 1)
        # Errors are measured in the raw frame, or a calibration that shrank the picture would seem to fit better.
        on_left_row = np.column_stack([right[:, 0], left[:, 1]])
        distances = np.linalg.norm(raw_points(on_left_row, calibration, 1) - matches.right, axis=1)
        shifts = np.nan_to_num(np.copysign(distances, left[:, 1] - right[:, 1]), nan=np.inf)
        return cls(shifts, left[:, 0] - right[:, 0], calibration.rig.disparity_offset_px)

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

    def is_clearly_better_than(self, other: "Alignment") -> bool:
        """Whether most of the matches that tell the two apart lie nearer to their rows in this one."""
        own, others = self.row_errors_px, other.row_errors_px
        is_sound = np.minimum(own, others) < _MISMATCH_PX
        wins = np.count_nonzero(is_sound & (own + _TELLING_DIFFERENCE_PX < others))
        losses = np.count_nonzero(is_sound & (others + _TELLING_DIFFERENCE_PX < own))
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
    remedy = "Drop --swap-eyes" if swapped else "Pass --swap-eyes"
    if calibration is None or calibration.raw is None:
        remedy += "; but cameras whose principal points differ look the same, and need their own --calibration"
    return Problem("The eyes look swapped", remedy)


SAME_PICTURE = Problem(
    "Both eyes show the same picture",
    "Check that the right eye was recorded and is not a copy of the left",
)


def _geometry_problem(matches: Matches, calibration: Calibration | None, size: Size) -> Problem | None:
    alignment = Alignment.of(matches, calibration)
    rows_px, limit_px = alignment.row_error_px, row_limit_px(size)
    is_raw = calibration is not None and calibration.raw is not None
    untouched = Alignment.of(matches, None)
    if is_raw and untouched.row_error_px <= limit_px and untouched.is_clearly_better_than(alignment):
        return Problem(
            f"The rows line up better untouched ({untouched.row_error_px:.2f} px) than rectified with this calibration "
            f"({rows_px:.2f} px), so it does not fit these frames",
            "If they are rectified already, give their own rectified calibration (P1 and P2), or use the raw frames",
        )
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
