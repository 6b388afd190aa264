"""Reading users' files, and writing ours so that a crash never leaves half of one."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from natsort import natsorted, ns

from fathomer.core import limits
from fathomer.core.arrays import PathLike
from fathomer.core.errors import InputError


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


def new_file(path: PathLike, overwrite: bool) -> Path:
    """Where a result may be written without replacing a file unasked."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(path, "this is a folder", "Name a file to write")
    if path.exists() and not overwrite:
        raise InputError(path, "the file exists", "Choose another name, or pass --overwrite")
    output_folder(path.parent)
    return path


def natural_order(paths: Iterable[Path]) -> list[Path]:
    """Sorted so that 901 comes before 1001."""
    return natsorted(paths, key=str, alg=ns.IGNORECASE)


def children(folder: Path, suffixes: Iterable[str] | None = None) -> list[Path]:
    """A folder's visible entries in natural order; with `suffixes`, only those that end in one."""
    wanted = None if suffixes is None else set(suffixes)
    return natural_order(
        path
        for path in folder.iterdir()
        if not path.name.startswith(".") and (wanted is None or path.suffix.lower() in wanted)
    )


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
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that takes the place of `path`, whole, if the block succeeds."""
    scratch = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_json(path: Path, document: Any) -> None:
    """Write a JSON document atomically."""
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")
