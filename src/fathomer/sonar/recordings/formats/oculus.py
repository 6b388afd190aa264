"""Blueprint Oculus recordings: raw message streams, and ViewPoint logs. The logs are untried on real files."""

import sqlite3
import struct
import zlib
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.sonar.recordings.formats.oculus_messages import (
    FULL_PING,
    HEADER_BYTES,
    MESSAGE_ID,
    PING_HEADER_BYTES,
    Header,
    parse_ping,
    sonar_times_s,
)
from fathomer.sonar.recordings.formats.pings import CUT_OFF, BadPing, PingFile
from fathomer.sonar.recordings.polar import Ping

LOG_MAGIC = struct.pack("<I", 0x11223344)
SQLITE_MAGIC = b"SQLite format 3"
_ITEM = struct.Struct("<IIH6xdH6xI")  # magic, header size, type, time, compression, payload size
_ITEM_MAGIC, _SONAR_ITEM = 0xAABBCCDD, 10
_LARGEST_MESSAGE_BYTES = 64_000_000
_COMPRESSED_START_BYTES = 1024  # hold zlib's code tables and a message's header
_DAMAGED = "a header is damaged"
_FULL_PINGS = 'its pings are of the "full" type, whose layout is not published; record "simple" pings'
_UNTRIED = "%s: Oculus logs are read from the format's description, and untried on real files."


class OculusStream(PingFile):
    """Messages back to back, as they came from the sonar."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._spans: list[tuple[int, int]] = []
        starts, has_full_pings = [], False
        size, offset, reason = path.stat().st_size, 0, CUT_OFF
        with path.open("rb") as file:
            while offset + HEADER_BYTES <= size:
                file.seek(offset)
                start = file.read(PING_HEADER_BYTES)
                header = Header.parse(start)
                length = HEADER_BYTES + header.payload_bytes
                if header.identity != MESSAGE_ID or length > _LARGEST_MESSAGE_BYTES:
                    reason = _DAMAGED
                    break
                if offset + length > size:
                    break
                if header.is_ping:
                    self._spans.append((offset, length))
                    starts.append(start)
                has_full_pings = has_full_pings or header.type == FULL_PING
                offset += length
        if has_full_pings and not starts:
            reason = _FULL_PINGS
        self.finish_index(sonar_times_s(starts), size - offset, reason)

    def ping(self, index: int) -> Ping:
        return parse_ping(self.bytes_at(*self._spans[index]))


class _Item(NamedTuple):
    offset: int
    length: int
    is_compressed: bool


class OculusLog(PingFile):
    """A version 1 log, in which each message is wrapped in an item that has the computer's time."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._items: list[_Item] = []
        times_s, has_full_pings = [], False
        size, reason = path.stat().st_size, CUT_OFF
        offset = int.from_bytes(self.bytes_at(4, 4), "little")  # the size of the file's header
        with path.open("rb") as file:
            while offset + _ITEM.size <= size:
                file.seek(offset)
                magic, header_bytes, kind, time_s, compression, length = _ITEM.unpack(file.read(_ITEM.size))
                if magic != _ITEM_MAGIC or header_bytes < _ITEM.size or length > _LARGEST_MESSAGE_BYTES:
                    reason = _DAMAGED
                    break
                item = _Item(offset + header_bytes, length, is_compressed=bool(compression))
                if item.offset + length > size:
                    break
                offset = item.offset + length
                if kind != _SONAR_ITEM:
                    continue
                header = self._header(item)
                # An item that is no message at all was a ping, most likely, so it keeps its number as a damaged one.
                if header.is_ping or header.identity != MESSAGE_ID:
                    self._items.append(item)
                    times_s.append(time_s)
                has_full_pings = has_full_pings or header.type == FULL_PING
        if has_full_pings and not times_s:
            reason = _FULL_PINGS
        self.finish_index(times_s, size - offset, reason)
        log.warning(_UNTRIED, path)

    def _header(self, item: _Item) -> Header:
        start = item._replace(length=min(item.length, _COMPRESSED_START_BYTES))
        try:
            return Header.parse(self._message(start, HEADER_BYTES))
        except BadPing:
            return Header.parse(b"")

    def _message(self, item: _Item, most_bytes: int) -> bytes:
        data = self.bytes_at(item.offset, item.length)
        if not item.is_compressed:
            return data
        try:  # Qt's compression is zlib after a four-byte length
            return zlib.decompressobj().decompress(data[4:], most_bytes)
        except zlib.error:
            raise BadPing("it cannot be decompressed") from None

    def ping(self, index: int) -> Ping:
        return parse_ping(self._message(self._items[index], _LARGEST_MESSAGE_BYTES))


class OculusDatabase(PingFile):
    """A version 2 log: SQLite, with each message in the last column of the table `data`."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        columns = self._query("SELECT name FROM pragma_table_info('data')")
        if not columns:
            raise InputError(path, "this SQLite file has no table of Oculus messages", "Name a sonar recording")
        (last_column,) = columns[-1]
        self._column = '"{}"'.format(last_column.replace('"', '""'))
        rows = self._query(f"SELECT rowid, substr({self._column}, 1, ?) FROM data ORDER BY rowid", PING_HEADER_BYTES)
        starts = {row: start for row, start in rows if isinstance(start, bytes) and Header.parse(start).is_ping}
        self._rows = list(starts)
        self.finish_index(sonar_times_s(list(starts.values())), dropped_bytes=0, reason="no row is a ping")
        log.warning(_UNTRIED, path)

    def _query(self, statement: str, *values: int) -> list[tuple]:
        try:
            with closing(sqlite3.connect(f"{self.path.resolve().as_uri()}?mode=ro", uri=True)) as database:
                return database.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            cause = f"not a readable Oculus log ({error})"
            raise InputError(self.path, cause, "Export it again from ViewPoint") from None

    def ping(self, index: int) -> Ping:
        ((message,),) = self._query(f"SELECT {self._column} FROM data WHERE rowid = ?", self._rows[index])
        return parse_ping(message)
