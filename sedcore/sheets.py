"""Delimited text as people and spreadsheets save it: any separator, title rows, empty rows."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sedcore.errors import InputError
from sedcore.files import read_text

SEPARATORS = "\t;,| "
HEADER_SEARCH_LINES = 50
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1f\x7f]")
FORMULA_START = re.compile(r"'*[=+\-@]")

# One cell may hold a sequence of many thousands of labels.
csv.field_size_limit(2**26)


@dataclass(frozen=True)
class Row:
    origin: str
    cells: list[str]

    def __getitem__(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass(frozen=True)
class Sheet:
    """The rows under a header. `columns` is empty where the file has no header."""

    source: str
    separator: str
    columns: dict[str, int]
    width: int
    rows: list[Row]
    header: Sequence[str] = ()


def split_line(line: str, separator: str) -> list[str]:
    cells = line.split(separator)
    if '"' in line or separator == " ":
        # Quotes that do not wrap a whole cell belong to its content.
        with suppress(csv.Error):
            (cells,) = csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True)
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def join_lines(rows: Iterable[Iterable[object]], separator: str) -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
    return text.getvalue()


def join_line(cells: Iterable[object], separator: str) -> str:
    return join_lines([cells], separator)[:-1]


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a cell as a formula. `from_text` undoes it."""
    return f"'{cell}" if FORMULA_START.match(cell) else cell


def from_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA_START.match(cell) else cell


def column_key(cell: str) -> str:
    return re.sub(r"[\W_]+", "", cell.casefold())


def header_columns(cells: Sequence[str], names: Mapping[str, str], origin: str) -> dict[str, int]:
    keys = list(map(column_key, cells))
    columns: dict[str, int] = {}
    for key, column in names.items():
        if keys.count(key) > 1:
            raise InputError(f"{origin}: two columns are named '{cells[keys.index(key)]}'")
        if key in keys:
            columns.setdefault(column, keys.index(key))
    return columns


def read_sheet(path: Path, names: Mapping[str, str], is_header: Callable[[set[str]], bool]) -> Sheet:
    return parse_sheet(read_text(path), str(path), names, is_header)


def parse_sheet(
    text: str, source: str, names: Mapping[str, str], is_header: Callable[[set[str]], bool]
) -> Sheet:
    """Read a table, from the first line whose known columns satisfy `is_header`.

    `names` maps spellings (lower case, letters and digits only) to columns, the preferred ones first.
    """
    lines = [
        (f"{source}:{number}", line)
        for number, line in enumerate(text.split("\n"), start=1)
        if line.strip(SEPARATORS + '"') and not line.startswith("```")
    ]

    def rows(start: int, separator: str) -> list[Row]:
        for origin, line in lines[start:]:
            if CONTROL_CHARACTER.search(line):
                raise InputError(f"{origin}: holds a control character; retype the line")
            if line.count('"') % 2 and re.search(f'(^|[{separator}])"[^"]*$', line):
                raise InputError(f"{origin}: a quote is not closed; a cell cannot hold a line break")
        found = (Row(origin, split_line(line, separator)) for origin, line in lines[start:])
        return [row for row in found if row.cells]

    for index, (origin, line) in enumerate(lines[:HEADER_SEARCH_LINES]):
        for separator in SEPARATORS:
            header = split_line(line, separator)
            columns = header_columns(header, names, origin)
            if is_header(set(columns)):
                body = [row for row in rows(index + 1, separator) if row.cells != header]
                return Sheet(source, separator, columns, len(header), body, header)
    sample = "".join(line for _, line in lines[:HEADER_SEARCH_LINES])
    separator = next((mark for mark in SEPARATORS if mark in sample), "\t")
    body = rows(0, separator)
    return Sheet(source, separator, {}, max((len(row.cells) for row in body), default=0), body)
