"""Reading delimited labels: the project's tables, DCASE's and TUT's, Audacity's and Raven's."""

import unicodedata
from collections import defaultdict
from pathlib import PurePosixPath

from sedcore.errors import InputError, collected
from sedcore.labels.formats.columns import LIST_COLUMNS, NUMBER, TIMED_COLUMNS, with_columns
from sedcore.labels.names import Loose
from sedcore.labels.table import ClipLabels, Event, LabelKind, LabelTable, boundary_fault
from sedcore.sheets import Row, Sheet, from_text, split_line

# Eleven days: far past any recording, so a larger time is in the wrong unit.
MAX_SECONDS = 1e6
# The class of a file in which no event has a label.
ONLY_CLASS = "event"


def table_of(
    sheet: Sheet, recording: Loose, kind: LabelKind | None, problems: list[str] | None
) -> LabelTable:
    """Rows that name no file are about `recording`. A bad row is an error, or goes to `problems` if given."""
    sheet = with_columns(sheet, kind)
    if set(TIMED_COLUMNS) <= set(sheet.columns):
        return _timed_table(sheet, recording, problems)
    kinds = [found for found, column in LIST_COLUMNS.items() if column in sheet.columns]
    if not kinds:
        missing = ", ".join(column for column in TIMED_COLUMNS if column not in sheet.columns)
        raise InputError(
            f"{sheet.source}: the header lacks {missing} for timed labels, "
            f"and has none of {', '.join(LIST_COLUMNS.values())}"
        )
    return _list_table(sheet, kind if kind in kinds else kinds[0], problems)


def file_name(sheet: Sheet, row: Row, column: str = "filename") -> str:
    name = row[sheet.columns[column]]
    if not name:
        raise InputError(f"{row.origin}: the row has no file name")
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./")


def _label(cell: str) -> str:
    return unicodedata.normalize("NFC", from_text(cell)).replace("\N{NO-BREAK SPACE}", " ")


def _timed_table(sheet: Sheet, recording: Loose, problems: list[str] | None) -> LabelTable:
    columns = sheet.columns
    onset, offset, label = (columns[column] for column in TIMED_COLUMNS)
    has_points = any("." in row[onset] + row[offset] for row in sheet.rows)
    has_labels = any(row[label] for row in sheet.rows)

    def number(row: Row, column: str) -> float:
        cell = row[columns[column]]
        if not NUMBER.fullmatch(cell):
            raise InputError(f"{row.origin}: {column} is '{cell}', not a number")
        if "," in cell and has_points:
            raise InputError(f"{row.origin}: {column} '{cell}' has a comma, but other times use a point")
        return float(cell.replace(",", "."))

    def name_of(row: Row) -> str:
        if "filename" in columns:
            return file_name(sheet, row)
        if "begin_file" not in columns:
            return recording
        name = Loose(PurePosixPath(file_name(sheet, row, "begin_file")).name)
        if "file_offset" not in columns and origins.keys() - {name}:
            raise InputError(f"{row.origin}: the table spans files, so it needs Raven's File Offset column")
        return name

    def event_of(row: Row) -> Event:
        start, end = number(row, "onset"), number(row, "offset")
        if "file_offset" in columns:
            start, end = number(row, "file_offset"), round(number(row, "file_offset") + end - start, 9)
        if not 0 <= start <= end <= MAX_SECONDS:
            raise InputError(f"{row.origin}: times must be 0 <= onset <= offset <= {MAX_SECONDS:.0f} seconds")
        if has_labels and not row[label]:
            raise InputError(f"{row.origin}: the event has times but no label")
        is_scored = "confidence" in columns and NUMBER.fullmatch(row[columns["confidence"]])
        text = " ".join(row.cells[label:]) if label_runs_on else row[label]
        return Event(start, end, _label(text) or ONLY_CLASS, number(row, "confidence") if is_scored else None)

    label_runs_on = sheet.separator == " " and label == sheet.width - 1
    events: dict[str, list[Event]] = defaultdict(list)
    origins: dict[str, str] = {}
    selections: set[tuple[str, str, Event]] = set()
    for row in sheet.rows:
        with collected(problems):
            origins.setdefault(name := name_of(row), row.origin)
            if len(row.cells) > sheet.width and not label_runs_on:
                raise InputError(
                    f"{row.origin}: more cells than columns; quote a cell that holds a separator"
                )
            if not (row[onset] or row[offset] or row[label]):
                continue
            event = event_of(row)
            if {"selection", "view"} <= columns.keys():
                # Raven lists a selection once for each view and channel.
                if (selection := (name, row[columns["selection"]], event)) in selections:
                    continue
                selections.add(selection)
            events[name].append(event)
    if not origins and "filename" not in columns:
        origins[recording] = f"{sheet.source}:1"
    return {name: ClipLabels.timed(events[name], origin) for name, origin in origins.items()}


def tokens_of(sheet: Sheet, row: Row, column: int) -> list[str]:
    # A list in the last column may have spilled into further cells.
    cells = row.cells[column:] if column == sheet.width - 1 else [row[column]]
    if sheet.separator == " ":
        cells = [" ".join(cells)]
    return [_label(token) for cell in cells for token in split_line(cell, ",") if token]


def _list_table(sheet: Sheet, kind: LabelKind, problems: list[str] | None) -> LabelTable:
    column = sheet.columns[LIST_COLUMNS[kind]]
    rows = [(row, tokens_of(sheet, row, column)) for row in sheet.rows]
    known = {token for _, tokens in rows for token in tokens}
    table: LabelTable = {}
    for row, tokens in rows:
        with collected(problems):
            if len(row.cells) > sheet.width and column != sheet.width - 1:
                raise InputError(f"{row.origin}: more cells than columns; put the list of labels in quotes")
            if "," in row[column] and row[column] in known:
                # The quotes around a lone label with a comma were taken for the cell's own.
                tokens = [row[column]]
            if kind is LabelKind.BOUNDARIES and (fault := boundary_fault(tokens)):
                raise InputError(f"{row.origin}: {fault}")
            name = file_name(sheet, row)
            if kind is LabelKind.TAGS:
                tokens = sorted({*tokens, *(table[name].tokens if name in table else ())})
            elif name in table and table[name].tokens != tuple(tokens):
                raise InputError(f"{row.origin}: '{name}' already has other labels at {table[name].origin}")
            table[name] = ClipLabels(kind, tokens=tuple(tokens), origin=row.origin)
    return table
