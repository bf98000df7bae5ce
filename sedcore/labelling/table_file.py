"""A label table on disk that is edited one clip at a time. All its other lines stay as they are."""

import codecs
from collections.abc import Iterable
from pathlib import Path

from sedcore.errors import InputError
from sedcore.files import read_text, write_bytes
from sedcore.labels.formats.columns import COLUMN_NAMES, LIST_COLUMNS, TIMED_COLUMNS, is_header, with_columns
from sedcore.labels.formats.tables import file_name, table_of
from sedcore.labels.names import Loose
from sedcore.labels.table import ClipLabels, LabelKind, LabelTable
from sedcore.labels.write import file_cell, format_seconds, list_cell
from sedcore.sheets import as_text, join_line, parse_sheet


class TableFile:
    """`kind` is sequence or timed. The caller keeps other writers out while it saves."""

    def __init__(self, path: Path, kind: LabelKind) -> None:
        self.path, self.kind = path, kind
        self._wanted = ["filename", *(TIMED_COLUMNS if kind is LabelKind.TIMED else [LIST_COLUMNS[kind]])]
        self._stamp: object = "never read"
        self._table: LabelTable = {}

    @property
    def table(self) -> LabelTable:
        """As on disk now, whoever wrote it."""
        if (stamp := self._stamp_now()) != self._stamp:
            self._load()
            self._stamp = stamp
        return self._table

    def _stamp_now(self) -> object:
        status = self.path.stat() if self.path.exists() else None
        return status and (status.st_ino, status.st_size, status.st_mtime_ns)

    def _load(self) -> None:
        text, raw = (read_text(self.path), self.path.read_bytes()) if self.path.exists() else ("", b"")
        text = (
            text
            if text.strip()
            else join_line(self._wanted, "," if self.path.suffix.lower() == ".csv" else "\t")
        )
        sheet = with_columns(parse_sheet(text, str(self.path), COLUMN_NAMES, is_header), None)
        table = table_of(sheet, Loose(), self.kind, None)
        if not set(self._wanted) <= set(sheet.columns) or any(
            c.kind is not self.kind for c in table.values()
        ):
            raise InputError(
                f"{self.path}: is not a table of {self.kind} labels, with the columns "
                f"{' and '.join(self._wanted)}; choose another file, or see seqsed convert"
            )
        self._sheet, self._table = sheet, table
        self._lines: list[str | None] = [*text.rstrip("\n").split("\n")]
        self._start = codecs.BOM_UTF8 if raw.startswith(codecs.BOM_UTF8) else b""
        self._newline = "\r\n" if b"\r\n" in raw else "\n"
        self._rows: dict[str, dict[int, list[str]]] = {}
        for row in sheet.rows:
            self._rows.setdefault(file_name(sheet, row), {})[int(row.origin.rpartition(":")[2]) - 1] = (
                row.cells
            )
        if not sheet.header:
            # Without one, an edit could leave the file's kind in doubt.
            self._lines.insert(0, join_line(self._wanted, sheet.separator))
            self._rows = {
                name: {at + 1: cells for at, cells in own.items()} for name, own in self._rows.items()
            }

    def save(self, name: str, labels: ClipLabels | None) -> None:
        """With None, the clip has no row any more."""
        if self.table.get(name) == labels:
            return
        # If the write fails, the next look reads the file again.
        self._stamp = "in doubt"
        old, new = self._rows.pop(name, {}), {}
        first_cells, places = next(iter(old.values()), []), iter(old)
        for at in old:
            self._lines[at] = None
        for values in self._values(name, labels) if labels else ():
            if (place := next(places, len(self._lines))) == len(self._lines):
                self._lines.append(None)
            cells = [*old.get(place, first_cells), *[""] * self._sheet.width][: self._sheet.width]
            for column, value in zip(self._wanted, values, strict=True):
                cells[self._sheet.columns[column]] = value
            self._lines[place], new[place] = join_line(cells, self._sheet.separator), cells
        text = "".join(line + self._newline for line in self._lines if line is not None)
        write_bytes(self.path.resolve(), self._start + text.encode())
        self._table.pop(name, None)
        if labels:
            self._rows[name], self._table[name] = new, labels
        self._stamp = self._stamp_now()

    def _values(self, name: str, labels: ClipLabels) -> Iterable[list[str]]:
        if self.kind is not LabelKind.TIMED:
            return [[file_cell(name), list_cell(labels.tokens)]]
        return ([file_cell(name), *map(format_seconds, e[:2]), as_text(e.label)] for e in labels.events)
