"""The network messages of Blueprint Oculus sonars, which files and ROS bags both hold."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fathomer.core.arrays import Array
from fathomer.sonar.recordings.formats.pings import BadPing, check_shape, checked_ping
from fathomer.sonar.recordings.polar import Ping

MESSAGE_ID = b"SO"
SIMPLE_PING, FULL_PING = 0x23, 0x22  # the full one's layout is not published
HEADER_BYTES = 16
PING_HEADER_BYTES = 202  # of version 2, which is the longer
_HEADER = struct.Struct("<2s4xHHI2x")
_GAIN_BYTES = 4
_WIDEST_SAMPLE_BYTES = 4
_FASTEST_PING_S, _SLOWEST_PING_S = 0.02, 2.0  # an Oculus pings 2 to 40 times a second


class Header(NamedTuple):
    """The start of every message."""

    identity: bytes
    type: int
    version: int
    payload_bytes: int

    @classmethod
    def parse(cls, message: bytes) -> "Header":
        """The header of a message, which may be cut short."""
        return cls(*_HEADER.unpack(message[:HEADER_BYTES].ljust(HEADER_BYTES, b"\0")))

    @property
    def is_ping(self) -> bool:
        """Whether it is a ping that can be read, and not a status, a request or a reply."""
        return self.identity == MESSAGE_ID and self.type == SIMPLE_PING


class _Offsets(NamedTuple):
    """Where a ping's fields are."""

    ping_number: int
    time: int
    sample_size: int  # followed by the metres between ranges, and the numbers of ranges and of beams
    image_offset: int  # followed by the image's size
    bearings: int


_VERSION_1 = _Offsets(ping_number=53, time=93, sample_size=97, image_offset=110, bearings=122)
_VERSION_2 = _Offsets(ping_number=89, time=153, sample_size=161, image_offset=190, bearings=202)


def parse_ping(message: bytes) -> Ping:
    """One ping message, header included."""
    offsets = _VERSION_2 if Header.parse(message).version == 2 else _VERSION_1
    try:
        size_code, range_step_m, ranges, beams = struct.unpack_from("<BdHH", message, offsets.sample_size)
        image_offset, image_bytes = struct.unpack_from("<II", message, offsets.image_offset)
        bearings = np.array(struct.unpack_from(f"<{beams}h", message, offsets.bearings))
    except struct.error:
        raise BadPing("the message is shorter than its header says") from None
    check_shape(ranges, beams, range_step_m)
    image = message[image_offset:][: image_bytes or None]
    return oculus_ping(unpack_rows(image, ranges, beams, sample_bytes=size_code + 1), bearings, range_step_m)


def oculus_ping(samples: Array, bearings: Array, range_step_m: float) -> Ping:
    """A ping whose bearings are in hundredths of a degree, negative to port, and whose ranges start at zero."""
    return checked_ping(samples, np.radians(bearings / 100), range_step_m / 2, range_step_m)


def unpack_rows(image: bytes, ranges: int, beams: int, sample_bytes: int) -> Array:
    """A ping's ranges x beams samples.

    The image's size says whether each row starts with its gain, since some sonars send none when they are asked to.
    """
    if not 1 <= sample_bytes <= _WIDEST_SAMPLE_BYTES:
        raise BadPing(f"its samples have {sample_bytes} bytes")
    sample_row_bytes = beams * sample_bytes
    gain_bytes = len(image) // ranges - sample_row_bytes
    if gain_bytes not in (0, _GAIN_BYTES):
        raise BadPing(f"its image has {len(image):,} bytes, which is not {ranges} rows of {beams} samples")
    rows = np.frombuffer(image, np.uint8, count=ranges * (gain_bytes + sample_row_bytes)).reshape(ranges, -1)
    samples = _little_endian(rows[:, gain_bytes:].reshape(ranges, beams, sample_bytes))
    if not gain_bytes:
        return samples
    gains = np.maximum(_little_endian(rows[:, None, :gain_bytes]), 1)
    return (samples / np.sqrt(gains)).astype(np.float32)  # the sonar stretched each row by the root of its gain


def _little_endian(data: Array) -> Array:
    """The unsigned numbers whose bytes lie along the last axis."""
    if data.shape[-1] == 3:
        data = np.pad(data, ((0, 0), (0, 0), (0, 1)))
    return np.ascontiguousarray(data).view(f"<u{data.shape[-1]}")[..., 0]


def sonar_times_s(starts: Sequence[bytes]) -> Array:
    """The times of pings on the sonar's own clock, from the start of each message. NaN where they are not known."""
    starts = [start.ljust(PING_HEADER_BYTES, b"\0") for start in starts]
    if all(Header.parse(start).version == 2 for start in starts):
        return np.array([struct.unpack_from("<d", start, _VERSION_2.time)[0] for start in starts])
    # Version 1 has a 32-bit counter of no stated unit. Drivers call it microseconds, and real pings count
    # nanoseconds. Only one of the two can give a rate at which the sonar pings.
    ticks = np.array([struct.unpack_from("<I", start, _VERSION_1.time)[0] for start in starts], np.uint32)
    numbers = np.array([struct.unpack_from("<I", start, _VERSION_1.ping_number)[0] for start in starts], np.uint32)
    if len(starts) > 1:
        steps = np.diff(ticks).astype(float)  # unsigned, so the counter's wrap drops out
        ticks_per_ping = np.median(steps / np.maximum(np.diff(numbers), 1))
        for tick_s in (1e-6, 1e-9):
            if _FASTEST_PING_S <= ticks_per_ping * tick_s <= _SLOWEST_PING_S:
                return tick_s * np.concatenate([[0], np.cumsum(steps)])
    return np.full(len(starts), np.nan)
