"""A model on disk: `model.json`, `weights.safetensors` and the exported graphs."""

import json
import shutil
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from fathomer.core.arrays import PathLike
from fathomer.core.errors import InputError
from fathomer.core.settings import Settings
from fathomer.io.files import existing, output_folder, read_text, replacing, write_json

FORMAT_VERSION = 1
MANIFEST = "model.json"
WEIGHTS = "weights.safetensors"
SAMPLES = "samples.npy"  # beside the model, not part of it
_NEXT = ".fathomer-next"  # a complete newer model whose files are still being moved into place
_RESTORE = "Copy the whole model folder again, or train again"
_MOST_MANIFEST_BYTES = 20_000_000
_CHECKSUM_BLOCK_BYTES = 1 << 20

Task = Literal["depth", "stereo", "sonar"]
"""Depth from one eye, depth from two, or matching sonar patches."""
Writer = Callable[[Path], None]


class Wiring(Settings):
    """One block's directed acyclic graph; every edge runs from a lower node to a higher one."""

    nodes: int
    edges: tuple[tuple[int, int], ...]

    def inputs(self, node: int) -> list[int]:
        """The nodes that feed `node`; none for a source."""
        return [start for start, end in self.edges if end == node]

    @property
    def sinks(self) -> list[int]:
        """The nodes that feed no other."""
        return [node for node in range(self.nodes) if all(start != node for start, _ in self.edges)]


class Manifest(Settings):
    """The contents of `model.json`."""

    format_version: int = FORMAT_VERSION
    task: Task
    preset: str
    parameters: int
    config: dict[str, Any]
    wirings: tuple[Wiring, ...]
    details: dict[str, Any]  # what the task needs to predict: calibration, preprocessing, flops
    training: dict[str, Any]
    checksums: dict[str, int] = {}  # noqa: RUF012 - pydantic copies defaults


@dataclass(frozen=True)
class ModelFolder:
    """A model folder whose manifest has been read."""

    path: Path
    manifest: Manifest

    @classmethod
    def open(cls, path: PathLike, task: Task | None = None) -> "ModelFolder":
        """Open a model, refusing one that is damaged, newer than this release or for another task."""
        path = existing(path)
        folder = cls(path, _read_manifest(path))
        if task is not None:
            folder = folder.of_task(task)
        for name in folder.manifest.checksums:
            folder.file(name)
        return folder

    def of_task(self, task: Task) -> "ModelFolder":
        """This model, unless it is for another task."""
        if self.manifest.task != task:
            raise InputError(self.path, f"this is a {self.manifest.task} model", f"Name a {task} model")
        return self

    def file(self, name: str) -> Path:
        """One of the model's files, checked against the manifest."""
        path = _current(self.path, Path(name).name)
        if not path.is_file() or _checksum(path) != self.manifest.checksums.get(name):
            raise InputError(path, "the file is missing or damaged", _RESTORE)
        return path


def _read_manifest(folder: Path) -> Manifest:
    file = _current(folder, MANIFEST)
    if not file.is_file():
        raise InputError(folder, f"not a model folder (no {MANIFEST})", "Name the folder that training wrote")
    try:
        document = json.loads(read_text(file, _MOST_MANIFEST_BYTES))
        is_newer = document["format_version"] > FORMAT_VERSION
    except (json.JSONDecodeError, KeyError, TypeError, RecursionError):
        raise InputError(file, "the file is damaged", _RESTORE) from None
    if is_newer:
        cause = f"model format {document['format_version']} is newer than this release's {FORMAT_VERSION}"
        raise InputError(folder, cause, "Upgrade Fathomer")
    return Manifest.parse(document, file)


def holds_model(path: Path) -> bool:
    """Whether a folder has a model in it, sound or not."""
    return _current(path, MANIFEST).exists()


def save_model(path: Path, manifest: Manifest, files: dict[str, Writer]) -> None:
    """Replace the model in a folder. At every moment either the old or the new one opens."""
    staging = output_folder(path) / _NEXT
    _promote(staging)
    staging.mkdir()
    try:
        for name, write in files.items():
            with replacing(staging / name) as scratch:
                write(scratch)
        checksums = {file.name: _checksum(file) for file in sorted(staging.iterdir())}
        write_json(staging / MANIFEST, manifest.model_dump(mode="json") | {"checksums": checksums})
    finally:
        _promote(staging)


def _promote(staging: Path) -> None:
    """Move a complete staged model into place, its manifest last; discard an incomplete one."""
    if (staging / MANIFEST).exists():
        folder = staging.parent
        for name in _listed_files(folder / MANIFEST) - _listed_files(staging / MANIFEST):
            (folder / name).unlink(missing_ok=True)
        for file in sorted(staging.iterdir(), key=lambda file: file.name == MANIFEST):
            file.replace(folder / file.name)
    shutil.rmtree(staging, ignore_errors=True)


def _listed_files(manifest: Path) -> set[str]:
    """The names of a model's other files; none if its manifest is missing or damaged."""
    try:
        checksums = json.loads(read_text(manifest, _MOST_MANIFEST_BYTES))["checksums"]
        return {Path(name).name for name in checksums}
    except (ValueError, KeyError, TypeError, RecursionError):
        return set()


def _current(folder: Path, name: str) -> Path:
    """Where one of a model's files is: still staged, if a save was cut short after the new model was complete."""
    staged = folder / _NEXT / name
    return staged if staged.exists() and (folder / _NEXT / MANIFEST).exists() else folder / name


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(_CHECKSUM_BLOCK_BYTES):
            checksum = zlib.crc32(block, checksum)
    return checksum
