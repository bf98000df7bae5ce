"""Labels as the text of each format."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from pydantic_core import to_json

from sedcore.labels.formats.columns import LABEL_HEADINGS
from sedcore.labels.formats.headerless import BAND_MARK
from sedcore.labels.formats.jams import document_of
from sedcore.labels.formats.lists import list_cell, unmistakable
from sedcore.labels.formats.records import columns_of, records_of
from sedcore.labels.formats.tables import BAND_HEADINGS
from sedcore.labels.formats.tiers import textgrid_text
from sedcore.labels.sheets import (
    FORMULA_START,
    NUMBER,
    as_text,
    column_key,
    join_line,
    join_lines,
)
from sedcore.labels.table import ClipLabels, Event, Format, LabelKind, LabelTable, Selection

SEPARATORS = {Format.CSV: ",", Format.TSV: "\t"}
RAVEN_HEADER = ["Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)"]
RAVEN_HEADER += ["High Freq (Hz)", "Annotation", "Confidence"]


@dataclass(frozen=True)
class Extent:
    """What JAMS and Raven need beyond labels: each recording's length, and the top of a selection's box."""

    seconds: Mapping[str, float] = field(default_factory=dict)
    top_hz: float = 8000


def table_bytes(form: Format, table: LabelTable, kind: LabelKind) -> bytes:
    is_scored = kind is LabelKind.TIMED and any(record[4] is not None for record in records_of(table, kind))
    header = [column for column in columns_of(table, kind) if is_scored or column != "confidence"]
    text = "".join(framed(form, header, [table_body(form, table, kind, is_scored=is_scored)]))
    return text.encode(csv_encoding(text) if form is Format.CSV else "utf-8")


def table_body(form: Format, table: LabelTable, kind: LabelKind, *, is_scored: bool) -> str:
    if form is not Format.JSON:
        return join_lines(_table_rows(table, kind, is_scored), SEPARATORS[form])
    fields = columns_of(table, kind)
    lines = (to_json(dict(zip(fields, record, strict=True))) for record in records_of(table, kind))
    return b",\n".join(lines).decode()


def framed(form: Format, header: Sequence[str], bodies: Iterable[str]) -> Iterator[str]:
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


def recording_text(form: Format, name: str, labels: ClipLabels, extent: Extent) -> str:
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
