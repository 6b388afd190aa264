"""ROS messages, whether they come from a bag or from a running node: their types, their times and their images."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from fathomer.core.arrays import Array
from fathomer.io.images import check_size, decode_pixels

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")


class _Encoding(NamedTuple):
    sample: str  # a NumPy type
    channels: int
    to_rgb: int | None = None  # one of OpenCV's conversions


# OpenCV names a Bayer pattern after the second row's second and third pixels, and ROS after the first four.
_BAYER = {
    "rggb": cv2.COLOR_BayerBG2RGB,
    "bggr": cv2.COLOR_BayerRG2RGB,
    "gbrg": cv2.COLOR_BayerGR2RGB,
    "grbg": cv2.COLOR_BayerGB2RGB,
}
_ENCODINGS = {
    "mono8": _Encoding("u1", 1),
    "8uc1": _Encoding("u1", 1),
    "mono16": _Encoding("u2", 1),
    "16uc1": _Encoding("u2", 1),
    "32fc1": _Encoding("f4", 1),
    "rgb8": _Encoding("u1", 3),
    "8uc3": _Encoding("u1", 3, cv2.COLOR_BGR2RGB),  # cv_bridge passes an OpenCV image through under this name
    "rgb16": _Encoding("u2", 3),
    "bgr8": _Encoding("u1", 3, cv2.COLOR_BGR2RGB),
    "bgr16": _Encoding("u2", 3, cv2.COLOR_BGR2RGB),
    "rgba8": _Encoding("u1", 4, cv2.COLOR_RGBA2RGB),
    "bgra8": _Encoding("u1", 4, cv2.COLOR_BGRA2RGB),
    "8uc4": _Encoding("u1", 4, cv2.COLOR_BGRA2RGB),
    **dict.fromkeys(("uyvy", "yuv422"), _Encoding("u1", 2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuyv", "yuv422_yuy2"), _Encoding("u1", 2, cv2.COLOR_YUV2RGB_YUY2)),
    **{f"bayer_{pattern}8": _Encoding("u1", 1, code) for pattern, code in _BAYER.items()},
    **{f"bayer_{pattern}16": _Encoding("u2", 1, code) for pattern, code in _BAYER.items()},
}


def message_type(message: Any) -> str | None:
    """As ROS 2 writes it, such as "sensor_msgs/msg/Image". None for what is no message."""
    package, *modules = type(message).__module__.split(".")
    if "msg" in modules:  # where rclpy keeps its classes
        return f"{package}/msg/{type(message).__name__}"
    return getattr(message, "__msgtype__", None)


def stamp_s(message: Any) -> float:
    """Zero if the message has no stamp, or its driver left it empty."""
    stamp = getattr(getattr(message, "header", None), "stamp", None)
    return 0.0 if stamp is None else stamp.sec + stamp.nanosec / 1e9


def message_pixels(message: Any) -> Array:
    """The stored values of an Image or a CompressedImage, as H x W or H x W x 3 (RGB). ValueError if it is unusable.

    It takes the place of cv_bridge, for a message from rclpy or rosbags.
    """
    if not hasattr(message, "encoding"):
        return decode_pixels(bytes(message.data), "the compressed image")
    if message.encoding.lower() not in _ENCODINGS:
        raise ValueError(f"the encoding {message.encoding} is not supported")
    check_size((message.width, message.height), "the image")
    encoding = _ENCODINGS[message.encoding.lower()]
    byte_order = ">" if message.is_bigendian else "<"
    rows = np.frombuffer(bytes(message.data), byte_order + encoding.sample).reshape(message.height, -1)
    pixels = rows[:, : message.width * encoding.channels].astype(encoding.sample)
    pixels = pixels.reshape(message.height, message.width, encoding.channels)
    if encoding.to_rgb is not None:
        return cv2.cvtColor(pixels, encoding.to_rgb)
    return pixels[..., 0] if encoding.channels == 1 else pixels
