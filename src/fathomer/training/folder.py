"""The folder that a run writes: who may write it, and what it remembers between processes."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from fathomer.core.errors import InputError
from fathomer.io.files import output_folder, write_json
from fathomer.runtime.model_folder import SAMPLES, WEIGHTS, holds_model

_RESULTS = (WEIGHTS, SAMPLES, "log.csv", "report.html")


@dataclass(frozen=True)
class RunFolder:
    """A model folder, seen by training."""

    path: Path

    @property
    def checkpoint(self) -> Path:
        """Everything that an exact resume needs."""
        return self.path / "checkpoint.pt"

    def recorded(self) -> dict[str, Any]:
        """What the run noted: its configuration, its data and how it ended."""
        file = self.path / "run.json"
        try:
            return json.loads(file.read_text(encoding="utf-8")) if file.exists() else {}
        except ValueError:
            raise InputError(file, "the file is damaged", "Delete it, and train with --overwrite") from None

    def record(self, **values: Any) -> None:
        """Add to what the run noted."""
        write_json(self.path / "run.json", self.recorded() | values)

    @contextmanager
    def claimed(self, may_replace: bool) -> Iterator[None]:
        """Hold the folder for one run. The lock dies with the process, however that ends."""
        is_new = not self.path.exists()
        lock = FileLock(output_folder(self.path) / ".lock", timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(self.path, "another run is writing here", "Wait for it, or choose another --out") from None
        try:
            if not may_replace and (holds_model(self.path) or self.checkpoint.exists()):
                remedy = "Choose another --out, or pass --resume to go on or --overwrite to replace it"
                raise InputError(self.path, "the folder already holds a model", remedy)
            theirs = [name for name in _RESULTS if (self.path / name).exists()]
            if theirs and not may_replace:
                raise InputError(self.path / theirs[0], "training would replace this file", "Choose another --out")
            for leftover in self.path.glob(".partial-*"):
                leftover.unlink()
            yield
        finally:
            lock.release()
            if is_new and {file.name for file in self.path.iterdir()} <= {".lock"}:
                (self.path / ".lock").unlink(missing_ok=True)
                self.path.rmdir()
