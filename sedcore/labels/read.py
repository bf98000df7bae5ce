"""Reading DCASE-style label tables."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from sedcore.errors import InputError
from sedcore.labels.table import END, START, ClipLabels, Event, LabelKind, LabelTable, boundary_fault
from sedcore.sheets import Row, Sheet, from_text, read_sheet, split_line

LIST_COLUMNS = {
    LabelKind.BOUNDARIES: "event_boundaries",
    LabelKind.SEQUENCE: "event_sequence",
    LabelKind.TAGS: "event_labels",
}
TIMED_COLUMNS = ("onset", "offset", "event_label")
SPELLINGS = {
    "filename": ["filename", "file", "audiofile", "path"],
    "onset": ["onset", "eventonset", "onsets", "start", "starttime", "starts", "starttimes"],
    "offset": ["offset", "eventoffset", "offsets", "end", "endtime", "ends", "endtimes"],
    "event_label": ["eventlabel", "label", "class"],
    "confidence": ["confidence"],
    "event_boundaries": ["eventboundaries", "boundaries"],
    "event_sequence": ["eventsequence", "sequence"],
    "event_labels": ["eventlabels", "tags"],
}
COLUMN_NAMES = {spelling: column for column, spellings in SPELLINGS.items() for spelling in spellings}
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
# Eleven days: far past any recording, so a larger time is in the wrong unit.
MAX_SECONDS = 1e6


def read_labels(path: Path, *, kind: LabelKind | None = None) -> LabelTable:
    """Read a label table. `kind` says what a file without a header holds."""
    sheet = read_sheet(path, COLUMN_NAMES, lambda columns: "filename" in columns and len(columns) > 1)
    if not sheet.columns:
        sheet = _with_inferred_columns(sheet, kind)
    if set(TIMED_COLUMNS) <= set(sheet.columns):
        return _timed_table(sheet)
    kinds = [found for found, column in LIST_COLUMNS.items() if column in sheet.columns]
    if not kinds:
        missing = ", ".join(column for column in TIMED_COLUMNS if column not in sheet.columns)
        raise InputError(
            f"{path}: the header lacks {missing} for timed labels, "
            f"and has none of {', '.join(LIST_COLUMNS.values())}"
        )
    return _list_table(sheet, kind if kind in kinds else kinds[0])


def _with_inferred_columns(sheet: Sheet, kind: LabelKind | None) -> Sheet:
    if not sheet.rows:
        raise InputError(f"{sheet.path}: the file is empty")
    widest = max(sheet.rows, key=lambda row: len(row.cells))
    if kind is LabelKind.TIMED or (kind is None and all(NUMBER.fullmatch(widest[i]) for i in (1, 2))):
        return replace(sheet, columns={"filename": 0, "onset": 1, "offset": 2, "event_label": 3})
    sheet = replace(sheet, width=2)
    if kind is None:
        lists = [_tokens(sheet, row, 1) for row in sheet.rows]
        if any(lists) and not any(map(boundary_fault, lists)):
            kind = LabelKind.BOUNDARIES
        elif any(len(set(tokens)) < len(tokens) for tokens in lists) and not _mostly_boundaries(lists):
            kind = LabelKind.SEQUENCE
        else:
            raise InputError(
                f"{sheet.path}: has no header that says what its labels are; add one such as "
                "'filename event_sequence', or pass --label-kind sequence, tags or boundaries"
            )
    return replace(sheet, columns={"filename": 0, LIST_COLUMNS[kind]: 1})


def _mostly_boundaries(lists: list[list[str]]) -> bool:
    return all(token.endswith((START, END)) for tokens in lists for token in tokens)


def file_name(sheet: Sheet, row: Row) -> str:
    name = row[sheet.columns["filename"]]
    if not name:
        raise InputError(f"{row.origin}: the row has no file name")
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./")


def _label(cell: str) -> str:
    return unicodedata.normalize("NFC", from_text(cell))


def _timed_table(sheet: Sheet) -> LabelTable:
    onset, offset, label = (sheet.columns[column] for column in TIMED_COLUMNS)
    has_points = any("." in row[onset] + row[offset] for row in sheet.rows)

    def number(row: Row, column: str) -> float:
        cell = row[sheet.columns[column]]
        if not NUMBER.fullmatch(cell):
            raise InputError(f"{row.origin}: {column} is '{cell}', not a number")
        if "," in cell and has_points:
            raise InputError(f"{row.origin}: {column} '{cell}' has a comma, but other times use a point")
        return float(cell.replace(",", "."))

    events: dict[str, list[Event]] = defaultdict(list)
    origins: dict[str, str] = {}
    for row in sheet.rows:
        name = file_name(sheet, row)
        origins.setdefault(name, row.origin)
        if len(row.cells) > sheet.width:
            raise InputError(f"{row.origin}: more cells than columns; quote a cell that holds a separator")
        if not (row[onset] or row[offset] or row[label]):
            continue
        start, end = number(row, "onset"), number(row, "offset")
        if not 0 <= start <= end <= MAX_SECONDS:
            raise InputError(f"{row.origin}: times must be 0 <= onset <= offset <= {MAX_SECONDS:.0f} seconds")
        if not row[label]:
            raise InputError(f"{row.origin}: the event has times but no label")
        is_scored = "confidence" in sheet.columns and NUMBER.fullmatch(row[sheet.columns["confidence"]])
        events[name].append(
            Event(start, end, _label(row[label]), number(row, "confidence") if is_scored else None)
        )
    return {name: ClipLabels.timed(events[name], origin) for name, origin in origins.items()}


def _tokens(sheet: Sheet, row: Row, column: int) -> list[str]:
    # A list in the last column may have spilled into further cells.
    cells = row.cells[column:] if column == sheet.width - 1 else [row[column]]
    if sheet.separator == " ":
        cells = [" ".join(cells)]
    return [_label(token) for cell in cells for token in split_line(cell, ",") if token]


def _list_table(sheet: Sheet, kind: LabelKind) -> LabelTable:
    column = sheet.columns[LIST_COLUMNS[kind]]
    rows = [(row, _tokens(sheet, row, column)) for row in sheet.rows]
    known = {token for _, tokens in rows for token in tokens}
    table: LabelTable = {}
    for row, tokens in rows:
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
