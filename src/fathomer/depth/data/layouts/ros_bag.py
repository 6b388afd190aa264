"""ROS 1 and ROS 2 bags: two image topics, or one that holds both eyes, with the calibration in `camera_info`."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.depth.data.pairing import side_and_rest
from fathomer.depth.data.take import Request, Take
from fathomer.depth.geometry.formats.entries import entries_of
from fathomer.depth.geometry.formats.finding import files_beside
from fathomer.depth.geometry.formats.reader import CalibrationFiles
from fathomer.io.bags import Bag, BagImages, is_bag
from fathomer.io.ros_messages import IMAGE_TYPES

_INFO_TYPES = ("sensor_msgs/msg/CameraInfo",)
_DERIVED_IMAGES = re.compile("depth|disparity|confidence|mask", re.IGNORECASE)
_NUMBERED_CAMERA = re.compile(r"(cam|camera|infra|fisheye)_?(\d)")
_BASELINE_TERM = 3  # in P: minus the focal length times the camera's place to the right of the first


def takes(request: Request) -> list[Take]:
    """The one take in a bag."""
    if not is_bag(request.path):
        return []
    bag = Bag(request.path)
    topics = [bag.one_topic(IMAGE_TYPES, topic) for topic in request.topics] or _image_topics(bag)
    if len(topics) > 2:
        raise InputError("--topic", "stereo footage has two topics at most", "Name the left one, and then the right")
    infos = _camera_infos(bag, topics)
    if len(topics) == 2 and infos and _first_is_on_the_right(infos):
        log.info("%s: its camera_info puts %s on the left, so that is the left eye.", bag.path, topics[1])
        topics, infos = topics[::-1], infos[::-1]

    def calibration_files() -> CalibrationFiles:
        if _is_stereo(infos):
            return {bag.path: entries_of({"left": infos[0], "right": infos[1]})}
        if infos:
            log.warning("%s: its camera_info holds no baseline, so it is not a stereo calibration.", bag.path)
        return files_beside(bag.path)

    left = BagImages(bag, topics[0])
    right = BagImages(bag, topics[1]) if len(topics) == 2 else None
    return [Take(bag.path.name, left, right, calibration_files, raw=False if _is_rectified(topics[0]) else None)]


def _is_rectified(topic: str) -> bool:
    return re.search(r"(?<![a-z])rect", topic.lower()) is not None


def _image_topics(bag: Bag) -> list[str]:
    """The left and the right topic, or the only one."""
    every = bag.topics_of(IMAGE_TYPES)
    pictures = [topic for topic in every if not _DERIVED_IMAGES.search(topic)] or every
    if len(pictures) == 1:
        return pictures
    twins = _twins(pictures)
    rigs = {_common_start(*pair) for pair in twins}
    if len(rigs) != 1:
        remedy = "Name the left one with --topic, and repeat that for the right"
        raise InputError(bag.path, f"its image topics are: {', '.join(every) or 'none'}", remedy)

    def preference(pair: list[str]) -> tuple[bool, bool, bool]:
        """One rig's images may be stored in several forms."""
        return "color" in pair[0], _is_rectified(pair[0]), "compressed" not in pair[0]

    return max(twins, key=preference)


def _twins(topics: Sequence[str]) -> list[list[str]]:
    """The pairs of topics whose names differ only in their side or their camera's number, the left one first."""
    by_rest: dict[str, dict[int, str]] = {}
    for topic in topics:
        side, rest = side_and_rest(topic)
        numbered = _NUMBERED_CAMERA.search(topic.lower())
        if side is None and numbered:
            side, rest = int(numbered[2]), topic[: numbered.start(2)] + topic[numbered.end(2) :]
        if side is not None:
            by_rest.setdefault(rest, {})[side] = topic
    return [[sides[side] for side in sorted(sides)] for sides in by_rest.values() if len(sides) == 2]


def _camera_infos(bag: Bag, image_topics: Sequence[str]) -> list[dict[str, Any]]:
    """Both eyes' first CameraInfo, or none."""
    available = bag.topics_of(_INFO_TYPES)
    if len(image_topics) == 2 and available:
        chosen = [_nearest(available, topic) for topic in image_topics]
    else:
        twins = _twins(available)
        chosen = twins[0] if len(twins) == 1 else []
    if len(set(chosen)) != 2:
        return []
    messages = [next(bag.messages(topic, [0]))[1] for topic in chosen]
    return [] if any(message is None for message in messages) else [_fields(message) for message in messages]


def _nearest(info_topics: Sequence[str], image_topic: str) -> str:
    """A camera publishes its CameraInfo in the namespace of its images."""
    return max(info_topics, key=lambda topic: len(_common_start(topic, image_topic)))


def _common_start(first: str, second: str) -> str:
    shared = takewhile(lambda letters: letters[0] == letters[1], zip(first, second, strict=False))
    return first[: len(list(shared))]


def _fields(message: Any) -> dict[str, Any]:
    """A CameraInfo for the images that the camera really sends, which may be a region of its sensor."""
    stated = {name.lower(): value for name, value in vars(message).items()}  # ROS 1 has K, and ROS 2 has k
    fields = {name: stated[name] for name in ("width", "height", "distortion_model", "binning_x", "r")}
    matrix, projection = stated["k"].reshape(3, 3).copy(), stated["p"].reshape(3, 4).copy()
    region = message.roi
    if region.width and region.height:
        fields |= {"width": region.width, "height": region.height}
        matrix[:2, 2] -= region.x_offset, region.y_offset
        projection[:2, 2] -= region.x_offset, region.y_offset
    distortion = stated["d"] if len(stated["d"]) else [0.0] * 5
    return fields | {"k": matrix, "p": projection.ravel(), "d": distortion}


def _first_is_on_the_right(infos: Sequence[dict[str, Any]]) -> bool:
    return bool(infos[1]["p"][_BASELINE_TERM] > infos[0]["p"][_BASELINE_TERM])


def _is_stereo(infos: Sequence[dict[str, Any]]) -> bool:
    return bool(infos) and bool(infos[1]["p"][_BASELINE_TERM] != infos[0]["p"][_BASELINE_TERM])
