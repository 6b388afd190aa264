"""The sonar topic of a ROS bag."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.errors import InputError
from fathomer.io.bags import Bag, BagImages, TopicSource
from fathomer.io.ros_messages import IMAGE_TYPES
from fathomer.sonar.recordings.formats.oculus_messages import HEADER_BYTES, Header
from fathomer.sonar.recordings.formats.ros_messages import DECODERS, DEFINITIONS, RAW_TYPE, ping_time_s
from fathomer.sonar.recordings.polar import Ping

_RAW_MESSAGES_TRIED = 50  # an Oculus that is switched on pings within this many


class BagPings(TopicSource[Ping]):
    """One topic of sonar messages."""

    def __init__(self, bag: Bag, topic: str) -> None:
        super().__init__(bag, topic)
        self._type = bag.topics[topic].type
        self._positions, times_s = [], []
        for position, (time_s, message) in enumerate(bag.messages(topic)):
            if self._type == RAW_TYPE and not _is_raw_ping(message):
                continue  # a raw topic also has the driver's requests and the sonar's replies
            self._positions.append(position)
            times_s.append(ping_time_s(message) or time_s)
        if not times_s:
            raise InputError(bag.path, f"its topic {topic} holds no Oculus ping", "Name another with --topic")
        self._times_s = np.array(times_s)

    def __len__(self) -> int:
        return len(self._positions)

    @property
    def times_s(self) -> Array:
        return self._times_s

    def read(self, indices: Sequence[int]) -> Iterator[Ping | None]:
        return super().read([self._positions[index] for index in indices])

    def decode(self, message: Any) -> Ping:
        return DECODERS[self._type](message)


def _is_raw_ping(message: Any) -> bool:
    return message is not None and Header.parse(message.data[:HEADER_BYTES].tobytes()).is_ping


def _has_raw_pings(bag: Bag, topic: str) -> bool:
    first = range(min(bag.topics[topic].messages, _RAW_MESSAGES_TRIED))
    return any(_is_raw_ping(message) for _, message in bag.messages(topic, first))


def open_bag(path: Path, topic: str | None) -> BagPings | BagImages:
    """The named topic. By default a driver's pings come before its raw bytes, and those before any image."""
    bag = Bag(path, DEFINITIONS)
    if topic is None:
        found = (
            bag.topics_of(DECODERS.keys() - {RAW_TYPE})
            or [name for name in bag.topics_of([RAW_TYPE]) if _has_raw_pings(bag, name)]
            or bag.topics_of(IMAGE_TYPES)
        )
        if not found:
            types = ", ".join(sorted({one.type for one in bag.topics.values()})) or "none"
            remedy = "Record the driver's pings as marine_acoustic_msgs/ProjectedSonarImage, or as images"
            raise InputError(path, f"it has no sonar or image topic that can be read; its types are: {types}", remedy)
        if len(found) > 1:
            raise InputError(path, f"the sonar could be any of {', '.join(found)}", "Name one with --topic")
        topic = found[0]
    topic = bag.one_topic([*DECODERS, *IMAGE_TYPES], topic, what="sonar and image")
    if bag.topics[topic].type in IMAGE_TYPES:
        return BagImages(bag, topic, grey=True)
    return BagPings(bag, topic)
