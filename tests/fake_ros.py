"""Enough of ROS 2's Python packages to run the guide's nodes. Spinning delivers frames from the guide's own files."""

import sys
from array import array
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from fathomer.io.images import as_image


def message_class(package, name):
    return type(name, (SimpleNamespace,), {"__module__": f"{package}.msg._{name.lower()}"})


Image = message_class("sensor_msgs", "Image")
ProjectedSonarImage = message_class("marine_acoustic_msgs", "ProjectedSonarImage")


def header(seconds):
    return SimpleNamespace(stamp=SimpleNamespace(sec=seconds, nanosec=0), frame_id="sensor")


def image_message(pixels, seconds=1):
    height, width = pixels.shape[:2]
    encoding, data = "bgr8" if pixels.ndim == 3 else "mono8", array("B", np.atleast_3d(pixels)[..., ::-1].tobytes())
    return Image(header=header(seconds), height=height, width=width, encoding=encoding, is_bigendian=0, data=data)


def ping_message(samples, bearings_rad, ranges_m, seconds=1):
    return ProjectedSonarImage(
        header=header(seconds),
        beam_directions=[SimpleNamespace(x=0.0, y=-np.sin(bearing), z=np.cos(bearing)) for bearing in bearings_rad],
        ranges=array("f", ranges_m),
        image=SimpleNamespace(dtype=0, is_bigendian=False, data=array("B", samples.tobytes())),
    )


def _messages(kind, topic):
    if kind is Image:
        eye = "left" if "left" in topic else "right"
        return [image_message(as_image(file)) for file in sorted(Path("footage", eye).glob("*.png"))]
    images = [as_image(file, grey=True) for file in sorted(Path("dive").glob("*.png"))]
    ranges, beams = images[0].shape
    geometry = np.linspace(-1, 1, beams), np.linspace(1, 15, ranges)
    return [ping_message(image, *geometry, seconds) for seconds, image in enumerate(images, 1)]


class Node:
    def __init__(self, name):
        self.callbacks, self.published = [], []

    def create_subscription(self, kind, topic, callback, qos):
        self.callbacks.append((callback, [_messages(kind, topic)]))

    def create_publisher(self, kind, topic, qos):
        return SimpleNamespace(publish=self.published.append)

    def get_logger(self):
        return SimpleNamespace(info=self.published.append, warning=print)


def _synchroniser(subscribers, queue_size, slop):
    node, messages = subscribers[0][0], [of_topic for _, of_topic in subscribers]
    return SimpleNamespace(registerCallback=lambda callback: node.callbacks.append((callback, messages)))


def _spin(node):
    for callback, topics in node.callbacks:
        for messages in zip(*topics, strict=True):
            callback(*messages)
    assert node.published


def install(monkeypatch):
    modules = {
        "rclpy": {"init": lambda: None, "create_node": Node, "spin": _spin},
        "rclpy.qos": {"qos_profile_sensor_data": None},
        "sensor_msgs.msg": {"Image": Image},
        "marine_acoustic_msgs.msg": {"ProjectedSonarImage": ProjectedSonarImage},
        "message_filters": {
            "Subscriber": lambda node, kind, topic, qos_profile: (node, _messages(kind, topic)),
            "ApproximateTimeSynchronizer": _synchroniser,
        },
    }
    for name, contents in modules.items():
        monkeypatch.setitem(sys.modules, name, SimpleNamespace(**contents))
