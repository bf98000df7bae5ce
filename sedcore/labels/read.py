"""Reading labels from a file of any format, or from a folder of them."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from sedcore.errors import InputError, collected
from sedcore.files import WORK_FOLDER, parse_json, read_text
from sedcore.labels.formats.columns import COLUMN_NAMES, is_header
from sedcore.labels.formats.jams import event_records
from sedcore.labels.formats.records import sheet_of
from sedcore.labels.formats.tables import table_of
from sedcore.labels.names import Loose, matched
from sedcore.labels.table import ClipLabels, LabelKind, LabelTable, combine_tables
from sedcore.sheets import read_sheet

# With these endings, an empty file is a label track with no events.
TRACK_SUFFIXES = {".txt", ".ann", ".lab"}
LABEL_SUFFIXES = {".tsv", ".csv", ".json", ".jams", *TRACK_SUFFIXES}
NOT_LABELS = re.compile(r"readme|licen[cs]e|~\$", re.IGNORECASE)
MAX_BYTES = 2**30


def read_labels(
    path: Path, *, kind: LabelKind | None = None, problems: list[str] | None = None
) -> LabelTable:
    """`kind` says what a file without a header holds. A fault is an error, or goes to `problems` if given."""
    if not path.is_dir():
        with collected(problems):
            return _read_file(path, path.name, kind, problems)
        return {}
    tables, files = [], label_files(path)
    with collected(problems):
        if not files:
            raise InputError(f"{path}: holds no label files")
    for file in files:
        with collected(problems):
            tables.append(_read_file(file, file.relative_to(path).as_posix(), kind, problems))
    return combine_tables(tables, problems)


def label_files(path: Path) -> list[Path]:
    """The file at `path`, or the label files in that folder."""
    if not path.is_dir():
        return [path]
    return [
        file for file in sorted(path.rglob("*")) if _holds_labels(file.relative_to(path)) and file.is_file()
    ]


def read_labels_for(
    audio_names: Collection[str],
    paths: Iterable[Path],
    kind: LabelKind | None = None,
    problems: list[str] | None = None,
) -> LabelTable:
    """The labels in all `paths`, under the names of the audio that they are about."""
    tables = []
    for path in paths:
        with collected(problems):
            tables.append(matched(read_labels(path, kind=kind, problems=problems), audio_names))
    return combine_tables(tables, problems)


def read_records(records: Any, source: str, problems: list[str] | None = None) -> LabelTable:
    return table_of(sheet_of(records, source), Loose.of_label_file(Path(source).name), None, problems)


def _holds_labels(name: Path) -> bool:
    is_hidden = any(part.startswith(".") or part == WORK_FOLDER for part in name.parts)
    return name.suffix.lower() in LABEL_SUFFIXES and not is_hidden and not NOT_LABELS.match(name.name)


def _read_file(path: Path, name: str, kind: LabelKind | None, problems: list[str] | None) -> LabelTable:
    recording, suffix = Loose.of_label_file(name), path.suffix.lower()
    nothing: LabelTable = {recording: ClipLabels.timed([], f"{path}:1")}
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: a label file may hold at most 1 GB")
    if suffix in (".json", ".jams"):
        records = parse_json(read_text(path), path)
        if isinstance(records, dict) and not (records := event_records(records, str(path))):
            return nothing
        return table_of(sheet_of(records, str(path)), recording, kind, problems)
    sheet = read_sheet(path, COLUMN_NAMES, is_header)
    if not (sheet.rows or sheet.columns) and suffix in TRACK_SUFFIXES:
        return nothing
    return table_of(sheet, recording, kind, problems)
