"""Writing DCASE-style label tables."""

from collections.abc import Iterator
from pathlib import Path

from sedcore.files import write_text
from sedcore.labels.read import LIST_COLUMNS, TIMED_COLUMNS
from sedcore.labels.table import LabelKind, LabelTable
from sedcore.sheets import FORMULA_START, as_text, join_line


def write_labels(path: Path, table: LabelTable, kind: LabelKind = LabelKind.TIMED) -> None:
    """Write `table` reduced to `kind`: tab-separated, or comma-separated if `path` ends in .csv."""
    separator = "," if path.suffix.lower() == ".csv" else "\t"
    rows = _timed_rows(table) if kind is LabelKind.TIMED else _list_rows(table, kind)
    write_text(path, "".join(join_line(row, separator) + "\n" for row in rows))


def file_cell(name: str) -> str:
    """A file name that no spreadsheet runs as a formula, and that is still a path to the file."""
    return f"./{name}" if FORMULA_START.match(name) else name


def format_seconds(seconds: float) -> str:
    """At least milliseconds, and up to microseconds where the time has them."""
    text = f"{seconds:.6f}"
    return text[:-3] + text[-3:].rstrip("0")


def _timed_rows(table: LabelTable) -> Iterator[list[str]]:
    is_scored = any(
        clip.confidence is not None or any(event.confidence is not None for event in clip.events)
        for clip in table.values()
    )
    header = ["filename", *TIMED_COLUMNS, *(["confidence"] if is_scored else [])]
    yield header
    for name, labels in table.items():
        events = labels.reduced_to(LabelKind.TIMED).events
        if not events:
            yield [file_cell(name), "", "", "", _format_confidence(labels.confidence)][: len(header)]
        for onset, offset, label, own in events:
            confidence = _format_confidence(own if labels.confidence is None else labels.confidence)
            row = [file_cell(name), format_seconds(onset), format_seconds(offset), as_text(label), confidence]
            yield row[: len(header)]


def _format_confidence(confidence: float | None) -> str:
    return "" if confidence is None else f"{confidence:.4f}"


def _list_rows(table: LabelTable, kind: LabelKind) -> Iterator[list[str]]:
    yield ["filename", LIST_COLUMNS[kind]]
    for name, labels in table.items():
        yield [file_cell(name), join_line(map(as_text, labels.reduced_to(kind).tokens), ",")]
