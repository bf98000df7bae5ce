"""Writing labels in every format."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic_core import to_json

from sedcore.errors import InputError, refuse
from sedcore.files import check_output_file, check_output_folder, claim_folder, write_bytes, write_text
from sedcore.labels.formats.jams import document_of
from sedcore.labels.formats.records import columns_of, records_of
from sedcore.labels.names import stem
from sedcore.labels.table import ClipLabels, Format, LabelKind, LabelTable
from sedcore.sheets import FORMULA_START, as_text, join_line, join_lines

# The formats that hold one recording a file.
ENDINGS = {Format.AUDACITY: ".txt", Format.RAVEN: ".Table.1.selections.txt", Format.JAMS: ".jams"}
RAVEN_HEADER = ["Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)"]
RAVEN_HEADER += ["High Freq (Hz)", "Annotation", "Confidence"]


@dataclass(frozen=True)
class Extent:
    """What JAMS and Raven need beyond labels: each recording's length, and the top of a selection's box."""

    seconds: Mapping[str, float] = field(default_factory=dict)
    top_hz: float = 8000


def format_of(path: Path, given: Format | None) -> Format:
    name = path.name.lower()
    by_ending = {
        ".csv": Format.CSV,
        ".json": Format.JSON,
        ".jams": Format.JAMS,
        ".selections.txt": Format.RAVEN,
    }
    return given or next((found for ending, found in by_ending.items() if name.endswith(ending)), Format.TSV)


def is_folder(path: Path, form: Format | None, recordings: int) -> bool:
    return format_of(path, form) in ENDINGS and (recordings != 1 or not path.suffix or path.is_dir())


def check_destination(path: Path, form: Format | None, recordings: int, inputs: Iterable[Path] = ()) -> None:
    if not is_folder(path, form, recordings):
        check_output_file(path, inputs)
    elif path.is_file():
        raise InputError(f"{path}: is a file, but this format needs a folder, with a file for each recording")
    else:
        check_output_folder(path)


def write_labels(
    path: Path,
    table: LabelTable,
    kind: LabelKind = LabelKind.TIMED,
    form: Format | None = None,
    extent: Extent | None = None,
) -> None:
    """Write `table` reduced to `kind`. With no `form`, the file's ending says which."""
    form = format_of(path, form)
    if form is Format.JSON:
        fields = columns_of(kind)
        lines = (
            to_json(dict(zip(fields, record, strict=True))).decode() for record in records_of(table, kind)
        )
        write_text(path, "[\n" + ",\n".join(lines) + "\n]\n")
    elif form not in ENDINGS:
        write_text(path, join_lines(_table_rows(table, kind), "," if form is Format.CSV else "\t"))
    elif kind is not LabelKind.TIMED:
        raise InputError(f"the {form} format holds only timed labels; choose tsv, csv or json")
    elif not is_folder(path, form, len(table)):
        write_text(path, _recording_text(form, *next(iter(table.items())), extent or Extent()))
    else:
        for name, file in _files(claim_folder(path), table, ENDINGS[form]).items():
            content = _recording_text(form, name, table[name], extent or Extent()).encode()
            if not file.exists() or file.read_bytes() != content:
                write_bytes(file, content, durable=False)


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
    rows = [
        # Neither program knows quoting, so only a label that would not read back is quoted.
        (f"{onset:.6f}", f"{offset:.6f}", _unless_plain(as_text(label)), _number(confidence))
        for _, onset, offset, label, confidence in records_of({name: labels}, LabelKind.TIMED)
        if label is not None
    ]
    lines: list[Any] = [row[:3] for row in rows]
    if form is Format.RAVEN:
        band = "0.0", f"{extent.top_hz:.1f}"
        numbered = (
            [str(i), "Spectrogram 1", "1", *row[:2], *band, *row[2:]] for i, row in enumerate(rows, 1)
        )
        lines = [RAVEN_HEADER, *numbered]
    return "".join("\t".join(line) + "\n" for line in lines)


def _unless_plain(label: str) -> str:
    return join_line([label], "\t") if label.startswith('"') or "\t" in label else label


def file_cell(name: str) -> str:
    """A file name that no spreadsheet runs as a formula, and that is still a path to the file."""
    return f"./{name}" if FORMULA_START.match(name) else name


def list_cell(tokens: Iterable[str]) -> str:
    return join_line(map(as_text, tokens), ",")


def format_seconds(seconds: float | None) -> str:
    """At least milliseconds, and up to microseconds where the time has them."""
    text = "" if seconds is None else f"{seconds:.6f}"
    return text[:-3] + text[-3:].rstrip("0")


def _number(confidence: float | None) -> str:
    return "" if confidence is None else f"{confidence:.4f}"


def _table_rows(table: LabelTable, kind: LabelKind) -> Iterator[list[str]]:
    records, header = list(records_of(table, kind)), columns_of(kind)
    if kind is not LabelKind.TIMED:
        yield header
        yield from ([file_cell(name), list_cell(tokens)] for name, tokens in records)
        return
    width = len(header) - all(record[-1] is None for record in records)
    yield header[:width]
    for name, onset, offset, label, confidence in records:
        times = map(format_seconds, (onset, offset))
        yield [file_cell(name), *times, as_text(label or ""), _number(confidence)][:width]
