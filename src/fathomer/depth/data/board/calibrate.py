"""From footage of a board to a calibration file, or to the reason why its views make none."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from fathomer.core.arrays import PathLike, Size
from fathomer.core.concurrency import threaded_map
from fathomer.core.errors import InputError
from fathomer.core.progress import tracked
from fathomer.depth.data.board.adjustment import CAMERAS, TRANSLATION, Fit, fit_rig
from fathomer.depth.data.board.patterns import Board, View, parse_board
from fathomer.depth.data.clip import Clip
from fathomer.depth.data.options import BoardOptions, FootageOptions
from fathomer.depth.data.source import open_stereo
from fathomer.depth.geometry.lenses import LensModel
from fathomer.depth.geometry.plausibility import require_plausible_baseline
from fathomer.io.files import replacing
from fathomer.io.frames import spread
from fathomer.io.results import result_file
from fathomer.reports.table import Table

_MOST_FRAMES = 150
_MOST_VIEWS = 40
_FEWEST_VIEWS = 5
_SAME_VIEW = 0.005  # corners that moved by less than this share of the frame's width show nothing new
_WORST_ERROR_PX = 2.0
_GOOD_ERROR_PX = 0.3  # where the standard lens model fits this well, the fisheye one is not tried
_CLEARLY_BETTER = 0.8  # the share of the standard model's error under which the fisheye one is taken
_OUTLIER_RATIO = 3.0  # a view with this many times the median error is blurred, or its eyes are out of step
_LEAST_OUTLIER_PX = 0.75
# The largest standard deviations that are accepted. They assume a flat board and independent errors.
_FOCAL_SHARE = 0.01
_PRINCIPAL_POINT_SHARE = 0.01  # of the frame's width
_BASELINE_SHARE = 0.01
_FORWARD_SHARE = 0.05  # of the baseline; an error in how far one camera is ahead turns the whole rectified view


class Estimate(NamedTuple):
    """One of the rig's parameters."""

    name: str
    unit: str
    value: float
    deviation: float  # one standard deviation
    limit: float  # the largest deviation that is accepted


@dataclass(frozen=True)
class BoardCalibration:
    """What `calibrate` wrote, and how well the views determine it."""

    path: Path
    views: int
    error_px: float  # root mean square, of the corners' reprojection
    focal_px: float
    baseline_mm: float
    lens: LensModel
    estimates: list[Estimate]
    view_errors_px: dict[str, float]  # by the frame's name
    left_out_px: dict[str, float]  # likewise, of the views that fitted far worse than the rest

    @property
    def verdict(self) -> str:
        """The conclusion, in a plain sentence."""
        return (
            f"Wrote {self.path}: {self.views} views determine the rig, with the {self.lens} lens model, "
            f"and their corners fit it to {self.error_px:.2f} px."
        )

    def to_json(self) -> dict[str, Any]:
        """As plain values."""
        return asdict(self) | {"estimates": [estimate._asdict() for estimate in self.estimates]}

    def tables(self) -> list[Table]:
        """The parameters and the views, for people."""
        parameters = [(f"{one.name} ({one.unit})", one.value, one.deviation, one.limit) for one in self.estimates]
        views = [(name, error, "used") for name, error in self.view_errors_px.items()]
        views += [(name, error, "left out") for name, error in self.left_out_px.items()]
        return [
            Table("The rig", ["Parameter", "Value", "Standard deviation", "Its limit"], parameters),
            Table("The views", ["Frame", "Error of its corners (px, lower is better)", ""], views),
        ]


def calibrate(data: PathLike, board: str, out: PathLike, overwrite: bool = False, **options: Any) -> BoardCalibration:
    """Calibrate a rig and write an OpenCV file, in millimetres and with the image size.

    It is refused unless the views determine the rig, which takes a board at several tilts and all over the frame.
    """
    settings, pattern = BoardOptions.of(options), parse_board(board)
    if Path(out).suffix.lower() not in (".yaml", ".yml", ".json", ".xml"):
        raise InputError(out, "the suffix names no calibration format", "End the name in .yaml")
    out = result_file(out, [data], overwrite)
    clip = open_stereo(data, settings.as_group(FootageOptions), calibrated=False)[0]
    views = _distinct_views(clip, pattern, data)
    try:
        fit, views, left_out_px = _fit_without_outliers(views, clip.size, settings.lens)
    except (cv2.error, ValueError):
        raise _undetermined(data, "no rig fits them") from None
    estimates = _estimates(fit, clip.size)
    _require_sound(fit, estimates, data)
    _write(out, fit, clip.size)
    return BoardCalibration(
        path=out,
        views=len(views),
        error_px=fit.error_px,
        focal_px=float(fit.matrices()["M1"][0, 0]),
        baseline_mm=float(np.linalg.norm(fit.parameters[TRANSLATION])),
        lens=fit.lens_model,
        estimates=estimates,
        view_errors_px={view.name: float(error) for view, error in zip(views, fit.view_errors_px, strict=True)},
        left_out_px=left_out_px,
    )


def _distinct_views(clip: Clip, board: Board, data: PathLike) -> list[View]:
    """A board that is held still repeats one view, which would make the rig seem better determined than it is."""
    positions = clip.spread(_MOST_FRAMES)
    searched = tracked(threaded_map(board.view, clip.pairs(positions)), "Finding the board", len(positions))
    found = [view for view in searched if view is not None]
    if len(found) < _FEWEST_VIEWS:
        cause = f"both eyes show the board in only {len(found)} of {len(positions)} frames"
        raise InputError(data, cause, f"Check --board, and film it from {_FEWEST_VIEWS} or more angles")
    distinct: list[View] = []
    for view in found:
        if not any(_is_same_view(view, earlier, clip.size) for earlier in distinct):
            distinct.append(view)
    if len(distinct) < _FEWEST_VIEWS:
        raise _undetermined(data, f"the board is seen in only {len(distinct)} different poses")
    return [distinct[index] for index in spread(range(len(distinct)), _MOST_VIEWS)]


def _is_same_view(a: View, b: View, size: Size) -> bool:
    return np.array_equal(a.corners_mm, b.corners_mm) and bool(np.abs(a.left - b.left).max() < _SAME_VIEW * size[0])


def _fit_without_outliers(
    views: Sequence[View],
    size: Size,
    lens: LensModel | None,
) -> tuple[Fit, list[View], dict[str, float]]:
    """The fit, the views that it rests on, and the errors of the others."""
    fit = fit_rig(views, size, lens or "standard")
    if lens is None and fit.error_px > _GOOD_ERROR_PX:
        fisheye = fit_rig(views, size, "fisheye")
        if fisheye.error_px < _CLEARLY_BETTER * fit.error_px:
            fit = fisheye
    limit_px = max(_OUTLIER_RATIO * float(np.median(fit.view_errors_px)), _LEAST_OUTLIER_PX)
    scored = list(zip(views, fit.view_errors_px.tolist(), strict=True))
    kept = [view for view, error in scored if error <= limit_px]
    if len(kept) == len(views) or len(kept) < _FEWEST_VIEWS:
        return fit, list(views), {}
    fit, kept, left_out_later = _fit_without_outliers(kept, size, lens)
    return fit, kept, {view.name: error for view, error in scored if error > limit_px} | left_out_later


def _estimates(fit: Fit, size: Size) -> list[Estimate]:
    estimates = []
    for side, place in zip(("left", "right"), CAMERAS, strict=True):
        focal, _, centre_x, centre_y = fit.parameters[place][:4].tolist()
        focal_sd, _, centre_x_sd, centre_y_sd = fit.deviations[place][:4].tolist()
        estimates += [
            Estimate(f"{side} focal length", "px", focal, focal_sd, _FOCAL_SHARE * abs(focal)),
            Estimate(f"{side} principal point's x", "px", centre_x, centre_x_sd, _PRINCIPAL_POINT_SHARE * size[0]),
            Estimate(f"{side} principal point's y", "px", centre_y, centre_y_sd, _PRINCIPAL_POINT_SHARE * size[0]),
        ]
    sideways, _, backward = fit.parameters[TRANSLATION].tolist()
    sideways_sd, _, backward_sd = fit.deviations[TRANSLATION].tolist()
    return [
        *estimates,
        Estimate("right camera's shift to the right", "mm", -sideways, sideways_sd, _BASELINE_SHARE * abs(sideways)),
        Estimate("right camera's shift forward", "mm", -backward, backward_sd, _FORWARD_SHARE * abs(sideways)),
    ]


def _require_sound(fit: Fit, estimates: Sequence[Estimate], data: PathLike) -> None:
    if not fit.error_px < _WORST_ERROR_PX:
        cause = f"the corners fit only to {fit.error_px:.1f} px"
        raise InputError(data, cause, "Use sharp, synchronised frames of a flat board")
    uncertain = [
        f"the {one.name} is {one.value:.3g} +- {one.deviation:.2g} {one.unit} (limit {one.limit:.2g})"
        for one in sorted(estimates, key=lambda one: one.limit / one.deviation)
        if not one.deviation <= one.limit
    ]
    if uncertain:
        raise _undetermined(data, ", and ".join(uncertain[:2]))
    baseline_mm = float(np.linalg.norm(fit.parameters[TRANSLATION]))
    require_plausible_baseline(baseline_mm, "--board", "Give the size of a square in millimetres")


def _undetermined(data: PathLike, reason: str) -> InputError:
    remedy = "Film the board in more poses: tilted by 20 to 45 degrees in every direction, near, far and in each corner"
    return InputError(data, f"these views do not determine the rig: {reason}", remedy)


def _write(out: Path, fit: Fit, size: Size) -> None:
    values = {"image_width": size[0], "image_height": size[1], "lens_model": fit.lens_model, "units": "mm"}
    storage = cv2.FileStorage(out.suffix.lower(), cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    for name, value in (values | fit.matrices() | {"error_px": fit.error_px}).items():
        storage.write(name, value)
    with replacing(out) as scratch:
        scratch.write_text(storage.releaseAndGetString(), encoding="utf-8")
