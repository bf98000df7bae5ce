"""Reading labels from a file of any format, or from a folder of them."""

import gc
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sedcore.base.errors import InputError, collected
from sedcore.base.files import WORK_FOLDER, parse_json, read_document
from sedcore.labels.formats.columns import COLUMN_NAMES, is_header, may_be_header
from sedcore.labels.formats.jams import event_records
from sedcore.labels.formats.records import sheet_of
from sedcore.labels.formats.tables import settled, table_of
from sedcore.labels.formats.tiers import TIER_SUFFIXES, tier_records
from sedcore.labels.names import ARRAY_NAME, Loose, matched, with_short_names
from sedcore.labels.sheets import WORKBOOK_SUFFIXES, read_sheet
from sedcore.labels.table import ClipLabels, LabelKind, LabelTable, classes_of, combine_tables

# With these endings, an empty file is a label track with no events.
TRACK_SUFFIXES = {".txt", ".ann", ".lab"}
LABEL_SUFFIXES = {".tsv", ".csv", ".json", ".jams", *TRACK_SUFFIXES, *TIER_SUFFIXES, *WORKBOOK_SUFFIXES}
NOT_LABELS = re.compile(r"readme|licen[cs]e|~\$", re.IGNORECASE)
# What AudioMoth, Song Meter, other recorders, BirdNET and DAS leave beside their files.
OWN_NOTES = re.compile(
    r"(config|settings|log|logfile|.*_(summary|log|params|definitions)|species_list)\.(txt|csv)",
    re.IGNORECASE,
)
MAX_BYTES = 2**30


@dataclass(frozen=True)
class Records:
    """A table's rows in memory, by column, as a DataFrame has them. `loose` lists its `Loose` names."""

    rows: list[Any]
    loose: tuple[Any, ...] = ()

    def __str__(self) -> str:
        return "the DataFrame"


@contextmanager
def _without_cycle_search() -> Iterator[None]:
    """Rows hold no cycles, and searching a million of them again and again takes a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_cycle_search()
def read_labels(
    path: Path | Records,
    *,
    kind: LabelKind | None = None,
    column: str | None = None,
    problems: list[str] | None = None,
) -> LabelTable:
    """`kind` says what a file without a header holds, and `column` which column or tier has the labels.

    A fault is an error, or goes to `problems` if given.
    """
    if isinstance(path, Records):
        return _read_records(path, kind, column)
    tables, files = [], label_files(path)
    with collected(problems):
        if not files:
            raise InputError(f"{path}: holds no label files")
    for file in files:
        name = path.name if file == path else file.relative_to(path).as_posix()
        with collected(problems):
            tables.append(_read_file(file, Loose.of_label_file(name), kind, column, problems))
    return with_short_names(tables[0] if len(tables) == 1 else combine_tables(tables, problems))


def label_files(path: Path | Records) -> list[Path]:
    """The file at `path`, or the label files in that folder."""
    if isinstance(path, Records):
        return []
    if not path.is_dir():
        return [path]
    return [file for file in sorted(path.rglob("*")) if _holds_labels(file, file.relative_to(path))]


def read_labels_for(
    audio_names: Collection[str],
    paths: Iterable[Path | Records],
    kind: LabelKind | None = None,
    column: str | None = None,
    problems: list[str] | None = None,
) -> LabelTable:
    """The labels in all `paths`, under the names of the audio that they are about."""
    tables = []
    for path in paths:
        with collected(problems):
            table = read_labels(path, kind=kind, column=column, problems=problems)
            tables.append(matched(table, audio_names))
    return combine_tables(tables, problems)


def _read_records(records: Records, kind: LabelKind | None, column: str | None) -> LabelTable:
    sheet = settled(sheet_of(records.rows, str(records)), kind, column)
    table = with_short_names(table_of(sheet, Loose(records), None))
    loose = {name: name for name in (Loose(ARRAY_NAME), *records.loose)}
    return {loose.get(name, name): given for name, given in table.items()}


def _holds_labels(file: Path, name: Path) -> bool:
    is_hidden = any(part.startswith(".") or part == WORK_FOLDER for part in name.parts)
    has_label_name = name.suffix.lower() in LABEL_SUFFIXES and not NOT_LABELS.match(name.name)
    if is_hidden or not has_label_name or not file.is_file():
        return False
    if not OWN_NOTES.fullmatch(name.name) or not file.stat().st_size:
        return True
    # Such a name may also be a recording's, or a table's.
    with collected([]):
        sheet = read_sheet(file, COLUMN_NAMES, is_header)
        return bool(classes_of(table_of(settled(sheet, None), Loose(), [])))
    return False


def _read_file(
    path: Path, recording: Loose, kind: LabelKind | None, column: str | None, problems: list[str] | None
) -> LabelTable:
    suffix = path.suffix.lower()
    nothing: LabelTable = {recording: ClipLabels.timed([], f"{path}:1")}
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: a label file may hold at most 1 GB")
    if suffix in TIER_SUFFIXES:
        if not (records := tier_records(path, column)):
            return nothing
        sheet = sheet_of(records, str(path))
    elif suffix in (".json", ".jams"):
        records = parse_json(read_document(path)[0], path)
        if isinstance(records, dict) and not (records := event_records(records, str(path))):
            return nothing
        sheet = sheet_of(records, str(path))
    else:
        sheet = read_sheet(path, COLUMN_NAMES, is_header, may_be_header)
        if not (sheet.rows or sheet.columns) and suffix in TRACK_SUFFIXES:
            return nothing
    return table_of(settled(sheet, kind, column), recording, problems)
