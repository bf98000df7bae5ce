"""Labels as a list of records with the tables' columns: JSON files, and the rows of a DataFrame."""

import re
from collections.abc import Iterator
from typing import Any

from sedcore.base.errors import InputError
from sedcore.labels.formats.columns import COLUMN_NAMES, TIMED_COLUMNS, is_header, may_be_header
from sedcore.labels.formats.lists import LIST_COLUMNS, list_cell
from sedcore.labels.sheets import Row, Sheet, as_text, cell_text, check_header, header_columns
from sedcore.labels.table import LabelKind, LabelTable, Status

UNWRITABLE = re.compile(r"[\x00-\x08\x0e-\x1f\x7f\ud800-\udfff]")


def sheet_of(records: Any, source: str) -> Sheet:
    if not (isinstance(records, list) and all(isinstance(record, dict) for record in records)):
        raise InputError(f"{source}: expected a list of records, each with fields such as filename and onset")
    used = list(dict.fromkeys(field for record in records for field in record))
    fields = used or columns_of({}, LabelKind.TIMED)
    header = list(map(str, fields))
    check_header(header, COLUMN_NAMES, source)
    if not (is_header(set(columns := header_columns(header, COLUMN_NAMES))) or may_be_header(set(columns))):
        raise InputError(f"{source}: needs filename, with onset, offset and event_label or a list of labels")

    def cell(value: Any, column: int) -> str:
        is_list = isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0
        # The last comma says that even a lone label is a whole one.
        text = list_cell([*map(cell_text, value), ""] if len(value) else []) if is_list else cell_text(value)
        if not text.isprintable() and UNWRITABLE.search(text):
            raise InputError(f"{source}: {text!r} holds a control character or half of a surrogate pair")
        return as_text(text) if column == columns.get("event_label") else text

    rows = [
        Row(f"{source}:{number}", [cell(record.get(field), column) for column, field in enumerate(fields)])
        for number, record in enumerate(records, start=1)
    ]
    return Sheet(source, "\t", columns, len(header), [row for row in rows if any(row.cells)], header)


def columns_of(table: LabelTable, kind: LabelKind) -> list[str]:
    if kind is not LabelKind.TIMED:
        return ["filename", LIST_COLUMNS[kind]]
    has_status = any(labels.has_unknown_time for labels in table.values())
    return ["filename", *TIMED_COLUMNS, "confidence", *(["status"] if has_status else [])]


def records_of(table: LabelTable, kind: LabelKind) -> Iterator[list[Any]]:
    """The values of `columns_of`. A recording with no events has one record, of its name alone."""
    width = len(columns_of(table, kind))
    for name, given in table.items():
        labels = given.reduced_to(kind)
        if kind is not LabelKind.TIMED:
            yield [name, list(labels.tokens)]
            continue
        status = Status.CONFIRMED.value if labels.is_partial else None
        if not labels.events and all(mark.status is Status.UNSURE for mark in labels.marks):
            yield [name, None, None, None, labels.confidence, status][:width]
        for onset, offset, label, own in labels.events:
            confidence = own if labels.confidence is None else labels.confidence
            yield [name, onset, offset, label, confidence and round(confidence, 4), status][:width]
        for mark in labels.marks:
            yield [name, mark.onset, mark.offset, mark.label or None, None, mark.status.value]
