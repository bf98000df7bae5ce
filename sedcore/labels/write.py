"""Writing labels in every format."""

import codecs
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import batched
from pathlib import Path, PurePosixPath

from pydantic_core import to_json

from sedcore.base.errors import InputError, refuse
from sedcore.base.folders import TRACKS
from sedcore.base.outputs import Guard, is_stream
from sedcore.labels.formats.columns import LABEL_HEADINGS
from sedcore.labels.formats.headerless import BAND_MARK
from sedcore.labels.formats.jams import document_of
from sedcore.labels.formats.lists import list_cell, unmistakable
from sedcore.labels.formats.records import columns_of, records_of
from sedcore.labels.formats.tables import BAND_HEADINGS
from sedcore.labels.formats.tiers import textgrid_text
from sedcore.labels.names import stem
from sedcore.labels.sheets import (
    FORMULA_START,
    NUMBER,
    WORKBOOK_SUFFIXES,
    as_text,
    column_key,
    join_line,
    join_lines,
)
from sedcore.labels.table import ClipLabels, Event, Format, LabelKind, LabelTable, Selection

# The formats that hold one recording a file.
ENDINGS = {
    Format.AUDACITY: ".txt",
    Format.RAVEN: ".Table.1.selections.txt",
    Format.JAMS: ".jams",
    Format.TEXTGRID: ".TextGrid",
}
SEPARATORS = {Format.CSV: ",", Format.TSV: "\t"}
TRACKS_AT_ONCE = 1000
RAVEN_HEADER = ["Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)"]
RAVEN_HEADER += ["High Freq (Hz)", "Annotation", "Confidence"]


@dataclass(frozen=True)
class Extent:
    """What JAMS and Raven need beyond labels: each recording's length, and the top of a selection's box."""

    seconds: Mapping[str, float] = field(default_factory=dict)
    top_hz: float = 8000


def format_of(path: Path, given: Format | None) -> Format:
    name = path.name.lower()
    if path.suffix.lower() in (*WORKBOOK_SUFFIXES, ".eaf"):
        raise InputError(
            f"{path}: seqsed reads {path.suffix} files, but does not write them; choose .csv or .TextGrid"
        )
    by_ending = {
        ".csv": Format.CSV,
        ".json": Format.JSON,
        ".jams": Format.JAMS,
        ".textgrid": Format.TEXTGRID,
        ".selections.txt": Format.RAVEN,
    }
    return given or next((found for ending, found in by_ending.items() if name.endswith(ending)), Format.TSV)


@dataclass(frozen=True)
class Destination:
    """Where labels go: one file, or a folder with a file for each recording."""

    path: Path
    form: Format
    is_folder: bool
    guard: Guard

    @classmethod
    def of(cls, path: Path, form: Format | None, recordings: int, guard: Guard) -> Destination:
        form = format_of(path, form)
        is_file = recordings == 1 and (is_stream(path) or (bool(path.suffix) and not path.is_dir()))
        is_folder = form in ENDINGS and not is_file
        return cls(path, form, is_folder, guard.within(path) if is_folder else guard)

    def check(self, recordings: Iterable[str], content: bytes | None = None) -> None:
        """Refuse, before the work, a place that cannot take these recordings, or a file's `content`."""
        if not self.is_folder:
            self.guard.check(self.path, content=content)
            return
        if self.path.is_file() or is_stream(self.path):
            raise InputError(f"{self.path}: this format needs a folder, with a file for each recording")
        for file in _files(self.path, recordings, ENDINGS[self.form]).values():
            self.guard.check_place(file)
        TRACKS.check(self.path, self.guard)

    def files(
        self, table: LabelTable, kind: LabelKind = LabelKind.TIMED, extent: Extent | None = None
    ) -> dict[Path, bytes]:
        """The content of each file that holds `table`, reduced to `kind`."""
        if self.form not in ENDINGS:
            return {self.path: _table_bytes(self.form, table, kind)}
        if kind is not LabelKind.TIMED:
            raise InputError(f"the {self.form} format holds only timed labels; choose tsv, csv or json")
        if partial := next((labels for labels in table.values() if labels.has_unknown_time), None):
            raise InputError(
                f"{partial.origin}: the {self.form} format has no status; choose tsv, csv or json"
            )
        ending, extent = ENDINGS[self.form], extent or Extent()
        paths = _files(self.path, table, ending) if self.is_folder else dict.fromkeys(table, self.path)
        return {path: _recording_text(self.form, n, table[n], extent).encode() for n, path in paths.items()}

    def write(self, files: Mapping[Path, bytes]) -> list[str]:
        """In a folder, a file that somebody has edited stays as it is. Returns why each such one does."""
        if self.is_folder:
            return TRACKS.claim(self.path, self.guard).write_unchanged(files)
        for path, content in files.items():
            self.guard.write(path, content)
        return []

    def write_tracks(self, table: Mapping[str, ClipLabels], extent: Extent) -> list[str]:
        """As `write` for a folder, but holding only a few recordings of `table` at a time."""
        guard, kept = TRACKS.claim(self.path, self.guard), list[str]()
        for paths in batched(_files(self.path, table, ENDINGS[self.form]).items(), TRACKS_AT_ONCE):
            texts = {path: _recording_text(self.form, name, table[name], extent) for name, path in paths}
            kept += guard.write_unchanged({path: text.encode() for path, text in texts.items()})
        return kept

    def rows(self, name: str, labels: ClipLabels) -> str:
        """One recording's detections, as they stand in a table."""
        return _body(self.form, {name: labels}, LabelKind.TIMED, is_scored=True)

    def write_rows(self, rows: Callable[[], Iterable[str]]) -> None:
        """As `write` for a table, from each recording's `rows`, which are never all held."""
        is_marked = self.form is Format.CSV and not all(map(str.isascii, rows()))
        with tempfile.TemporaryFile() as file:
            file.write(codecs.BOM_UTF8 * is_marked)
            file.writelines(map(str.encode, _framed(self.form, columns_of({}, LabelKind.TIMED), rows())))
            self.guard.write(self.path, file)


def write_labels(
    path: Path,
    table: LabelTable,
    kind: LabelKind = LabelKind.TIMED,
    form: Format | None = None,
    guard: Guard | None = None,
) -> list[str]:
    """Write `table` reduced to `kind`, as `Destination.write` does. With no `form`, the ending says which."""
    destination = Destination.of(path, form, len(table), guard or Guard())
    return destination.write(destination.files(table, kind))


def _table_bytes(form: Format, table: LabelTable, kind: LabelKind) -> bytes:
    is_scored = kind is LabelKind.TIMED and any(record[4] is not None for record in records_of(table, kind))
    header = [column for column in columns_of(table, kind) if is_scored or column != "confidence"]
    text = "".join(_framed(form, header, [_body(form, table, kind, is_scored=is_scored)]))
    return text.encode(csv_encoding(text) if form is Format.CSV else "utf-8")


def _body(form: Format, table: LabelTable, kind: LabelKind, *, is_scored: bool) -> str:
    if form is not Format.JSON:
        return join_lines(_table_rows(table, kind, is_scored), SEPARATORS[form])
    fields = columns_of(table, kind)
    lines = (to_json(dict(zip(fields, record, strict=True))) for record in records_of(table, kind))
    return b",\n".join(lines).decode()


def _framed(form: Format, header: Sequence[str], bodies: Iterable[str]) -> Iterator[str]:
    if form is Format.JSON:
        yield "[\n"
        yield from (",\n" * bool(number) + body for number, body in enumerate(bodies))
        yield "\n]\n"
    else:
        yield join_lines([header], SEPARATORS[form])
        yield from bodies


def csv_encoding(text: str) -> str:
    """Without a byte order mark, Excel reads accents in the system's code page."""
    return "utf-8" if text.isascii() else "utf-8-sig"


def _files(folder: Path, names: Iterable[str], ending: str) -> dict[str, Path]:
    parts = {name: PurePosixPath(name.lstrip("/")) for name in names}
    refuse([f"'{name}' would be written outside {folder}" for name, p in parts.items() if ".." in p.parts])
    shared = Counter(stem(name).casefold() for name in parts)
    return {
        name: folder / f"{stem(str(part)) if shared[stem(name).casefold()] == 1 else part}{ending}"
        for name, part in parts.items()
    }


def _recording_text(form: Format, name: str, labels: ClipLabels, extent: Extent) -> str:
    labels = labels.reduced_to(LabelKind.TIMED)
    if form is Format.JAMS:
        return to_json(document_of(name, labels, extent.seconds.get(name)), indent=1).decode() + "\n"
    if form is Format.TEXTGRID:
        return textgrid_text(labels.events, extent.seconds.get(name))
    rows = _raven_rows(labels, extent.top_hz) if form is Format.RAVEN else _audacity_rows(labels)
    return "".join("\t".join(row) + "\n" for row in rows)


def _details(event: Event) -> dict[str, str]:
    return event.details if isinstance(event, Selection) else {}


def _audacity_rows(labels: ClipLabels) -> Iterator[list[str]]:
    for event in labels.events:
        yield [f"{event.onset:.6f}", f"{event.offset:.6f}", _plain_cell(event.label)]
        band = [_details(event).get(heading, "") for heading in BAND_HEADINGS]
        if all(map(NUMBER.fullmatch, band)):
            yield [BAND_MARK, *band]


def _raven_rows(labels: ClipLabels, top_hz: float) -> Iterator[list[str]]:
    """Events that came from Raven keep their numbers, channels, bands and all their other columns."""
    own_keys = list(map(column_key, RAVEN_HEADER))
    headings = dict.fromkeys(heading for event in labels.events for heading in _details(event))
    # A column that was not read as the labels must not pass for them.
    others = {
        heading: f"{heading} (other)"
        if any(column_key(heading) in tier for tier in LABEL_HEADINGS)
        else heading
        for heading in headings
        if column_key(heading) not in own_keys[:7]
    }
    yield [*RAVEN_HEADER, *map(_plain_cell, others.values())]
    for number, event in enumerate(labels.events, start=1):
        given = {column_key(heading): _plain_cell(cell) for heading, cell in _details(event).items()}
        times, band = [f"{event.onset:.6f}", f"{event.offset:.6f}"], ["0.0", f"{top_hz:.1f}"]
        usual = [str(number), "Spectrogram 1", "1", *times, *band]
        yield [
            *(given.get(key) or cell for key, cell in zip(own_keys, usual, strict=False)),
            _plain_cell(event.label),
            _number(event.confidence if labels.confidence is None else labels.confidence),
            *(_plain_cell(_details(event).get(heading, ""), keeps_numbers=True) for heading in others),
        ]


def _plain_cell(text: str, *, keeps_numbers: bool = False) -> str:
    """Neither Audacity nor Raven knows quoting, so only text that would not read back is quoted."""
    if not (keeps_numbers and NUMBER.fullmatch(text)):
        text = as_text(text)
    return join_line([text], "\t") if text.startswith('"') or "\t" in text or "\n" in text else text


def file_cell(name: str) -> str:
    """A file name that no spreadsheet runs as a formula, and that is still a path to the file."""
    return f"./{name}" if FORMULA_START.match(name) else name


def format_seconds(seconds: float | None) -> str:
    """At least milliseconds, and up to microseconds where the time has them."""
    text = "" if seconds is None else f"{seconds:.6f}"
    return text[:-3] + text[-3:].rstrip("0")


def _number(confidence: float | None) -> str:
    return "" if confidence is None else f"{confidence:.4f}"


def _table_rows(table: LabelTable, kind: LabelKind, is_scored: bool) -> Iterator[list[str]]:
    records = list(records_of(table, kind))
    if kind is not LabelKind.TIMED:
        cells = unmistakable([list_cell(tokens) for _, tokens in records])
        yield from ([file_cell(name), cell] for (name, _), cell in zip(records, cells, strict=True))
        return
    for name, onset, offset, label, confidence, *status in records:
        times, score = map(format_seconds, (onset, offset)), [_number(confidence)] if is_scored else []
        yield [file_cell(name), *times, as_text(label or ""), *score, *(word or "" for word in status)]
