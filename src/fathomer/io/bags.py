"""ROS 1 and ROS 2 bags: their topics, their messages with times, and their images."""

import io
import threading
from abc import abstractmethod
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fathomer.core.arrays import Array, Size
from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.io.frames import Frames, Source, frame_interval_s, spread
from fathomer.io.images import as_image, stored_size
from fathomer.io.intensity import SCALE_SAMPLES, white_level
from fathomer.io.ros_messages import IMAGE_TYPES, message_pixels, stamp_s

T = TypeVar("T")

_WORTH_SKIPPING = 8  # messages; reading fewer is quicker than seeking


def is_bag(path: Path) -> bool:
    """By its name, or by a ROS 2 folder's metadata."""
    return path.suffix.lower() in (".bag", ".mcap", ".db3", ".zstd") or (path / "metadata.yaml").is_file()


class Topic(NamedTuple):
    """What a bag's index says about a topic."""

    type: str  # as ROS 2 writes it, such as "sensor_msgs/msg/Image"
    messages: int


class Bag:
    """A bag whose index has been read."""

    def __init__(self, path: Path, definitions: Mapping[str, str] | None = None) -> None:
        """`definitions` are the texts of message types, by name, for older ROS 2 bags, which do not hold them."""
        self.path, self._definitions = path, definitions or {}
        self._recorded_ns: dict[str, list[int]] = defaultdict(list)  # by topic, as far as it has been read
        self._lock = threading.Lock()
        with self._reader() as reader:
            self.topics = {
                name: Topic(info.msgtype, info.msgcount) for name, info in reader.topics.items() if info.msgcount
            }

    @cached_property
    def _typestore(self) -> Any:
        from rosbags.typesys import Stores, get_types_from_msg, get_typestore

        store = get_typestore(Stores.LATEST)
        for name, text in self._definitions.items():
            store.register(get_types_from_msg(text, name))
        return store

    @contextmanager
    def _reader(self) -> Iterator[Any]:
        try:
            from rosbags.highlevel import AnyReader, AnyReaderError
        except ImportError:
            raise InputError(self.path, "reading bags needs rosbags", "Install Fathomer's ros extra") from None
        try:
            with AnyReader([self.path], default_typestore=self._typestore) as reader:
                yield reader
        except AnyReaderError as error:
            remedy = "Name a ROS 2 bag by its folder, or reindex it with ROS's own tools"
            raise InputError(self.path, f"not a readable bag ({error})", remedy) from None

    def topics_of(self, types: Collection[str]) -> list[str]:
        """The names of the topics that have one of these types."""
        return [name for name, topic in self.topics.items() if topic.type in types]

    def one_topic(self, types: Collection[str], named: str | None, what: str = "image") -> str:
        """The topic of these types that the user named, or else the only one."""
        found = self.topics_of(types)
        chosen = [name for name in found if named is None or name.strip("/") == named.strip("/")]
        if len(chosen) != 1:
            raise InputError(self.path, f"its {what} topics are: {', '.join(found) or 'none'}", "Name one with --topic")
        return chosen[0]

    def messages(self, topic: str, indices: Sequence[int] | None = None) -> Iterator[tuple[float, Any]]:
        """The time and the message at each of some increasing positions of a topic, or at all of them.

        The time is the header's stamp, or else when the message was recorded. A damaged message is None.
        """
        from rosbags.serde import SerdeError

        with self._reader() as reader:
            for stored in self._stored(reader, topic, indices):
                time_s, message = np.nan, None
                if stored is not None:
                    connection, recorded_ns, data = stored
                    time_s = recorded_ns / 1e9
                    with suppress(SerdeError, ValueError):
                        message = reader.deserialize(data, connection.msgtype)
                yield stamp_s(message) or time_s, message

    def _stored(self, reader: Any, topic: str, indices: Sequence[int] | None) -> Iterator[Any]:
        """The reader's records at these positions; None for one that the index lists and the file lacks.

        A bag can be entered by time but not by position, so the times that have been passed are kept for seeking.
        """
        connections = [connection for connection in reader.connections if connection.topic == topic]
        known_ns = self._recorded_ns[topic]
        records, position = reader.messages(connections), 0
        for index in range(self.topics[topic].messages) if indices is None else indices:
            nearest = min(index, len(known_ns) - 1)
            if nearest > position + _WORTH_SKIPPING:
                position = bisect_left(known_ns, known_ns[nearest])
                records = reader.messages(connections, start=known_ns[position])
            record = None
            while position <= index:
                record = next(records, None)
                if record is None:
                    break
                with self._lock:
                    if position == len(known_ns):
                        known_ns.append(record[1])
                position += 1
            yield record


class TopicSource(Source[T]):
    """One frame for each message of a topic. A subclass says what a message holds."""

    def __init__(self, bag: Bag, topic: str) -> None:
        self.bag, self.topic, self.files = bag, topic, [bag.path]

    def __len__(self) -> int:
        return self.bag.topics[self.topic].messages

    @cached_property
    def times_s(self) -> Array:
        return np.array([time_s for time_s, _ in self.bag.messages(self.topic)])

    @cached_property
    def fps(self) -> float | None:  # type: ignore[override]
        return 1 / frame_interval_s(self.times_s[np.isfinite(self.times_s)]) or None

    @abstractmethod
    def decode(self, message: Any) -> T:
        """The frame in a message. ValueError if it is unusable."""

    def read(self, indices: Sequence[int]) -> Iterator[T | None]:
        for index, (_, message) in zip(indices, self.bag.messages(self.topic, indices), strict=True):
            frame = None
            try:
                if message is None:
                    raise ValueError("the message is damaged")
                frame = self.decode(message)
            except ValueError as fault:
                log.warning("Skipped frame %d of %s: %s", index, self.bag.path, fault)
            yield frame


class BagImages(TopicSource[Array], Frames):
    """One topic of Image or CompressedImage messages."""

    def __init__(self, bag: Bag | Path, topic: str | None = None, grey: bool = False) -> None:
        bag = bag if isinstance(bag, Bag) else Bag(bag)
        super().__init__(bag, bag.one_topic(IMAGE_TYPES, topic))
        self._grey = grey

    @cached_property
    def white(self) -> float:
        """A 16-bit encoding does not say how many bits are used, so a sample of the frames decides for all."""
        return white_level(self._samples())

    def sizes(self, indices: Sequence[int]) -> Iterator[Size | None]:
        """The size of each of these frames, without decoding it; None for a damaged one."""
        for _, message in self.bag.messages(self.topic, indices):
            size = None
            if hasattr(message, "encoding"):
                size = message.width, message.height
            elif message is not None:
                with suppress(InputError):  # it is reported when it is read
                    size = stored_size(io.BytesIO(message.data), self.topic)
            yield size

    def _samples(self) -> Iterator[Array]:
        for _, message in self.bag.messages(self.topic, spread(range(len(self)), SCALE_SAMPLES)):
            if message is not None:
                with suppress(ValueError):
                    yield message_pixels(message)

    def decode(self, message: Any) -> Array:
        pixels = message_pixels(message)
        return as_image(pixels, self._grey, None if pixels.dtype == np.uint8 else self.white)
