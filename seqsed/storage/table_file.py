"""A label table on disk that is edited one clip at a time. All its other lines stay as they are."""

import codecs
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from sedcore.base.errors import InputError
from sedcore.base.files import read_document, write_bytes
from sedcore.base.outputs import real_path
from sedcore.labels.formats.columns import COLUMN_NAMES, TIMED_COLUMNS, is_header, may_be_header
from sedcore.labels.formats.lists import LIST_COLUMNS, TO_DO, list_cell, separation_doubt, unmistakable
from sedcore.labels.formats.records import records_of
from sedcore.labels.formats.tables import name_reader, settled, table_of
from sedcore.labels.formats.tiers import TIER_SUFFIXES
from sedcore.labels.formats.times import TIME, seconds_of
from sedcore.labels.names import Loose, matched, meanings
from sedcore.labels.render import csv_encoding, file_cell, format_seconds
from sedcore.labels.sheets import WORKBOOK_SUFFIXES, Row, as_text, column_key, join_line, parse_sheet
from sedcore.labels.table import ClipLabels, LabelKind, LabelTable


class UneditableError(InputError):
    """Trying the same edit again will not help."""


def check_is_table(path: Path, work: str) -> None:
    if path.suffix.lower() in {".json", ".jams", *TIER_SUFFIXES, *WORKBOOK_SUFFIXES} or path.is_dir():
        raise InputError(f"{path}: {work} needs a table, such as labels.tsv")


def _comparable(cells: Sequence[str]) -> tuple[float | str, ...]:
    """The cells of a timed row start with two times, which may be written in many ways."""
    times = (
        [seconds_of(cell) if TIME.fullmatch(cell) else cell for cell in cells[:2]] if len(cells) > 1 else []
    )
    return (*times, *cells[len(times) :])


class TableFile:
    """`kind` is sequence or timed, and `audio` has the recordings' names.

    The caller keeps other writers out while it saves.
    """

    def __init__(
        self, path: Path, kind: LabelKind, audio: Collection[str] = (), *, with_status: bool = False
    ) -> None:
        self.path, self.kind, self._audio = path, kind, audio
        self._wanted = ["filename", *(TIMED_COLUMNS if kind is LabelKind.TIMED else [LIST_COLUMNS[kind]])]
        self._wanted += ["status"] if with_status else []
        self._is_csv = path.suffix.lower() == ".csv"
        self._stamp: object = "never read"
        self._table: LabelTable = {}

    @property
    def table(self) -> LabelTable:
        """As on disk now, whoever wrote it."""
        if (stamp := self.stamp()) != self._stamp:
            self._load()
            self._stamp = stamp
        return self._table

    def stamp(self) -> object:
        status = self.path.stat() if self.path.exists() else None
        return status and (status.st_ino, status.st_size, status.st_mtime_ns)

    def _load(self) -> None:
        raw = self.path.read_bytes() if self.path.exists() else b""
        text, encoding = read_document(self.path) if raw else ("", "")
        text = text if text.strip() else join_line(self._wanted, "," if self._is_csv else "\t")
        sheet = settled(parse_sheet(text, str(self.path), COLUMN_NAMES, is_header, may_be_header), None)
        if "status" in self._wanted and "status" in (keys := list(map(column_key, sheet.header))):
            sheet = replace(sheet, columns=sheet.columns | {"status": keys.index("status")})
        is_other_kind = ("onset" in sheet.columns) != (self.kind is LabelKind.TIMED)
        if is_other_kind or not set(self._wanted) <= set(sheet.columns) or "last_label" in sheet.columns:
            raise InputError(
                f"{self.path}: is not a table of {self.kind} labels, with the columns "
                f"{', '.join(self._wanted)}; choose another file, or see seqsed convert"
            )
        self._sheet, self._table = sheet, matched(table_of(sheet, Loose(), None), self._audio)
        has_mark = raw.startswith(codecs.BOM_UTF8)
        self._encoding = "utf-8-sig" if has_mark else None if raw.isascii() else encoding
        self._newline = "\r\n" if b"\r\n" in raw.replace(b"\0", b"") else "\n"
        # Without a header, an edit could leave the file's kind in doubt.
        header = [] if sheet.header else [join_line(self._wanted, sheet.separator)]
        self._lines: list[str | None] = [*header, *text.rstrip("\n").split("\n")]
        # By recording, its rows by their places among the lines. A removed row keeps its place.
        self._rows: dict[str, dict[int, Row]] = {}
        names = list(map(name_reader(sheet), sheet.rows))
        meant = meanings(set(names), self._audio)
        for name, row in zip(names, sheet.rows, strict=True):
            place = int(row.origin.rpartition(":")[2]) - 1 + len(header)
            self._rows.setdefault(meant.get(name, name), {})[place] = row
            if (count := row.line_count) > 1:
                whole = "\n".join(line or "" for line in self._lines[place : place + count])
                self._lines[place : place + count] = [whole, *[None] * (count - 1)]

    def save(self, changes: Mapping[str, ClipLabels | None]) -> None:
        """With None, a clip has no labels any more. A row that holds anything else stays, as one to do."""
        if not (changes := {name: own for name, own in changes.items() if self.table.get(name) != own}):
            return
        for name in changes.keys() & self._table.keys():
            if self._table[name].has_unknown_time and "status" not in self._wanted:
                raise UneditableError(
                    f"{self._table[name].origin}: has a status; edit it by hand, or in seqsed review"
                )
        # If the write fails, the next look reads the file again.
        self._stamp = "in doubt"
        for name, labels in changes.items():
            self._edit(name, labels)
        self._write()

    def _edit(self, name: str, labels: ClipLabels | None) -> None:
        rows, columns = self._rows.setdefault(name, {}), [self._sheet.columns[c] for c in self._wanted]
        first = next(iter(rows.values()), None)
        named = first[columns[0]] if first else file_cell(name)
        # A row that still holds stays as it is, with its notes.
        wanted = {_comparable(values): values for values in self._values(labels)} if labels else {}
        held = {place: _comparable([row[c] for c in columns[1:]]) for place, row in rows.items()}
        places = iter([p for p in rows if not (self._lines[p] and wanted.pop(held[p], None))])
        for values in wanted.values():
            if (place := next(places, len(self._lines))) == len(self._lines):
                self._lines.append(None)
                rows[place] = Row("", list(first.cells) if first else [])
            self._fill(place, rows[place], [named, *values])
        for place in places:
            self._fill_to_do(place, rows[place])
            if not any(cell for index, cell in enumerate(rows[place].cells) if index not in columns):
                self._lines[place] = None
        self._table.pop(name, None)
        if labels:
            self._table[name] = labels

    def mark_to_do(self, names: Iterable[str]) -> None:
        """Say in these clips' rows that nobody has listened to them yet."""
        table, self._stamp = self.table, "in doubt"
        for name in names:
            if table.pop(name, None):
                for place, row in self._rows[name].items():
                    self._fill_to_do(place, row)
        self._write()

    def _values(self, labels: ClipLabels) -> Iterable[list[str]]:
        if self.kind is not LabelKind.TIMED:
            return [unmistakable([list_cell(labels.tokens)])]
        rows = []
        for _, onset, offset, label, _, *status in records_of({"": labels}, self.kind):
            cells = [
                format_seconds(onset),
                format_seconds(offset),
                as_text(label or ""),
                "".join(filter(None, status)),
            ]
            rows.append(cells[: len(self._wanted) - 1])
        return rows

    def _fill(self, place: int, row: Row, values: Iterable[str]) -> None:
        row.cells = [row[index] for index in range(self._sheet.width)]
        for column, value in zip(self._wanted, values, strict=True):
            row.cells[self._sheet.columns[column]] = value
        written = ("NA" if i in row.missing and not cell else cell for i, cell in enumerate(row.cells))
        self._lines[place] = join_line(written, self._sheet.separator)

    def _fill_to_do(self, place: int, row: Row) -> None:
        cells = [TO_DO if column.startswith("event_") else "" for column in self._wanted[1:]]
        self._fill(place, row, [row[self._sheet.columns["filename"]], *cells])

    def _settle_doubts(self) -> None:
        """A new class can make an old row look like a slip, as `car` and `horn` do to `car horn`."""
        rows = {place: row for own in self._rows.values() for place, row in own.items() if self._lines[place]}
        sheet, column = replace(self._sheet, rows=list(rows.values())), self._sheet.columns[self._wanted[-1]]
        known = (token for labels in self._table.values() for token in labels.tokens)
        if doubt := separation_doubt(sheet, column, column + 1, known):
            place, row = next(item for item in rows.items() if item[1] is doubt[0])
            self._fill(place, row, [row[sheet.columns["filename"]], f"{row[column]},"])

    def _write(self) -> None:
        if self.kind is not LabelKind.TIMED:
            self._settle_doubts()
        text = "".join(f"{line}\n" for line in self._lines if line is not None).replace("\n", self._newline)
        try:
            content = text.encode(self._encoding or (csv_encoding(text) if self._is_csv else "utf-8"))
        except UnicodeEncodeError as error:
            raise InputError(
                f"{self.path}: its encoding has no '{text[error.start]}'; save the file as UTF-8"
            ) from None
        write_bytes(real_path(self.path), content)
        self._stamp = self.stamp()
