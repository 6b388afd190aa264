"""Refusing calibrations that no real rig has. Nearly always, one of their numbers is in another unit."""

import math

from fathomer.core.arrays import Size
from fathomer.core.errors import InputError
from fathomer.depth.geometry.cameras import StereoCameras

SMALLEST_BASELINE_MM = 1.0  # the narrowest stereo endoscopes have about 1.2 mm
LARGEST_BASELINE_MM = 3000.0  # wider than a vehicle, and less than an endoscope's millimetres taken for metres
_NARROWEST_VIEW_DEG = 2.0  # a stereo microscope's
_WIDEST_VIEW_DEG = 150.0  # as a pinhole of that focal length would see, which a fisheye of 200 degrees stays under
_LONGEST_PIXEL = 4.0  # in its own widths; squeezed eyes and single fields have 2


def is_plausible_baseline(baseline_mm: float) -> bool:
    """Whether a stereo rig can be this wide.

    >>> is_plausible_baseline(4.1), is_plausible_baseline(0.0041)
    (True, False)
    """
    return SMALLEST_BASELINE_MM <= baseline_mm <= LARGEST_BASELINE_MM


def require_plausible_baseline(baseline_mm: float, origin: object, remedy: str) -> None:
    """Refuse a baseline that cannot be in millimetres."""
    if is_plausible_baseline(baseline_mm):
        return
    cause = (
        f"a baseline of {baseline_mm:.4g} mm is not plausible, since rigs have "
        f"{SMALLEST_BASELINE_MM:.0f} to {LARGEST_BASELINE_MM:.0f} mm"
    )
    if is_plausible_baseline(1000 * baseline_mm):
        cause += f"; if that number is in metres, it means {1000 * baseline_mm:.6g} mm"
    raise InputError(origin, cause, remedy)


def require_plausible_view(cameras: StereoCameras, size: Size, origin: object) -> None:
    """Refuse focal lengths and principal points that cannot be in pixels of frames of this size."""
    remedy = "Give the focal length in pixels, not in millimetres or as a share of the frame"
    for camera in (cameras.left, cameras.right):
        focal_x, focal_y = camera.focal_px, camera.focal_y_px
        view_deg = math.degrees(2 * math.atan(size[0] / 2 / focal_x))
        if not _NARROWEST_VIEW_DEG <= view_deg <= _WIDEST_VIEW_DEG:
            cause = (
                f"a focal length of {focal_x:.4g} px is not plausible, "
                f"since a frame {size[0]} px wide would span {view_deg:.1f} degrees"
            )
            raise InputError(origin, cause, remedy)
        if not 1 / _LONGEST_PIXEL <= focal_y / focal_x <= _LONGEST_PIXEL:
            cause = f"focal lengths of {focal_x:.4g} px in x and {focal_y:.4g} px in y are not plausible together"
            raise InputError(origin, cause, remedy)
        if max(abs(camera.centre_x_px), abs(camera.centre_y_px)) <= 1:
            cause = f"a principal point of {camera.centre_x_px:g}, {camera.centre_y_px:g} is the frame's corner"
            raise InputError(origin, cause, "Give it in pixels from the top left, not from the middle or as a share")
