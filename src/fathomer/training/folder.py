"""The folder that a run writes: who may write it, and what it remembers between processes."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from fathomer.core.arrays import PathLike
from fathomer.core.errors import InputError
from fathomer.io.files import output_folder, write_json
from fathomer.io.results import Results
from fathomer.runtime.model_folder import MANIFEST, SAMPLES, WEIGHTS, holds_model

CHECKPOINT, RECORD, LOG, PAGE = "checkpoint.pt", "run.json", "log.csv", "report.html"
_FILES = (MANIFEST, WEIGHTS, SAMPLES, CHECKPOINT, RECORD, LOG, PAGE)
_LOCK = ".lock"

# A run's recorded outcome is one of these, or else the reason why it failed.
RUNNING, COMPLETE, INTERRUPTED = "running", "complete", "interrupted"


class RunFolder:
    """A model folder, seen by training."""

    results: Results  # of the process that has claimed the folder

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()
        self.checkpoint = self.path / CHECKPOINT  # everything that an exact resume needs

    def recorded(self) -> dict[str, Any]:
        """What the run noted: its configuration, its data, what it started from and how it ended."""
        file = self.path / RECORD
        if not file.exists():
            return {}
        try:
            return dict(json.loads(file.read_text(encoding="utf-8")))
        except (ValueError, TypeError):
            raise InputError(file, "the file is damaged", "Train afresh with --overwrite") from None

    def record(self, **values: Any) -> None:
        """Add to what the run noted."""
        self.begin_record(**self.recorded() | values)

    def begin_record(self, **values: Any) -> None:
        """Note these, in place of what an earlier run noted."""
        with self.results.file(RECORD) as file:
            write_json(file, values)

    @contextmanager
    def claimed(self, graphs: Sequence[str], inputs: Sequence[object], resume: bool, overwrite: bool) -> Iterator[None]:
        """Check that a run may write here, and hold the folder for it. `graphs` are the names of its ONNX files."""
        holds_run = holds_model(self.path) or self._holds_checkpoint_of_a_run()
        if holds_run:  # its files are no footage, even if it lies inside the footage's folder
            inputs = [path for path in inputs if not self._lies_inside(path)]
        files = [*_FILES, *graphs]
        self.results = Results(self.path, "training", inputs=inputs, files=files, overwrite=overwrite or holds_run)
        with self._locked():
            if holds_run and not (resume or overwrite):
                remedy = "Choose another --out, or pass --resume to go on or --overwrite to replace it"
                raise InputError(self.path, "the folder already holds a model", remedy)
            for leftover in self.path.glob(".partial-*"):  # a killed run's checkpoint can be large
                leftover.unlink()
            yield
            # Only a run that ends well comes here, and loses its mark as partial. The others have their own messages.
            with self.results:
                for name in files:  # they may have been written by another process
                    self.results.keep(name)

    def _lies_inside(self, folder: object) -> bool:
        return isinstance(folder, str | Path) and Path(folder).expanduser().resolve() in self.path.resolve().parents

    def _holds_checkpoint_of_a_run(self) -> bool:
        """Other programs call their files checkpoint.pt too."""
        return self.checkpoint.exists() and (self.path / RECORD).exists()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """The lock dies with the process, however that ends. A new folder in which nothing was written is removed."""
        is_new = not self.path.exists()
        lock = FileLock(output_folder(self.path) / _LOCK, timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(self.path, "another run is writing here", "Wait for it, or choose another --out") from None
        try:
            yield
        finally:
            lock.release()
            if is_new and all(file.name == _LOCK for file in self.path.iterdir()):
                (self.path / _LOCK).unlink(missing_ok=True)
                self.path.rmdir()
