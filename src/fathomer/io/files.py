"""Reading users' files, and writing ours so that a crash never leaves half of one."""

import errno
import json
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from natsort import natsorted, ns

from fathomer.core import limits
from fathomer.core.arrays import PathLike
from fathomer.core.errors import InputError
from fathomer.io.ledger import SCRATCH_PREFIX, Ledger

IMAGE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".webp"})
VIDEO_SUFFIXES = frozenset({".mp4", ".avi", ".mov", ".mkv", ".m4v", ".mpg", ".mpeg", ".mts", ".ts", ".webm", ".wmv"})
MEDIA_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES

_ABANDONED_AFTER_S = 3600  # a scratch file that is being written is touched far more often


def existing(path: PathLike) -> Path:
    """The path, once it is known to be a folder or a file with something in it."""
    path = Path(path).expanduser()
    if not path.exists():
        raise InputError(path, "no such file or folder", "Check the path")
    if not os.access(path, os.R_OK):
        raise InputError(path, "it cannot be read", "Check its permissions")
    if path.is_file() and path.stat().st_size == 0:
        raise InputError(path, "the file is empty", "Copy or record it again")
    return path


def existing_file(path: PathLike) -> Path:
    """As `existing`, for input that cannot be a folder."""
    path = existing(path)
    if not path.is_file():
        raise InputError(path, "this is not a file", "Name one file")
    return path


def output_folder(path: PathLike) -> Path:
    """Create the folder that results go to."""
    path = Path(path).expanduser()
    try:
        path.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(path, f"no folder can be made here ({error.strerror})", "Choose another") from None
    return path


def natural_order(paths: Iterable[Path]) -> list[Path]:
    """Sorted so that 901 comes before 1001."""
    return natsorted(paths, key=str, alg=ns.IGNORECASE)


def children(folder: Path, suffixes: Iterable[str] | None = None) -> list[Path]:
    """A folder's visible entries in natural order; with `suffixes`, only those that end in one.

    Fathomer's own results are left out, so that a mosaic is never read as one of its frames.
    """
    paths = [path for path in folder.iterdir() if not path.name.startswith(".")]
    if suffixes is not None:
        wanted = set(suffixes)
        paths = [path for path in paths if path.suffix.lower() in wanted]
    ledger = Ledger(folder)
    return natural_order(path for path in paths if not ledger.is_result(path.name))


def child_named(folder: Path, *names: str) -> Path | None:
    """The entry with the first of these lower-case names that the folder has, in any letter case."""
    present = {path.name.lower(): path for path in folder.iterdir()} if folder.is_dir() else {}
    return next((present[name] for name in names if name in present), None)


def read_text(path: PathLike, max_bytes: int = limits.SETTINGS_BYTES) -> str:
    """The text of a UTF-8 file of bounded size."""
    path = existing_file(path)
    if path.stat().st_size > max_bytes:
        raise InputError(path, f"larger than the limit of {max_bytes // 10**6} MB", "Check that it is the right file")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(path, "this is not UTF-8 text", "Save it with the UTF-8 encoding") from None


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[Path]:
    """A scratch path that takes the place of `path`, whole, if the block succeeds.

    A `durable` file is on the disk before it takes the name, so that it also outlasts a power cut.
    """
    scratch = path.with_name(f"{SCRATCH_PREFIX}{os.getpid()}-{path.name}")
    try:
        yield scratch
        if durable:
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        # NumPy reports a short write without a number, and no writer names the file that the user asked for.
        if error.errno in (None, errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise OSError(error.errno or errno.ENOSPC, error.strerror or "The disk is full", str(path)) from None
        raise
    finally:
        scratch.unlink(missing_ok=True)


def remove_leftovers(folder: Path) -> None:
    """Delete the scratch files of runs that were killed long ago."""
    for scratch in folder.glob(f"{SCRATCH_PREFIX}*"):
        with suppress(FileNotFoundError):
            if time.time() - scratch.stat().st_mtime > _ABANDONED_AFTER_S:
                scratch.unlink()


def write_json(path: Path, document: Any) -> None:
    """Write a JSON document atomically."""
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")
