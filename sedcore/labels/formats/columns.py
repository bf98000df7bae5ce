"""Which column of a label table is which."""

import re
from collections.abc import Sequence
from dataclasses import replace

from sedcore.errors import InputError
from sedcore.labels.names import stem
from sedcore.labels.table import END, START, LabelKind, boundary_fault
from sedcore.sheets import Row, Sheet, column_key, split_line

LIST_COLUMNS = {
    LabelKind.BOUNDARIES: "event_boundaries",
    LabelKind.SEQUENCE: "event_sequence",
    LabelKind.TAGS: "event_labels",
}
TIMED_COLUMNS = ("onset", "offset", "event_label")
SPELLINGS = {
    "filename": ["filename", "file", "audiofile", "path"],
    "onset": ["onset", "eventonset", "onsets", "start", "starttime", "starts", "starttimes", "begintimes"],
    "offset": ["offset", "eventoffset", "offsets", "end", "endtime", "ends", "endtimes"],
    "event_label": ["eventlabel", "label", "class"],
    "confidence": ["confidence"],
    "event_boundaries": ["eventboundaries", "boundaries"],
    "event_sequence": ["eventsequence", "sequence"],
    "event_labels": ["eventlabels", "tags"],
    # Raven's.
    "selection": ["selection"],
    "view": ["view"],
    "begin_file": ["beginfile", "beginpath"],
    "file_offset": ["fileoffsets"],
}
COLUMN_NAMES = {spelling: column for column, spellings in SPELLINGS.items() for spelling in spellings}
# Raven lets its users name the column of labels.
USUAL_ANNOTATIONS = {"annotation", "species", "commonname", "calltype"}
NOT_ANNOTATIONS = re.compile(r"^(begin|end|scene|note|comment)|(time|date)$")
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")


def is_header(columns: set[str]) -> bool:
    return ("filename" in columns and len(columns) > 1) or {"onset", "offset"} <= columns


def with_columns(sheet: Sheet, kind: LabelKind | None) -> Sheet:
    if not sheet.columns:
        return _inferred(sheet, kind)
    if {"onset", "offset"} <= set(sheet.columns) and "event_label" not in sheet.columns:
        return replace(sheet, columns=sheet.columns | {"event_label": _annotation_column(sheet)})
    return sheet


def _annotation_column(sheet: Sheet) -> int:
    keys = dict(enumerate(map(column_key, sheet.header)))
    filled = [i for i in keys if i not in sheet.columns.values() and any(row[i] for row in sheet.rows)]
    found = [i for i in filled if keys[i] in USUAL_ANNOTATIONS] or [
        i
        for i in filled
        if not NOT_ANNOTATIONS.search(keys[i]) and not all(NUMBER.fullmatch(r[i] or "0") for r in sheet.rows)
    ]
    if len(found) != 1 and sheet.rows:
        names = " or ".join(f"'{sheet.header[i]}'" for i in found)
        cause = f"its labels could be in {names}" if found else "no column holds labels"
        raise InputError(f"{sheet.source}: {cause}; name the right column 'label'")
    return found[0] if found else sheet.width


def _first_time(row: Row) -> int | None:
    """Where a row's onset stands: first, after a file, or after a file and a scene."""
    places = [i for i in range(3) if NUMBER.fullmatch(row[i]) and NUMBER.fullmatch(row[i + 1])]
    is_numbered_file = places[:2] == [0, 1] and row[0].isdigit() and len(row.cells) > 3
    return 1 if is_numbered_file else next(iter(places), None)


def _inferred(sheet: Sheet, kind: LabelKind | None) -> Sheet:
    """Audacity's layout, sed_eval's, or a list whose kind is certain."""
    # Under a label, Audacity writes its frequencies after a backslash.
    rows = [row for row in sheet.rows if row[0] != "\\"]
    if not rows:
        raise InputError(f"{sheet.source}: the file is empty")
    most_cells = max(len(row.cells) for row in rows)
    full = [row for row in rows if len(row.cells) == most_cells]
    widest = next((row for row in full if _first_time(row) is not None), full[0])
    first = _first_time(widest) if kind in (None, LabelKind.TIMED) or NUMBER.fullmatch(widest[0]) else None
    if first == 0 or stem(widest[0]) != widest[0]:
        titles = next(i for i, row in enumerate(rows) if len(row.cells) > 1 or stem(row[0]) != row[0])
        rows = rows[titles:]
    if first is not None or kind is LabelKind.TIMED:
        first = 1 if first is None else first
        columns = {column: first + index for index, column in enumerate(TIMED_COLUMNS)}
        # After a file, a scene and a label, TUT's files have columns about the source.
        width = sheet.width if first == 2 else first + 3
        return replace(sheet, rows=rows, width=width, columns=columns | ({"filename": 0} if first else {}))
    kind = kind or _list_kind(
        sheet, [[t for c in row.cells[1:] for t in split_line(c, ",") if t] for row in rows]
    )
    return replace(sheet, rows=rows, width=2, columns={"filename": 0, LIST_COLUMNS[kind]: 1})


def _list_kind(sheet: Sheet, lists: Sequence[Sequence[str]]) -> LabelKind:
    if any(lists) and not any(map(boundary_fault, lists)):
        return LabelKind.BOUNDARIES
    may_be_boundaries = all(token.endswith((START, END)) for tokens in lists for token in tokens)
    if any(len(set(tokens)) < len(tokens) for tokens in lists) and not may_be_boundaries:
        return LabelKind.SEQUENCE
    raise InputError(
        f"{sheet.source}: has no header that says what its labels are; add one such as "
        "'filename event_sequence', or pass --label-kind sequence, tags or boundaries"
    )
