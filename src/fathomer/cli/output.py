"""Printing a result: one JSON document, or text and tables."""

import json
import math
import sys
from collections.abc import Mapping
from typing import Any

from fathomer.reports.table import Table, cell_text
from fathomer.training.cluster import current_launch

_PIPED_COLUMNS = 200  # wide enough that a row stays on one line


def _without_nan(value: Any) -> Any:
    """Strict JSON has no NaN."""
    if isinstance(value, Mapping):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_nan(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _lines(document: Mapping[str, Any], indent: str = "") -> list[str]:
    """One line for each key, with nested documents indented."""
    lines = []
    for key, value in document.items():
        items = value if isinstance(value, list) else [value]
        if items and isinstance(items[0], Mapping):
            lines.append(f"{indent}{key}:")
            for item in items:
                lines += _lines(item, indent + "  ")
        else:
            lines.append(f"{indent}{key}: {cell_text(value)}")
    return lines


def _print_table(table: Table) -> None:
    from rich import box, console
    from rich import table as rich_table

    drawn, numbers = rich_table.Table(box=box.SIMPLE_HEAD), table.number_columns()
    for position, name in enumerate(table.header):
        drawn.add_column(name, justify="right" if position in numbers else "left", overflow="fold")
    for row in table.rows:
        drawn.add_row(*map(cell_text, row))
    print(table.title)
    width = None if sys.stdout.isatty() else _PIPED_COLUMNS
    console.Console(markup=False, emoji=False, highlight=False, width=width).print(drawn)


def show(document: Mapping[str, Any], as_json: bool, *parts: Table | str | None) -> None:
    """Print the document as JSON; or else the parts, by default its keys and values. One process prints."""
    if current_launch().rank:
        return
    if as_json:
        print(json.dumps(_without_nan(document), indent=1, default=str))
        return
    for part in parts or _lines(document):
        if isinstance(part, Table):
            _print_table(part)
        elif part is not None:
            print(part)
