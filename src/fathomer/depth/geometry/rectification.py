"""Moving images and points between a raw camera's frame and the rectified one."""

from functools import lru_cache

import cv2
import numpy as np

from fathomer.core.arrays import Array, Size, size_of
from fathomer.depth.geometry.cameras import Pinhole, ray_image
from fathomer.depth.geometry.rig import Calibration
from fathomer.io.images import resize

_OUTSIDE_PX = -10.0  # a position at which resampling finds nothing
_EDGE_SLACK_PX = 1.0  # a raw pixel this far beyond the rectified frame still takes the value at its edge


def rectify(image: Array, calibration: Calibration | None, eye: int = 0, size: Size | None = None) -> Array:
    """One eye's frame, rectified if it is raw, at `size`."""
    size = size or size_of(image)
    image = resize(image, size)
    if calibration is None or calibration.raw is None:
        return image
    raw_x, raw_y = rectifying_maps(calibration.resized(size), eye)
    return cv2.remap(image, raw_x, raw_y, cv2.INTER_LINEAR)


@lru_cache(maxsize=8)
def rectifying_maps(calibration: Calibration, eye: int) -> tuple[Array, Array]:
    """The raw x and y of every rectified pixel.

    Where the lens model has folded over they lie outside the frame, since it would draw a ghost of the picture there.
    """
    assert calibration.raw is not None
    camera, rectified = calibration.raw[eye], calibration.rig.eye(eye)
    models = cv2.fisheye if camera.lens_model == "fisheye" else cv2
    raw_x, raw_y = models.initUndistortRectifyMap(
        camera.matrix, np.array(camera.distortion), camera.rotation, rectified.matrix, calibration.size, cv2.CV_32FC1
    )
    folded = _cosine_to_axis(rectified, calibration.size, camera.rotation[:, 2]) < np.cos(np.arctan(camera.lens.reach))
    raw_x[folded] = raw_y[folded] = _OUTSIDE_PX
    return raw_x, raw_y


def _cosine_to_axis(camera: Pinhole, size: Size, axis: Array) -> Array:
    """For every pixel, the cosine of its ray's angle to a unit vector."""
    x = (np.arange(size[0], dtype=np.float32) - camera.centre_x_px) / camera.focal_px
    y = (np.arange(size[1], dtype=np.float32)[:, None] - camera.centre_y_px) / camera.focal_y_px
    axis_x, axis_y, axis_z = axis.tolist()
    return (x * axis_x + (y * axis_y + axis_z)) / np.sqrt(x**2 + (y**2 + 1))


def rectified_points(pixels: Array, calibration: Calibration, eye: int) -> Array:
    """Where N x 2 pixels of an eye's raw frame lie in its rectified one."""
    assert calibration.raw is not None
    camera = calibration.raw[eye]
    return calibration.rig.eye(eye).pixels(camera.rays(pixels) @ camera.rotation.T)


def raw_points(pixels: Array, calibration: Calibration, eye: int) -> Array:
    """The inverse of `rectified_points`."""
    assert calibration.raw is not None
    camera = calibration.raw[eye]
    return camera.pixels(calibration.rig.eye(eye).rays(pixels) @ camera.rotation)


@lru_cache(maxsize=4)
def unrectifying_maps(calibration: Calibration, rectified_size: Size) -> tuple[Array, Array]:
    """For every raw left pixel: its (x, y) in a rectified map of that size, and raw Z over rectified Z.

    The ratio is NaN where the pixel lies outside the rectified frame, or beyond the reach of the lens model.
    """
    assert calibration.raw is not None
    camera = calibration.raw[0]
    projection = calibration.resized(rectified_size).rig.matrix @ camera.rotation
    points = cv2.transform(ray_image(camera, calibration.size), projection)
    ratio = 1 / points[..., 2]
    positions = np.nan_to_num(points[..., :2] * ratio[..., None], copy=False, nan=_OUTSIDE_PX)
    width, height = rectified_size
    margin = 0.5 + _EDGE_SLACK_PX
    inside = cv2.inRange(positions, (-margin, -margin), (width - 1 + margin, height - 1 + margin))
    ratio[inside == 0] = np.nan
    return positions, ratio


def unrectify(values: Array, calibration: Calibration | None, size: Size) -> Array:
    """A map over the rectified frame, at any resolution, resampled to the given frame's pixels."""
    if calibration is None or calibration.raw is None:
        return cv2.resize(values, size, interpolation=cv2.INTER_LINEAR)
    positions, _ = unrectifying_maps(calibration.resized(size), size_of(values))
    return cv2.remap(values, positions, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def unrectified_depth(disparity_px: Array, calibration: Calibration, rectified_size: Size) -> Array:
    """Z in the camera of the given frame, from a disparity that `unrectify` brought from a map of that size."""
    depth = calibration.rig.depth_mm(disparity_px)
    if calibration.raw is not None:
        _, raw_over_rectified_z = unrectifying_maps(calibration, rectified_size)
        depth *= raw_over_rectified_z
    return depth
