"""CSV files, as spreadsheets and people save them."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from fathomer.core import limits
from fathomer.core.arrays import PathLike
from fathomer.core.errors import InputError
from fathomer.core.names import plain
from fathomer.io.files import read_text, replacing

Units = Mapping[str, Mapping[str, float]]
"""By column: the units that it may be stated in, each with the factor to the unit that the reader wants."""

_SEPARATORS = ",;\t| "
_HEADER_SEARCH_LINES = 50
_NO_VALUE = ("", "nan", "na", "n/a", "#n/a", "null", "none", "-")
_SUMMARY_ROWS = ("total", "totals", "sum", "mean", "average")  # by their first cell
_BRACKETED_UNIT = re.compile(r"(.+?)\s*[(\[]\s*(.+?)\s*[)\]]")
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:{re.escape(mark)}\d{{3}})+") for mark in ",."}
_FORMULA_STARTS = ("=", "+", "-", "@")


class MissingColumnsError(InputError):
    """No line of a file names the wanted columns, so it may be a table of something else."""


@dataclass
class Header:
    """What a table says about its columns. Columns go by the names that the reader gave them."""

    path: Path
    written: dict[str, str] = field(default_factory=dict)  # each column's heading, as the file has it
    units: dict[str, str] = field(default_factory=dict)  # those that are stated, in lower case
    factors: dict[str, float] = field(default_factory=dict)  # by which `Row.number` converts them
    unread: list[str] = field(default_factory=list)  # the headings that name no known column
    rows: list["Row"] = field(default_factory=list, repr=False, compare=False)

    def decimal_marks(self, column: str) -> set[str]:
        """The marks that are used in a way that can only be decimal: in this column, or failing that in any."""
        return self._marks_by_column[column] or set().union(*self._marks_by_column.values())

    @cached_property
    def _marks_by_column(self) -> dict[str, set[str]]:
        marks: dict[str, set[str]] = {column: set() for column in self.written}
        for row in self.rows:
            for column, cell in row.cells.items():
                number = re.fullmatch(r"[-+]?[\d.,]*([.,])\d+(?:[eE][-+]?\d+)?", cell)
                if number and not _GROUPED[number[1]].fullmatch(cell):
                    marks[column].add(number[1])
        return marks


@dataclass(frozen=True, slots=True)
class Row:
    """One line of a table, by column name."""

    header: Header
    line: int
    cells: dict[str, str]

    @property
    def path(self) -> Path:
        """The table's file."""
        return self.header.path

    def error(self, cause: str, remedy: str = "Correct that line") -> InputError:
        """An error that names this line."""
        return InputError(f"{self.path}, line {self.line}", cause, remedy)

    def text(self, column: str) -> str:
        """A cell that must be filled."""
        if not self.cells.get(column):
            raise self.error(f"the {column} cell is empty")
        return self.cells[column]

    def number(self, column: str) -> float:
        """A finite number, with a decimal point or comma, converted from its column's stated unit."""
        digits = self._with_decimal_point(column, self.text(column).replace("\N{MINUS SIGN}", "-"))
        try:
            value = float(digits)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(f"{column} is {self.cells[column]!r}, which is not a number")
        return value * self.header.factors.get(column, 1.0)

    def optional_number(self, column: str) -> float | None:
        """As `number`, but None where the column is absent or the cell is empty or says "NaN" or the like."""
        return None if self.cells.get(column, "").lower() in _NO_VALUE else self.number(column)

    def _with_decimal_point(self, column: str, cell: str) -> str:
        """A number's text without marks between thousands. The rest of the table settles what "512,340" means."""
        marks = [character for character in cell if character in ",."]
        if not marks:
            return cell
        last = marks[-1]
        if len(set(marks)) == 2:
            whole, _, fraction = cell.rpartition(last)
            return f"{whole.replace(marks[0], '')}.{fraction}" if _GROUPED[marks[0]].fullmatch(whole) else cell
        if _GROUPED[last].fullmatch(cell):
            others = self.header.decimal_marks(column)
            if len(marks) > 1 or (len(others) == 1 and last not in others):
                return cell.replace(last, "")
            if last == "," and others != {","}:
                cause = f"{column} is {cell!r}, and its comma could mark decimals or thousands"
                raise self.error(cause, "Write decimal points, and nothing between thousands")
        return cell.replace(",", ".")


def read_table(
    path: PathLike,
    columns: Mapping[str, Sequence[str]],
    *required: Sequence[str],
    units: Units | None = None,
) -> list[Row]:
    """The rows below the first line that names all the columns of one of the `required` sets.

    `columns` gives each column's other names. A column in `units` may state one, as "east_ft", as "East (ft)" or
    in a row below the header. Titles, empty rows, comments, totals and repeated headers are skipped.

    >>> _ = Path("track.csv").write_text("Dive 4\\nEasting (ft);Note\\n\\n2,5;start\\n")
    >>> rows = read_table("track.csv", {"east": ["easting"]}, ["east"], units={"east": {"m": 1, "ft": 0.3048}})
    >>> rows[0].number("east"), rows[0].header.unread
    (0.762, ['Note'])
    """
    path = Path(path)
    text = read_text(path, limits.TABLE_BYTES)
    headings = _Headings(columns, units or {})
    try:
        for separator in _SEPARATORS:
            reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
            for cells in islice(reader, _HEADER_SEARCH_LINES):
                named = {headings.meaning(cell)[0] for cell in cells}
                if any(named.issuperset(wanted) for wanted in required):
                    return _rows(path, cells, ((reader.line_num, line) for line in reader), headings)
    except csv.Error as error:
        raise InputError(path, f"not a readable table ({error})", "Save it as CSV") from None
    wanted = " or ".join(", ".join(names) for names in required)
    raise MissingColumnsError(path, f"no line names the columns {wanted}", "Add a header with these names")


class _Headings:
    """The ways in which the wanted columns may be headed."""

    def __init__(self, columns: Mapping[str, Sequence[str]], units: Units) -> None:
        self.units = {name: {plain(unit): factor for unit, factor in known.items()} for name, known in units.items()}
        self._meanings: dict[str, tuple[str, str]] = {}
        for name, aliases in columns.items():
            for alias in map(plain, (name, *aliases)):
                self._meanings[alias] = name, ""
                for unit in self.units.get(name, ()):
                    self._meanings.setdefault(alias + unit, (name, unit))

    def meaning(self, heading: str) -> tuple[str, str]:
        """The column that a heading names, and the unit that it states. Either may be empty."""
        if plain(heading) in self._meanings:
            return self._meanings[plain(heading)]
        if parts := _BRACKETED_UNIT.fullmatch(heading.strip()):
            name, _ = self._meanings.get(plain(parts[1]), ("", ""))
            if name in self.units:
                return name, plain(parts[2])
        return "", ""

    def state_unit(self, header: Header, column: str, unit: str) -> None:
        """Note a column's unit, which must be a known one, and the same wherever it is stated."""
        known, written = self.units[column], header.written[column]
        if unit not in known:
            raise InputError(header.path, f"the column {written!r} is in {unit}", f"Use one of {', '.join(known)}")
        if header.factors.setdefault(column, known[unit]) != known[unit]:
            raise InputError(header.path, f"the row of units puts the column {written!r} in {unit}", "Correct one")
        header.units[column] = unit

    def is_row_of_units(self, row: Row) -> bool:
        """Whether a row has no number where numbers belong, and names a unit there."""
        cells = {column: plain(cell) for column, cell in row.cells.items() if column in self.units}
        has_digits = any(character.isdigit() for cell in cells.values() for character in cell)
        return not has_digits and any(cell in self.units[column] for column, cell in cells.items())


def _header(path: Path, cells: list[str], headings: _Headings) -> Header:
    header = Header(path)
    for cell in cells:
        name, unit = headings.meaning(cell)
        if name in header.written:
            cause = f"two columns could be {name}: {header.written[name]!r} and {cell.strip()!r}"
            raise InputError(path, cause, "Remove or rename one")
        if name:
            header.written[name] = cell.strip()
        elif cell.strip():
            header.unread.append(cell.strip())
        if unit:
            headings.state_unit(header, name, unit)
    return header


def _rows(path: Path, top: list[str], lines: Iterable[tuple[int, list[str]]], headings: _Headings) -> list[Row]:
    header = _header(path, top, headings)
    names = [headings.meaning(cell)[0] for cell in top]
    for number, cells in lines:
        if _is_blank(cells) or cells == top or _is_comment(cells, top) or plain(cells[0]) in _SUMMARY_ROWS:
            continue
        row = Row(header, number, {name: cell.strip() for name, cell in zip(names, cells, strict=False) if name})
        if "".join(cells[len(names) :]).strip():
            raise row.error("there are more cells than columns", "Quote any cell that holds the separator")
        if header.rows or not headings.is_row_of_units(row):
            header.rows.append(row)
            continue
        for column, cell in row.cells.items():
            if column in headings.units and plain(cell):
                headings.state_unit(header, column, plain(cell))
    if not header.rows:
        raise InputError(path, "there are no rows below the header", "Add some")
    return header.rows


def _is_blank(cells: list[str]) -> bool:
    """Whether a line holds no letter or digit, as an empty row, a rule and a row of dashes do not."""
    return not any(character.isalnum() or character == "\N{DEGREE SIGN}" for character in "".join(cells))


def _is_comment(cells: list[str], header: list[str]) -> bool:
    """A line that starts with "#" is a row all the same if it fills every column, as a file name might make it."""
    filled, columns = ([cell for cell in line if cell] for line in (cells, header))
    return cells[0].startswith("#") and len(filled) < len(columns)


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV file in which text, such as a file name, can never run as a formula."""
    with replacing(path) as scratch, scratch.open("w", newline="", encoding="utf-8", errors="replace") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows([_cell(value) for value in row] for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, float):
        # Eight decimals keep the microseconds of a Unix time and the millimetres of a latitude.
        return np.format_float_positional(value, precision=8, trim="-") if abs(value) >= 1 else f"{value:.7g}"
    if isinstance(value, str) and (value.lstrip().startswith(_FORMULA_STARTS) or value.startswith(("\t", "\r"))):
        return "'" + value
    return value
