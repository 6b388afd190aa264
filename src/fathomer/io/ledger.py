"""The hidden list of the files that Fathomer wrote in a folder, which tells them from the user's own."""

import hashlib
import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path, PurePath

import xxhash

LEDGER = ".fathomer-results"
SCRATCH_PREFIX = ".partial-"  # of a file that is still being written


def checksum(file: Path) -> str:
    """Of a file's whole content. This hash keeps up with video rate, which the standard library's do not."""
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, xxhash.xxh3_64).hexdigest()


def stamp(file: Path) -> str:
    """A file's size and time. While they stay the same, it need not be read again."""
    status = file.stat()
    return f"{status.st_size}:{status.st_mtime_ns}"


@dataclass(frozen=True)
class Entry:
    """One file that Fathomer wrote."""

    name: str  # relative to the folder
    kind: str  # of result, such as "mosaic"
    checksum: str = ""
    stamp: str = ""
    frame: str | None = None  # the one frame that the file is about; None if it is about the whole run
    series: str | None = None  # a digest of the recording that the frame is from
    is_data: bool = False  # whether it is meant to be read as input


class Ledger:
    """One JSON line for each file, added before the file takes its name, so that a crash never orphans one."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / LEDGER
        self._read()

    def _read(self) -> None:
        self._versions: dict[str, list[Entry]] = {}
        if self.path.is_file():
            for line in self.path.read_bytes().splitlines():
                self._read_line(line)

    def _read_line(self, line: bytes) -> None:
        try:
            entry = Entry(**json.loads(line))
            name = PurePath(entry.name)
        except (ValueError, TypeError):  # cut off by a full disk; its file never took its name
            return
        if not name.is_absolute() and ".." not in name.parts:
            self._versions.setdefault(entry.name, []).append(entry)

    def __contains__(self, name: str) -> bool:
        """Whether Fathomer ever wrote a file of this name here."""
        return name in self._versions

    def entry(self, name: str) -> Entry | None:
        """The entry of a file that is still as Fathomer wrote it. One that a user has changed is the user's."""
        file = self.folder / name
        if name not in self._versions or not file.is_file():
            return None
        versions = self._versions[name]
        if versions[-1].stamp == stamp(file):
            return versions[-1]
        content = checksum(file)  # the folder may have been copied, which changes its files' times
        return next((entry for entry in reversed(versions) if entry.checksum == content), None)

    def listed(self, kind: str) -> list[Entry]:
        """The latest entry of each file of a kind that exists, changed since or not."""
        latest = (versions[-1] for versions in self._versions.values())
        return [entry for entry in latest if entry.kind == kind and (self.folder / entry.name).exists()]

    def is_result(self, name: str) -> bool:
        """Whether a file is one of Fathomer's results, which must never be taken for input."""
        if name not in self._versions or self._versions[name][-1].is_data:
            return False
        return self.entry(name) is not None

    def add(self, entry: Entry) -> None:
        """Note a file that is about to take its name."""
        with self.path.open("a", encoding="utf-8") as file:
            file.write(_line(entry))
        self._versions.setdefault(entry.name, []).append(entry)

    def compact(self) -> None:
        """Drop the lines of replaced and deleted files, once they outnumber the rest."""
        present = [name for name in self._versions if (self.folder / name).exists()]
        if sum(map(len, self._versions.values())) <= 2 * len(present):
            return
        self._read()  # another run may have added lines
        present = [name for name in self._versions if (self.folder / name).exists()]
        scratch = self.path.with_name(f"{SCRATCH_PREFIX}{os.getpid()}-{LEDGER}")
        scratch.write_text("".join(_line(self.entry(name) or self._versions[name][-1]) for name in present), "utf-8")
        scratch.replace(self.path)


def _line(entry: Entry) -> str:
    return "\n" + json.dumps(asdict(entry))
