"""A table for people, on a page or a terminal."""

import math
from collections.abc import Sequence
from dataclasses import dataclass


def cell_text(value: object) -> str:
    """A table cell as pages and terminals show it."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1000 else f"{value:,.0f}"
    return str(value)


@dataclass(frozen=True)
class Table:
    """A titled table, for a page or a terminal."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def number_columns(self) -> set[int]:
        """The positions of the columns that hold no text, and so are aligned to the right."""
        columns = zip(*self.rows, strict=False)
        return {at for at, column in enumerate(columns) if not any(isinstance(cell, str) for cell in column)}
