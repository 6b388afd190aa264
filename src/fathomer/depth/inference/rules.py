"""The steps before and after a disparity is estimated, for one eye, for two and for an export.

They run on arrays or on tensors; `depth.image_ops` says how.
"""

from typing import NamedTuple

from fathomer.core.arrays import Size
from fathomer.depth.data.overlay import Overlay
from fathomer.depth.details import Scale
from fathomer.depth.geometry.rectification import rectifying_maps, unrectifying_maps
from fathomer.depth.geometry.rig import Calibration
from fathomer.depth.image_ops import OPENCV, Image, ImageOps, Map
from fathomer.depth.masks import outside_picture, under_overlay


class Estimate(NamedTuple):
    """Maps over the rectified frame, each at any resolution. Their values are in pixels of the given picture."""

    disparity: Map
    deviation: Map  # one standard deviation of the disparity

    @classmethod
    def of_network(cls, parallax: Map, relative_deviation: Map, scale: Scale) -> "Estimate":
        """From the maps that a one-eye network gives."""
        return cls(scale.disparity_px(parallax), parallax * relative_deviation * scale.gain_px)


class Maps(NamedTuple):
    """The maps of a `Prediction`."""

    disparity: Map
    depth: Map | None
    uncertainty: Map


def without_overlay(picture: Image, overlay: Overlay | None, ops: ImageOps = OPENCV) -> tuple[Image, Map]:
    """The picture with any burned-in marks blackened, and a mask of those and of all else that shows no scene."""
    if overlay is None:
        return picture, outside_picture(picture, ops)
    marks = under_overlay(picture, overlay.place, overlay.sharp_share, ops)
    shown = ops.blacken(picture, marks)
    return shown, marks | outside_picture(shown, ops)


def network_input(picture: Image, calibration: Calibration | None, size: Size, ops: ImageOps = OPENCV) -> Image:
    """The left picture at this size, and rectified if it is raw."""
    small = ops.shrink(picture, size)
    if calibration is None or calibration.raw is None:
        return small
    return ops.remap_image(small, *rectifying_maps(calibration.resized(size), 0))


def picture_maps(estimate: Estimate, hidden: Map, calibration: Calibration | None, ops: ImageOps = OPENCV) -> Maps:
    """An estimate in the pixels of the given picture. Those are the pixels of the mask `hidden`."""
    size = ops.size(hidden)
    own_disparity, deviation = (_unrectified(values, calibration, ops) for values in estimate)
    if calibration is None:
        disparity, uncertainty = ops.interpolate_all([own_disparity, deviation], size)
        return Maps(disparity, None, ops.hide(uncertainty, hidden))

    rig, zoom = calibration.rig, size[0] / calibration.size[0]
    own_parallax = own_disparity + rig.disparity_offset_px * zoom
    disparity, uncertainty, parallax = ops.interpolate_all([own_disparity, deviation, own_parallax], size)
    parallax = ops.hide(parallax, hidden | (parallax <= 0))  # such rays do not meet in front of the rig
    uncertainty /= parallax  # depth and parallax have the same relative error
    # Working in place spares arrays of the picture's size, which take longer to allocate than to compute.
    depth = ops.divide(rig.focal_px * rig.baseline_mm * zoom, parallax)
    if calibration.raw is not None:
        map_size = _fixed_size(estimate.deviation, ops)
        _, raw_over_rectified = unrectifying_maps(calibration.resized(map_size), map_size)
        depth *= ops.interpolate(ops.constant(raw_over_rectified), size)
    uncertainty *= depth
    return Maps(disparity, depth, uncertainty)


def _unrectified(values: Map, calibration: Calibration | None, ops: ImageOps) -> Map:
    """A map over the rectified frame as the raw camera sees it, at the same resolution."""
    if calibration is None or calibration.raw is None:
        return values
    size = _fixed_size(values, ops)
    positions, _ = unrectifying_maps(calibration.resized(size), size)
    return ops.remap(values, positions)


def _fixed_size(values: Map, ops: ImageOps) -> Size:
    """In plain numbers, even while an export is traced."""
    width, height = ops.size(values)
    return int(width), int(height)
