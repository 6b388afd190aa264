"""The one way to write results. It never loses a user's file, and never mixes new results with stale ones."""

import hashlib
import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self, TypeVar

from fathomer.core.arrays import PathLike
from fathomer.core.errors import InputError
from fathomer.core.interrupts import StopRequest
from fathomer.core.progress import log
from fathomer.io.files import MEDIA_SUFFIXES, children, output_folder, remove_leftovers, replacing
from fathomer.io.ledger import Entry, Ledger, checksum, stamp

T = TypeVar("T")

_SINGLE_FILE = "single file"
_FEWEST_FILES_OF_A_RUN = 2  # one file with the name of a result may well be the user's own
_ELSEWHERE = "Choose another --out"
_ELSEWHERE_OR_OVERWRITE = "Choose another --out, or pass --overwrite"


class Inputs:
    """The files and folders that a run reads, known by identity, so that a link or another spelling is no disguise."""

    def __init__(self, inputs: Iterable[object]) -> None:
        """What is not an existing path, such as an array or None, is passed over. Lists are searched."""
        self._identities: set[tuple[int, int]] = set()
        self._add(inputs)

    def _add(self, inputs: Iterable[object]) -> None:
        for one in inputs:
            if isinstance(one, list | tuple):
                self._add(one)
            elif isinstance(one, str | os.PathLike) and (identity := _identity(Path(one).expanduser())):
                self._identities.add(identity)

    def __contains__(self, path: Path) -> bool:
        return _identity(path) in self._identities

    def lie_above(self, path: Path) -> bool:
        """Whether a path is somewhere inside one of the folders."""
        return any(folder in self for folder in path.resolve().parents)


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def require_writable(folder: Path) -> None:
    """Refuse a folder in which no file could be made. One that does not exist yet is not created."""
    try:
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.is_symlink() or path.exists())
        with tempfile.TemporaryFile(dir=nearest):
            pass
    except OSError as error:
        raise InputError(folder, f"nothing can be written here ({error.strerror})", _ELSEWHERE) from None


def result_file(path: PathLike, inputs: Iterable[object], overwrite: bool) -> Path:
    """Where a result that is one file, such as an export, may be written. Write it through `replacing`."""
    path, read = Path(path).expanduser(), Inputs(inputs)
    require_writable(path.parent)
    if path.is_dir():
        raise InputError(path, "this is a folder", "Name a file to write")
    # A result may be kept with the data that it is made from. The ledger there tells it from the data next time.
    ledger = Ledger(path.parent) if read.lie_above(path) else None
    may_be_data = ledger is not None and path.name not in [entry.name for entry in ledger.listed(_SINGLE_FILE)]
    if path in read or (may_be_data and path.exists()):
        raise InputError(path, "this is one of the inputs, or lies among them", _ELSEWHERE)
    if path.exists() and not overwrite:
        raise InputError(path, "the file exists", _ELSEWHERE_OR_OVERWRITE)
    output_folder(path.parent)
    if ledger is not None:
        ledger.add(Entry(path.name, _SINGLE_FILE, is_data=True))
    return path


class Results:
    """One run's files in a folder. Make it before the work starts, since making it checks the folder.

    - An input is never replaced or deleted. Another file that this `kind` of run did not write is replaced only
      with `overwrite`.
    - Writing a frame's first file deletes that frame's older files. Other frames' files stay.
    - A run that ends deletes the older files of its kind that were about a whole run, unless it `keep`s them.
    - From the first file until the run ends well, a file named PARTIAL marks the folder.

    >>> with Results("out", "example", inputs=[], files=["notes.txt"]) as results:
    ...     words = [word.upper() for word in results.until_stopped(["a", "b"])]
    ...     with results.file("notes.txt") as path:
    ...         _ = path.write_text(" ".join(words))
    >>> Path("out/notes.txt").read_text()
    'A B'
    """

    def __init__(
        self,
        out: PathLike | None,
        kind: str,
        *,
        inputs: Iterable[object],
        files: Collection[str] = (),
        other_files: Collection[str] = (),
        frames: Mapping[str, Collection[str]] | None = None,
        siblings: Callable[[str], Iterable[str]] | None = None,
        series: str | None = None,
        exclusive: bool = False,
        is_data: bool = False,
        overwrite: bool = False,
    ) -> None:
        """Check that the planned files can be written.

        out: the folder. With None nothing may be written, and `until_stopped` changes nothing.
        inputs: every file and folder that the run reads, models and navigation included.
        files: the names, or glob patterns, of the files that are about the whole run.
        other_files: the names, or glob patterns, of such files that this run may not write. They are deleted as stale
            if the run overwrites results that no ledger lists, as those of version 0.1.
        frames: each frame's name, and the names of the files that are about that frame.
        siblings: every name that a frame's files can have, under any options. With `overwrite`, files of those names
            are stale even if the ledger does not list them, as in a folder that was copied without it.
        series: what identifies the recording that the frames are from; None for a frame by itself. Replacing some
            frames of another series and leaving the rest would mix the two, so it is refused. `overwrite` deletes
            the rest.
        exclusive: whether frames of another series count as a mixture even where no name is shared.
        is_data: whether the folder will be read as a recording. It is then exclusive, and may hold no other images.
            Otherwise the images written here are never read as frames.
        """
        self.kind, self.is_data, self.overwrite, self._siblings = kind, is_data, overwrite, siblings
        self.series = series and hashlib.sha256(os.fsencode(series)).hexdigest()[:16]
        self._folder = None if out is None else Path(out).expanduser()
        self._stop, self._handlers = StopRequest(), ExitStack()
        self._listening = self._stop_is_the_end = self._begun = False
        self._current: set[str] = set()  # the files that this run has written or kept
        if self._folder is None:
            return
        self._inputs = Inputs(inputs)
        require_writable(self._folder)
        if self._folder in self._inputs:
            raise InputError(self._folder, "this folder is one of the inputs", _ELSEWHERE)
        self._ledger = Ledger(self._folder)
        self._older: dict[str | None, list[Entry]] = defaultdict(list)
        for entry in self._ledger.listed(kind):
            self._older[entry.frame].append(entry)
        run_files = self._expanded(files)
        planned = [name for names in (frames or {}).values() for name in names] + run_files
        for name in planned:
            self._require_replaceable(name)
        holds_unlisted_run = len(self._unlisted_among(run_files)) >= _FEWEST_FILES_OF_A_RUN
        self._unlisted = self._unlisted_among(self._expanded(other_files)) if holds_unlisted_run else []
        self._displaced = self._other_series(frames or {}, exclusive or is_data)
        if is_data:
            self._require_no_other_media(planned)

    @property
    def wanted(self) -> bool:
        """Whether there is a folder to write to."""
        return self._folder is not None

    @property
    def folder(self) -> Path:
        """Where the results go."""
        assert self._folder is not None
        return self._folder

    @property
    def partial(self) -> bool:
        """Whether a signal cut the work short. Summaries and pages should say so."""
        return self._stop.received and not self._stop_is_the_end

    @property
    def _marker(self) -> Path:
        return self.folder / f"PARTIAL-{self.kind.replace(' ', '-')}.txt"

    def _expanded(self, files: Collection[str]) -> list[str]:
        names = [name for name in files if "*" not in name]
        for pattern in set(files) - set(names):
            names += [path.relative_to(self.folder).as_posix() for path in self.folder.glob(pattern)]
        return names

    def _unlisted_among(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name not in self._ledger and (self.folder / name).is_file()]

    def _is_own(self, name: str) -> bool:
        entry = self._ledger.entry(name)
        return entry is not None and entry.kind == self.kind

    def _require_replaceable(self, name: str) -> None:
        path = self.folder / name
        if not os.path.lexists(path):
            return
        if path.is_dir():
            raise InputError(path, "a folder has the name of one of the results", _ELSEWHERE)
        is_own = self._is_own(name)
        if path in self._inputs or (not is_own and self._inputs.lie_above(path)):
            raise InputError(path, "a result would replace this input", _ELSEWHERE)
        if not (is_own or self.overwrite):
            cause = "a result would replace this file, which this command did not write or which has been changed"
            raise InputError(path, cause, _ELSEWHERE_OR_OVERWRITE)

    def _other_series(self, frames: Collection[str], exclusive: bool) -> list[Entry]:
        """The files of other recordings that would be left among this one's."""
        others = [
            entry
            for frame, entries in self._older.items()
            for entry in entries
            if frame is not None and entry.series not in (None, self.series)
        ]
        interleaved = {entry.series for entry in others if entry.frame in frames and self.series is not None}
        left = [entry for entry in others if entry.frame not in frames and (exclusive or entry.series in interleaved)]
        if left and not self.overwrite:
            cause = f"it holds results of another recording, such as {left[0].name}, which would mix with these"
            raise InputError(self.folder, cause, _ELSEWHERE_OR_OVERWRITE + " to delete them")
        return left

    def _require_no_other_media(self, planned: Collection[str]) -> None:
        known = {*planned, *(entry.name for entries in self._older.values() for entry in entries)}
        for folder in {self.folder, *((self.folder / name).parent for name in planned)}:
            for file in children(folder, MEDIA_SUFFIXES) if folder.is_dir() else []:
                if file.relative_to(self.folder).as_posix() not in known:
                    raise InputError(file, "this file would be read as one of the new frames", _ELSEWHERE)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        with self._handlers:
            if error_type is None and self._begun:
                self._delete(self._older[None])
                self._delete_unlisted(self._unlisted)
                self._ledger.compact()
                if not self.partial:
                    self._marker.unlink(missing_ok=True)
        if self._current and (self.partial or error_type is not None):
            log.warning("Stopped early. The results so far are in %s, marked as partial.", self.folder)
        if self.partial:
            self._stop.pass_on()

    def until_stopped(self, items: Iterable[T], live: bool = False) -> Iterator[T]:
        """The items, until Ctrl-C or SIGTERM. The block can then write what it has, and the signal acts after it.

        A `live` source, such as a camera, has no other end, so there a signal completes the run.
        """
        if self.wanted and not self._listening:
            self._listening, self._stop_is_the_end = True, live
            self._handlers.enter_context(self._stop)
        if self._stop.received:
            return
        for item in items:
            yield item
            if self._stop.received:
                return

    def earlier(self, name: str) -> Path | None:
        """A file that an earlier run of this kind wrote, if it is unchanged."""
        return self.folder / name if self._is_own(name) else None

    def earlier_frames(self) -> set[str]:
        """The frames that still have files from earlier runs, and that this run has not written again."""
        displaced = {entry.frame for entry in self._displaced}
        return {frame for frame, entries in self._older.items() if frame is not None and entries} - displaced

    def keep(self, name: str) -> None:
        """Let an earlier run's file stay, because it is still true."""
        self._current.add(name)

    @contextmanager
    def file(self, name: str, frame: str | None = None) -> Iterator[Path]:
        """A scratch path with the suffix of `name`, which takes that name, whole, if the block succeeds."""
        self._require_replaceable(name)
        self._begin()
        target = self.folder / name
        target.parent.mkdir(parents=True, exist_ok=True)
        # Waiting for the disk after each of a video's frames would take longer than making them.
        with replacing(target, durable=frame is None) as scratch:
            yield scratch
            if frame is not None:
                self._delete_stale_files_of(frame, but=name)
            self._ledger.add(
                Entry(name, self.kind, checksum(scratch), stamp(scratch), frame, self.series, self.is_data)
            )
        self._current.add(name)

    def _begin(self) -> None:
        if self._begun:
            return
        remove_leftovers(output_folder(self.folder))
        self._marker.write_text(f"The {self.kind} results here are incomplete: the run has not reached its end.\n")
        self._begun = True
        self._delete(self._displaced)

    def _delete_stale_files_of(self, frame: str, but: str) -> None:
        self._delete(entry for entry in self._older.pop(frame, []) if entry.name != but)
        if self._siblings is not None and self.overwrite:
            self._delete_unlisted(name for name in self._siblings(frame) if name != but)

    def _delete_unlisted(self, names: Iterable[str]) -> None:
        """Delete files that only their names show to be stale, but never an input."""
        for name in names:
            path = self.folder / name
            if name in self._current or not path.is_file():
                continue
            if path not in self._inputs and not self._inputs.lie_above(path):
                path.unlink()

    def _delete(self, entries: Iterable[Entry]) -> None:
        """Delete stale files, but never an input or one that the user has changed."""
        for entry in entries:
            path = self.folder / entry.name
            if entry.name not in self._current and path not in self._inputs and self._is_own(entry.name):
                with suppress(FileNotFoundError):
                    path.unlink()
