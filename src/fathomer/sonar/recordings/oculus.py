"""Blueprint Oculus pings: raw message streams, and ViewPoint logs. The logs are untried on real files."""

import sqlite3
import struct
import zlib
from contextlib import closing
from pathlib import Path

import numpy as np

from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.sonar.recordings.geometry import Ping
from fathomer.sonar.recordings.pings import BadPing, Pings, check_shape

MESSAGE_ID, LOG_MAGIC, SQLITE_MAGIC = b"SO", struct.pack("<I", 0x11223344), b"SQLite format 3"
_PING_TYPE, _ITEM_MAGIC, _SONAR_ITEM = 0x23, 0xAABBCCDD, 10
_MESSAGE = struct.Struct("<2s4xHHI2x")  # id, type, version, payload size
_ITEM = struct.Struct("<IIH14xH6xI")  # magic, header size, type, compression, payload size
_FIELDS = {1: (97, 110, 122), 2: (161, 190, 202)}  # offsets of the sample size, the image offset and the bearings
_LARGEST_MESSAGE = 64_000_000
_UNTRIED = "%s: Oculus logs are read from the format's description, and untried on real files."


def parse_ping(message: bytes) -> Ping:
    """One ping message, header included. Negative bearings are to port, as the oculus-python reader draws them."""
    try:
        size_at, offset_at, bearings_at = _FIELDS[2 if _MESSAGE.unpack_from(message)[2] == 2 else 1]
        wide, step_m, ranges, beams = struct.unpack_from("<BdHH", message, size_at)
        check_shape(ranges, beams, step_m)
        if wide > 1:
            raise BadPing("its samples are wider than 16 bits")
        row = np.dtype([("gain", "<u4", (1 if message[20] & 4 else 0,)), ("samples", "<u2" if wide else "u1", beams)])
        rows = np.frombuffer(message, row, ranges, struct.unpack_from("<I", message, offset_at)[0])
        bearings = np.radians(np.frombuffer(message, "<i2", beams, bearings_at) / 100)
    except (struct.error, ValueError):
        raise BadPing("the message is shorter than its header says") from None
    if (np.diff(bearings) <= 0).any() or np.abs(bearings).max() > np.pi / 2:
        raise BadPing("its bearings are out of order")
    samples = rows["samples"]
    if rows["gain"].size:  # each row was stretched by the root of its gain
        gains = np.maximum(rows["gain"], 1).astype(np.float32)
        samples = samples * np.sqrt(np.median(gains) / gains)
    samples = np.minimum(samples / np.float32(256) if wide else samples, 255).astype(np.uint8)
    return Ping(samples, tuple(bearings), step_m / 2, step_m)


class OculusFile(Pings):
    """Messages back to back, or a version 1 log, in which each is wrapped in an item."""

    def __init__(self, path: Path, is_log: bool) -> None:
        super().__init__(path)
        self.spans: list[tuple[int, int, bool]] = []
        size, reason = path.stat().st_size, "the recording is cut off"
        offset = int.from_bytes(self.bytes_at(4, 4), "little") if is_log else 0
        with path.open("rb") as file:
            while offset + _ITEM.size <= size:
                file.seek(offset)
                header = file.read(_ITEM.size)
                if is_log:
                    magic, skipped, kind, compressed, length = _ITEM.unpack(header)
                    sound, wanted = magic == _ITEM_MAGIC and skipped >= _ITEM.size, kind == _SONAR_ITEM
                else:
                    identity, kind, _, payload = _MESSAGE.unpack_from(header)
                    skipped, compressed, length = 0, False, _MESSAGE.size + payload
                    sound, wanted = identity == MESSAGE_ID, kind == _PING_TYPE
                if not sound or length > _LARGEST_MESSAGE:
                    reason = "a header is damaged"
                    break
                if offset + skipped + length > size:
                    break
                self.spans += [(offset + skipped, length, bool(compressed))] * wanted
                offset += skipped + length
        self.finish_index(size - offset, reason)
        if is_log:
            log.warning(_UNTRIED, path)

    def __len__(self) -> int:
        return len(self.spans)

    def ping(self, index: int) -> Ping:
        offset, length, compressed = self.spans[index]
        message = self.bytes_at(offset, length)
        try:  # Qt's compression is zlib after a four-byte length
            return parse_ping(zlib.decompressobj().decompress(message[4:], _LARGEST_MESSAGE) if compressed else message)
        except zlib.error:
            raise BadPing("it cannot be decompressed") from None


class OculusDatabase(Pings):
    """A version 2 log: SQLite, with each message in the last column of the table `data`."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        columns = self._query("SELECT name FROM pragma_table_info('data')")
        self.payload = '"{}"'.format(columns[-1][0].replace('"', '""')) if columns else "NULL"
        heads = self._query(f"SELECT rowid, substr({self.payload}, 1, 8) FROM data ORDER BY rowid")
        self.rows = [
            row
            for row, head in heads
            if isinstance(head, bytes) and head[:2] + head[6:] == MESSAGE_ID + bytes([_PING_TYPE, 0])
        ]
        self.finish_index(0, "no row is a ping")
        log.warning(_UNTRIED, path)

    def _query(self, statement: str, *values: int) -> list[tuple]:
        try:
            with closing(sqlite3.connect(f"{self.path.resolve().as_uri()}?mode=ro", uri=True)) as database:
                return database.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise InputError(
                self.path, f"not a readable Oculus log ({error})", "Export it again from ViewPoint"
            ) from None

    def __len__(self) -> int:
        return len(self.rows)

    def ping(self, index: int) -> Ping:
        return parse_ping(self._query(f"SELECT {self.payload} FROM data WHERE rowid = ?", self.rows[index])[0][0])
