"""frames.csv and prediction.json, which describe every frame in a folder, whichever run predicted it."""

import csv
import json
from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from fathomer.core.errors import InputError
from fathomer.depth.inference.outputs.colours import Range, known_values
from fathomer.depth.inference.result import Prediction, Quantity, Unit
from fathomer.io.csv_files import write_table
from fathomer.io.files import write_json
from fathomer.io.results import Results

TABLE, SUMMARY = "frames.csv", "prediction.json"


@dataclass(frozen=True)
class Predictions:
    """What a run wrote. prediction.json says the same of its whole folder, with null for a scale that varies."""

    out: str
    frames: int
    unfamiliar_frames: int
    quantity: Quantity
    unit: Unit
    colour_range: Range
    png_steps_per_unit: float  # a 16-bit PNG holds the value times this, and 0 where it is unknown
    partial: bool = False  # whether the run stopped before the last frame

    def to_json(self) -> dict[str, Any]:
        """As plain values."""
        return asdict(self)


class FrameRow(NamedTuple):
    """A line of frames.csv."""

    name: str
    median: float | None
    novelty: float
    unfamiliar: int
    time_s: float | None

    @classmethod
    def of(cls, result: Prediction) -> Self:
        """For a frame that has just been predicted."""
        known = known_values(result.values)
        median = float(np.median(known)) if known.size else None
        return cls(result.name, median, result.novelty, int(result.unfamiliar), result.time_s)

    @classmethod
    def parse(cls, cells: list[str]) -> Self:
        """From the cells that an earlier run wrote."""
        name, median, novelty, unfamiliar, time_s = cells
        return cls(
            name.removeprefix("'"),  # which keeps a spreadsheet from running the name
            float(median) if median else None,
            float(novelty),
            int(unfamiliar),
            float(time_s) if time_s else None,
        )


class FolderSummary:
    """What earlier runs left in a folder, and how a new run joins it."""

    def __init__(self, results: Results) -> None:
        self._results = results
        self._rows: list[FrameRow] = []
        self._summary: dict[str, Any] = {}
        table, summary = results.earlier(TABLE), results.earlier(SUMMARY)
        if table is not None:
            with table.open(newline="", encoding="utf-8") as file:
                _, *lines = csv.reader(file)
            self._rows = [FrameRow.parse(cells) for cells in lines]
        if summary is not None:
            self._summary = json.loads(summary.read_text(encoding="utf-8"))

    def is_revisited_by(self, names: Collection[str]) -> bool:
        """Whether any of these frames was predicted before, so that a video or a page of that run is stale."""
        return any(row.name in names for row in self._rows)

    def _rows_kept_beside(self, names: Collection[str]) -> list[FrameRow]:
        """A row stays while its frame has files, or while the run that it is from is untouched."""
        if not self.is_revisited_by(names):
            return self._rows
        with_files = self._results.earlier_frames()
        return [row for row in self._rows if row.name in with_files and row.name not in names]

    def shared_png_steps(self, names: Collection[str], quantity: Quantity) -> float | None:
        """The PNG scale of the frames that will stay beside these, if any will. They must hold the same quantity."""
        if not (self._summary and self._rows_kept_beside(names)):
            return None
        if self._summary["quantity"] != quantity:
            cause = f"it holds other frames' {self._summary['quantity']}, which would mix with this {quantity}"
            raise InputError(self._results.folder, cause, "Choose another --out")
        return self._summary["png_steps_per_unit"]

    def write(self, run: Predictions, new_rows: list[FrameRow]) -> None:
        """Write both files, for this run's frames and the earlier ones that stay."""
        kept = self._rows_kept_beside({row.name for row in new_rows})
        rows = kept + new_rows
        with self._results.file(TABLE) as path:
            write_table(path, ("name", f"median_{run.quantity}_{run.unit}", "novelty", "unfamiliar", "time_s"), rows)
        folder = run.to_json() | {"frames": len(rows), "unfamiliar_frames": sum(row.unfamiliar for row in rows)}
        for scale in ("colour_range", "png_steps_per_unit"):
            if kept and not np.array_equal(folder[scale], self._summary.get(scale, np.nan)):
                folder[scale] = None
        with self._results.file(SUMMARY) as path:
            write_json(path, folder)
