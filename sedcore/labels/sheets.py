"""Tables as people, spreadsheets and R save them: any separator or encoding, title rows, empty rows."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import time, timedelta
from functools import cache
from pathlib import Path

from sedcore.base.errors import InputError, library_errors
from sedcore.base.files import read_document
from sedcore.base.places import local_file
from sedcore.base.suffixes import is_audio_name

SEPARATORS = "\t;,| "
WORKBOOK_SUFFIXES = {".xlsx", ".xls", ".ods"}
HEADER_SEARCH_LINES = 50
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1f\x7f]")
FORMULA_START = re.compile(r"'*[=+\-@]")
DIGIT = re.compile(r"[0-9]")
NUMBER = re.compile(r"[+-]?(?:\d++[.,]?\d*+|[.,]\d++)(?:[eE][+-]?\d++)?")
# Seconds, or m:ss or h:mm:ss with any decimals.
TIME = re.compile(rf"{NUMBER.pattern}|[0-9]{{1,6}}(?::[0-5]?[0-9]){{1,2}}(?:[.,][0-9]++)?")
QUOTED = r'"(?:[^"]++|"")*+"'

# One cell may hold a sequence of many thousands of labels.
csv.field_size_limit(2**26)

type HeaderTest = Callable[[set[str]], bool]
type Line = tuple[int, str]


@dataclass(slots=True)
class Row:
    """`origin` is its `file:line`. `missing` lists the empty cells that R wrote as a bare NA."""

    origin: str
    cells: list[str]
    line_count: int = 1
    missing: Sequence[int] = ()

    def __getitem__(self, column: int) -> str:
        try:
            return self.cells[column]
        except IndexError:
            return ""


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
    cells = list(map(str.strip, cells))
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


def cell_text(value: object) -> str:
    """A workbook's or a DataFrame's value as it would be typed. Both keep whole numbers as floats."""
    match value:
        case None:
            return ""
        case float() if value.is_integer():
            return str(int(value))
        case timedelta():
            return str(value.total_seconds())
        case time():
            return value.isoformat()
    return str(value).strip()


def column_key(cell: str) -> str:
    return re.sub(r"[\W_]+", "", cell.casefold())


def header_columns(cells: Sequence[str], names: Mapping[str, str]) -> dict[str, int]:
    keys = list(map(column_key, cells))
    columns: dict[str, int] = {}
    for key, column in names.items():
        if key in keys:
            columns.setdefault(column, keys.index(key))
    return columns


def check_header(cells: Sequence[str], names: Mapping[str, str], origin: str) -> None:
    seen = set()
    for cell in cells:
        if (key := column_key(cell)) in names and key in seen:
            raise InputError(f"{origin}: two columns are named '{cell}'")
        seen.add(key)


def read_sheet(path: Path, names: Mapping[str, str], *tests: HeaderTest) -> Sheet:
    """As `parse_sheet`, for a text file or a workbook."""
    if path.suffix.lower() not in WORKBOOK_SUFFIXES:
        return parse_sheet(read_document(path)[0], str(path), names, *tests)
    sheets = {name: parse_sheet(text, str(path), names, *tests) for name, text in _worksheets(path).items()}
    used = [name for name in sheets if sheets[name].columns] or [name for name in sheets if sheets[name].rows]
    if len(used) > 1:
        raise InputError(
            f"{path}: the sheets '{used[0]}' and '{used[1]}' both hold a table; save the right one by itself"
        )
    return sheets[used[0]] if used else parse_sheet("", str(path), names)


def _worksheets(path: Path) -> dict[str, str]:
    """Each sheet as tab-separated text, with a line for each of its rows and `\\r` for a break in a cell."""
    from python_calamine import load_workbook

    with library_errors(path, "a workbook"), load_workbook(local_file(path)) as book:
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names}
        return {
            name: "\n" * (sheet.start or (0, 0))[0]
            + join_lines(([cell_text(v).replace("\n", "\r") for v in row] for row in sheet.to_python()), "\t")
            for name, sheet in sheets.items()
        }


def parse_sheet(text: str, source: str, names: Mapping[str, str], *tests: HeaderTest) -> Sheet:
    """Read a table, whose header is the first line with known columns that pass the first of `tests`.

    Each further test is tried if no line passes. `names` maps spellings (lower case, letters and digits
    only) to columns, the preferred ones first.
    """
    lines = [
        (number, line)
        for number, line in enumerate(text.split("\n"), start=1)
        if (line.strip(SEPARATORS + '"') or line.count('"') % 2) and not line.startswith("```")
    ]
    sample = "".join(line for _, line in lines[:HEADER_SEARCH_LINES])
    for index, separator, header, columns in _headers(lines, names, tests, "\t" in sample):
        check_header(header, names, f"{source}:{lines[index][0]}")
        is_from_r = bool(re.fullmatch(f"{QUOTED}(?:[{separator}]{QUOTED})++", lines[index][1]))
        body = [row for row in _rows(lines[index + 1 :], source, separator, is_from_r) if row.cells != header]
        sheet = Sheet(source, separator, columns, len(header), body, header)
        sheet = _with_row_names(sheet) if is_from_r else sheet
        return replace(sheet, rows=[*_rows_above(lines[:index], sheet, is_from_r), *body])
    separator = _separator([line for _, line in lines[:HEADER_SEARCH_LINES]])
    body = list(_rows(lines, source, separator))
    return Sheet(source, separator, {}, max((len(row.cells) for row in body), default=0), body)


def _separator(lines: Sequence[str]) -> str:
    """Of a table with no header: the one that sets off most names of audio and times, or else any."""

    def fit(mark: str) -> tuple[bool, bool]:
        starts = [split_line(line, mark)[:2] for line in lines if mark in line]
        fitting = sum(len(cells) == 2 and _is_value(cells[0]) for cells in starts)
        return 2 * fitting >= len(lines), bool(starts)

    return "\t" if not lines or any("\t" in line for line in lines) else max(SEPARATORS, key=fit)


def _headers(
    lines: Sequence[Line], names: Mapping[str, str], tests: Sequence[HeaderTest], has_tabs: bool
) -> Iterator[tuple[int, str, list[str], dict[str, int]]]:
    """Each line that may be the header, the likeliest first, with its separator, cells and columns."""
    # Sorting can move a header anywhere. Far down, few other lines lack a digit.
    far = cache(lambda: [i for i in range(HEADER_SEARCH_LINES, len(lines)) if not DIGIT.search(lines[i][1])])

    def places() -> Iterator[int]:
        yield from range(min(len(lines), HEADER_SEARCH_LINES))
        yield from far()

    for rank, test in enumerate(tests):
        # Words in a title or a label can look like a header that has spaces between its columns.
        for separators in (SEPARATORS.strip(" "), "" if has_tabs else " "):
            for index in places():
                line = lines[index][1]
                for separator in separators:
                    if separator not in line and (rank or separator != "\t"):
                        continue
                    header = split_line(line, separator)
                    is_row = any(map(is_audio_name, header)) or _is_value(re.split("[\t;,| ]", line)[0])
                    if not is_row and test(set(columns := header_columns(header, names))):
                        yield index, separator, header, columns


def _is_value(cell: str) -> bool:
    return is_audio_name(cell) or bool(TIME.fullmatch(cell))


def _rows(lines: Sequence[Line], source: str, separator: str, is_from_r: bool = False) -> Iterator[Row]:
    open_quote = re.compile(f'(?:^|[{separator}])"(?:[^"]++|"")*+$')
    bare_na = re.compile(f"({QUOTED})|(?<![^{separator}])NA(?![^{separator}])")
    remaining = iter(lines)
    for number, line in remaining:
        origin, last = f"{source}:{number}", number
        if '"' in line and line.count('"') % 2 and open_quote.search(line):
            line, last = _with_rest_of_cell(line, remaining, separator, origin)
        if CONTROL_CHARACTER.search(line):
            raise InputError(f"{origin}: holds a control character; retype the line")
        row = Row(origin, split_line(line, separator), last - number + 1)
        if is_from_r and "NA" in row.cells:
            written, row.cells = row.cells, split_line(bare_na.sub(r"\1", line), separator)
            row.missing = [index for index, cell in enumerate(written) if cell != row[index]]
        if row.cells:
            yield row


def _with_rest_of_cell(line: str, following: Iterator[Line], separator: str, origin: str) -> tuple[str, int]:
    """A row with a line break in a quoted cell, and the number of its last line."""
    parts = [line]
    for number, part in following:
        parts.append(part)
        if part.count('"') % 2:
            with suppress(csv.Error, ValueError):
                (_,) = csv.reader([whole := "\n".join(parts)], delimiter=separator, strict=True)
                return whole, number
            break
    raise InputError(f"{origin}: a quote is not closed")


def _with_row_names(sheet: Sheet) -> Sheet:
    """R's write.table starts each row with its number, and gives that column no heading."""
    is_wider = any(len(row.cells) > sheet.width or sheet.width in row.missing for row in sheet.rows)
    if is_wider and sheet.header[0] and all(row[0].isdigit() for row in sheet.rows):
        columns = {column: index + 1 for column, index in sheet.columns.items()}
        return replace(sheet, columns=columns, width=sheet.width + 1, header=["", *sheet.header])
    return sheet


def _rows_above(lines: Sequence[Line], sheet: Sheet, is_from_r: bool) -> Iterator[Row]:
    """The lines above a header that are no title, as when a table is sorted together with its header."""
    keys = [index for name, index in sheet.columns.items() if name in ("filename", "recording", "path")]
    times = [index for name, index in sheet.columns.items() if name in ("onset", "offset")]
    below = [row[key] for row in sheet.rows[:HEADER_SEARCH_LINES] for key in keys]
    has_bare_names = bool(below) and not any(map(is_audio_name, below))
    for line in lines:
        cells = Row("", split_line(line[1], sheet.separator))
        is_whole = len(cells.cells) > 1 and sheet.separator != " "
        has_name = any(is_audio_name(cells[key]) and (is_whole or " " not in cells[key]) for key in keys)
        if has_name or (times and all(TIME.fullmatch(cells[index]) for index in times)):
            yield from _rows([line], sheet.source, sheet.separator, is_from_r)
        elif is_whole and has_bare_names and not times:
            raise InputError(
                f"{sheet.source}:{line[0]}: may be a row or a title; move it under the header, or delete it"
            )
