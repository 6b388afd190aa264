"""Images in ROS 1 and ROS 2 bags."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.io.frames import Frames
from fathomer.io.images import as_image, decode_pixels

_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_ENCODINGS = {
    **dict.fromkeys(("mono8", "8uc1"), ("u1", 1)),
    **dict.fromkeys(("mono16", "16uc1"), ("u2", 1)),
    **dict.fromkeys(("rgb8", "bgr8", "8uc3"), ("u1", 3)),
    **dict.fromkeys(("rgba8", "bgra8"), ("u1", 4)),
    "32fc1": ("f4", 1),
}


def is_bag(path: Path) -> bool:
    """By its name, or a ROS 2 folder's metadata."""
    return path.suffix.lower() in (".bag", ".mcap", ".db3") or (path / "metadata.yaml").is_file()


class Bag(Frames):
    """One image topic, in time order."""

    def __init__(self, path: Path, topic: str | None) -> None:
        self.files = [path]
        with self._reader() as reader:
            counts = {
                name: info.msgcount for name, info in reader.topics.items() if info.msgtype in _TYPES and info.msgcount
            }
        chosen = [name for name in counts if topic is None or name.strip("/") == topic.strip("/")]
        if len(chosen) != 1:
            raise InputError(path, f"its image topics are: {', '.join(counts) or 'none'}", "Name one with --topic")
        self.topic, self.count = chosen[0], counts[chosen[0]]

    @contextmanager
    def _reader(self) -> Iterator[Any]:
        try:
            from rosbags.highlevel import AnyReader, AnyReaderError
            from rosbags.typesys import Stores, get_typestore
        except ImportError:
            raise InputError(self.files[0], "reading bags needs rosbags", "Install Fathomer's ros extra") from None
        try:
            with AnyReader(self.files, default_typestore=get_typestore(Stores.LATEST)) as reader:
                yield reader
        except AnyReaderError as error:
            raise InputError(
                self.files[0], f"not a readable bag ({error})", "Reindex it with ROS's own tools"
            ) from None

    def __len__(self) -> int:
        return self.count

    def name(self, index: int) -> str:
        return f"{index:06d}"

    def read(self, indices: Sequence[int]) -> Iterator[Array | None]:
        with self._reader() as reader:
            messages = enumerate(reader.messages([c for c in reader.connections if c.topic == self.topic]))
            for index in indices:
                try:
                    connection, _, data = next(message for position, message in messages if position == index)
                    yield self._image(reader.deserialize(data, connection.msgtype))
                except (StopIteration, ValueError) as fault:
                    log.warning("Skipped frame %d of %s: %s", index, self.files[0], fault)
                    yield None

    def _image(self, message: Any) -> Array:
        if not hasattr(message, "encoding"):
            return as_image(decode_pixels(message.data.tobytes(), self.topic), grey=True)
        encoding = message.encoding.lower()
        if encoding not in _ENCODINGS:
            raise ValueError(f"the encoding {encoding} is not supported")
        kind, channels = _ENCODINGS[encoding]
        rows = np.frombuffer(message.data.tobytes(), "<>"[bool(message.is_bigendian)] + kind).reshape(
            message.height, -1
        )
        pixels = rows[:, : message.width * channels].reshape(message.height, message.width, channels)
        return as_image(pixels[..., 2::-1] if encoding.startswith("bgr") else pixels, grey=True)
