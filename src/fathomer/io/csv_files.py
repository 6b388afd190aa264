"""CSV files, as spreadsheets and people save them."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from fathomer.core import limits
from fathomer.core.arrays import PathLike
from fathomer.core.errors import InputError
from fathomer.io.files import read_text, replacing

_HEADER_SEARCH_LINES = 50


@dataclass(frozen=True, slots=True)
class Row:
    """One line of a table, by column name."""

    path: Path
    line: int
    cells: dict[str, str]

    def error(self, cause: str, remedy: str = "Correct that line") -> InputError:
        """An error that names this line."""
        return InputError(f"{self.path}, line {self.line}", cause, remedy)

    def text(self, column: str) -> str:
        """A cell that must be filled."""
        if not self.cells.get(column):
            raise self.error(f"the {column} cell is empty")
        return self.cells[column]

    def number(self, column: str) -> float:
        """A finite number, with a decimal point or comma."""
        try:
            value = float(self.text(column).replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except InputError:
            raise
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(f"{column} is {self.cells[column]!r}, which is not a number")
        return value


def read_table(path: PathLike, columns: Mapping[str, Sequence[str]], required: Sequence[str]) -> list[Row]:
    """The rows below the first line that names all `required` columns.

    `columns` gives each column's other names. Titles, empty rows, comments and repeated headers are skipped.
    """
    path = Path(path)
    text = read_text(path, limits.TABLE_BYTES)
    known = {_plain(alias): name for name, aliases in columns.items() for alias in (name, *aliases)}
    try:
        for separator in ",;\t| ":
            lines = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
            for header in islice(lines, _HEADER_SEARCH_LINES):
                names = [known.get(_plain(cell), "") for cell in header]
                if not set(required) <= set(names):
                    continue
                if twice := [name for name in names if name and names.count(name) > 1]:
                    raise InputError(path, f"two columns could be {twice[0]}", "Remove or rename one")
                rows = [
                    _row(path, lines.line_num, names, cells)
                    for cells in lines
                    if "".join(cells).strip() and cells != header and not _is_comment(cells, header)
                ]
                if not rows:
                    raise InputError(path, "there are no rows below the header", "Add some")
                return rows
    except csv.Error as error:
        raise InputError(path, f"not a readable table ({error})", "Save it as CSV") from None
    raise InputError(path, f"no line names the columns {', '.join(required)}", "Add a header with these names")


def _is_comment(cells: list[str], header: list[str]) -> bool:
    return cells[0].startswith("#") and sum(map(bool, cells)) < sum(map(bool, header))


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _row(path: Path, line: int, names: list[str], cells: list[str]) -> Row:
    row = Row(path, line, {name: cell.strip() for name, cell in zip(names, cells, strict=False) if name})
    if "".join(cells[len(names) :]).strip():
        raise row.error("there are more cells than columns", "Quote any cell that holds the separator")
    return row


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV file in which text, such as a file name, can never run as a formula."""
    with replacing(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows([_cell(value) for value in row] for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.7g}"
    if isinstance(value, str) and (value.lstrip().startswith(tuple("=+-@")) or value.startswith(("\t", "\r"))):
        return "'" + value
    return value
