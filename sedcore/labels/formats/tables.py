"""From the rows of a label table to each recording's labels."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from sedcore.base.errors import InputError, collected
from sedcore.base.suffixes import is_audio_name
from sedcore.labels.formats.columns import place_columns, with_columns
from sedcore.labels.formats.headerless import BAND_MARK, with_inferred_columns
from sedcore.labels.formats.lists import LIST_COLUMNS, TO_DO, label_of, separation_doubt, token_lists
from sedcore.labels.formats.times import TimeReader, seconds_of
from sedcore.labels.names import Loose
from sedcore.labels.sheets import NUMBER, Row, Sheet, column_key, from_text
from sedcore.labels.table import (
    ClipLabels,
    Event,
    LabelKind,
    LabelTable,
    Mark,
    Selection,
    Status,
    boundary_fault,
)

# Eleven days: far past any recording, so a larger time is in the wrong unit.
MAX_SECONDS = 1e6
# The class of a file in which no event has a label.
ONLY_CLASS = "event"
# BirdNET's row for a recording in which it found nothing.
NO_CALL = "nocall"
BAND_HEADINGS = ("Low Freq (Hz)", "High Freq (Hz)")
UNITS = re.compile(r"[(\[]?(|-|s|sec|seconds|k?Hz|dB|%)[)\]]?")
ABSOLUTE_PATH = re.compile(r"/|[A-Za-z]:/")
DOCUMENT_NAME = re.compile(r".*\.(eaf|mat|csv|txt|textgrid|xml)", re.IGNORECASE)


def settled(sheet: Sheet, kind: LabelKind | None, label_column: str | None = None) -> Sheet:
    """`sheet` with the columns that `table_of` needs."""
    return (with_columns if sheet.columns else with_inferred_columns)(sheet, kind, label_column)


def table_of(sheet: Sheet, recording: Loose, problems: list[str] | None) -> LabelTable:
    """Rows that name no file are about `recording`. A bad row is an error, or goes to `problems` if given."""
    if "onset" in sheet.columns:
        return _timed_table(_without_margins(sheet), recording, problems)
    kind = next(kind for kind, column in LIST_COLUMNS.items() if column in sheet.columns)
    return _list_table(sheet, kind, problems)


def _without_margins(sheet: Sheet) -> Sheet:
    """A timed table without the row of units under its header, or the row of totals at its end."""
    rows, onset = sheet.rows, sheet.columns["onset"]
    if sheet.header and rows and rows[0][onset] and all(map(UNITS.fullmatch, rows[0].cells)):
        rows = rows[1:]
    if len(rows) > 2 and rows[-1][0].casefold() in ("total", "sum"):
        *onsets, total = (seconds_of(row[onset]) if NUMBER.fullmatch(row[onset]) else 0 for row in rows)
        rows = rows[:-1] if onset == 0 or math.isclose(sum(onsets), total, abs_tol=0.01) else rows
    return replace(sheet, rows=rows)


def name_reader(sheet: Sheet) -> Callable[[Row], str]:
    """A function from a row to its recording's name. Files of one name in two places get their folders."""
    is_raven = "filename" not in sheet.columns
    column, places = sheet.columns["begin_file" if is_raven else "filename"], place_columns(sheet)
    places = [place for place in places if place != column]
    if places:
        found = {(row[column], *(row[place] for place in places)) for row in sheet.rows}
        count = len({name for name, *_ in found})
        places = [p for i, p in enumerate(places, 1) if len({(f[0], f[i]) for f in found if f[i]}) > count]

    @cache
    def named(*cells: str) -> str:
        path = "/".join(filter(None, cells)).replace("\\", "/")
        name = unicodedata.normalize("NFC", path).removeprefix("./")
        if DOCUMENT_NAME.fullmatch(name):
            return Loose.of_path(Loose.of_label_file(name))
        if is_raven:
            return Loose.of_path(name)
        return name if is_audio_name(name) or not ABSOLUTE_PATH.match(name) else Loose.of_path(name)

    def name_of(row: Row) -> str:
        if not (cell := row[column]):
            raise InputError(f"{row.origin}: the row has no file name")
        return named(*[row[place] for place in places], cell) if places else named(cell)

    return name_of


def _status(row: Row, column: int) -> Status | None:
    cell = row[column]
    if cell and cell.casefold() not in Status:
        raise InputError(f"{row.origin}: the status '{cell}' is none of {', '.join(Status)}")
    return Status(cell.casefold()) if cell else None


def _event_reader(sheet: Sheet) -> Callable[[Row, Status | None], Event | Mark | None]:
    """A function from a row to its event or mark, or to None if the row only says that there is none."""
    columns, keys = sheet.columns, set(map(column_key, sheet.header))
    onset, label = columns["onset"], columns["event_label"]
    end_name = "offset" if "offset" in columns else "duration"
    offset, confidence, file_offset = columns[end_name], columns.get("confidence"), columns.get("file_offset")
    times, has_labels = TimeReader(sheet, [onset, offset]), any(row[label] for row in sheet.rows)
    label_runs_on, class_of = sheet.separator == " " and label == sheet.width - 1, cache(label_of)
    is_birdnet = not keys.isdisjoint(("commonname", "speciescode")) or ".birdnet." in sheet.source.lower()
    is_das = {"name", "startseconds"} <= keys

    def event_of(row: Row, status: Status | None) -> Event | Mark | None:
        if len(row.cells) > sheet.width and not label_runs_on:
            raise InputError(f"{row.origin}: more cells than columns; quote a cell that holds a separator")
        text = " ".join(row.cells[label:]) if label_runs_on else row[label]
        if status and status is not Status.CONFIRMED and not (row[onset] or row[offset]):
            return Mark(0, MAX_SECONDS, class_of(text), status)
        # DAS lists a class that has no events with NaN for its times.
        has_no_times = is_das and {row[onset].lower(), row[offset].lower()} <= {"", "nan"}
        if has_no_times or not (text or row[onset] or row[offset]) or (is_birdnet and text == NO_CALL):
            return None
        start, end = times.seconds(row, onset, "onset"), times.seconds(row, offset, end_name)
        if end_name == "duration":
            end = round(start + end, 9)
        if file_offset is not None:
            in_file = times.seconds(row, file_offset, "file_offset")
            start, end = in_file, round(in_file + end - start, 9)
        if not 0 <= start <= end <= MAX_SECONDS:
            raise InputError(f"{row.origin}: times must be 0 <= onset <= offset <= {MAX_SECONDS:.0f} seconds")
        if status and status is not Status.CONFIRMED:
            return Mark(start, end, class_of(text), status)
        if has_labels and not text:
            raise InputError(f"{row.origin}: the event has times but no label")
        if "\n" in text or "\r" in text:
            raise InputError(f"{row.origin}: a label cannot hold a line break")
        score = "" if confidence is None else row[confidence]
        number = seconds_of(score) if NUMBER.fullmatch(score) else None
        return Event(start, end, class_of(text) or ONLY_CLASS, number)

    return event_of


def _timed_table(sheet: Sheet, recording: Loose, problems: list[str] | None) -> LabelTable:
    columns, event_of = sheet.columns, _event_reader(sheet)
    name_of = name_reader(sheet) if "filename" in columns or "begin_file" in columns else lambda _: recording
    needs_offsets = "begin_file" in columns and columns.keys().isdisjoint(("filename", "file_offset"))
    read = {columns.get(name) for name in ("onset", "offset", "event_label", "confidence", "view", "status")}
    unread = [(i, heading) for i, heading in enumerate(sheet.header) if heading and i not in read]
    events: dict[str, list[Event]] = defaultdict(list)
    marks: dict[str, list[Mark]] = defaultdict(list)
    partial: set[str] = set()
    origins: dict[str, str] = {}
    selections: dict[tuple[str, str, Event], Selection] = {}
    is_raven, has_bands = "selection" in columns, not sheet.header and "filename" not in columns
    label, has_status, collecting = columns["event_label"], "status" in columns, collected(problems)
    for row in sheet.rows:
        with collecting:
            if row[label] == TO_DO and not row[columns["onset"]]:
                continue
            origins.setdefault(name := name_of(row), row.origin)
            if needs_offsets and len(origins) > 1:
                raise InputError(
                    f"{row.origin}: the table spans files, so it needs Raven's File Offset column"
                )
            status = _status(row, columns["status"]) if has_status else None
            if status and status is not Status.UNSURE:
                partial.add(name)
            if has_bands and row[0] == BAND_MARK:
                band = dict(zip(BAND_HEADINGS, row.cells[1:], strict=False))
                events[name][-1:] = [Selection.of(event, band) for event in events[name][-1:]]
            elif isinstance(event := event_of(row, status), Mark):
                marks[name].append(event)
            elif event and is_raven:
                selection = Selection.of(event, {heading: from_text(row[i]) for i, heading in unread})
                # Raven lists a selection once for each view and channel, each with its own measurements.
                key = name, row[columns["selection"]] if "view" in columns else row.origin, event
                if (first := selections.setdefault(key, selection)) is selection:
                    events[name].append(selection)
                else:
                    first.details = {h: cell or selection.details[h] for h, cell in first.details.items()}
            elif event:
                events[name].append(event)
    if not origins and "filename" not in columns:
        origins[recording] = f"{sheet.source}:1"
    return {
        name: ClipLabels.timed(events[name], origin, marks[name], name in partial)
        for name, origin in origins.items()
    }


def _list_table(sheet: Sheet, kind: LabelKind, problems: list[str] | None) -> LabelTable:
    column, name_of = sheet.columns[LIST_COLUMNS[kind]], name_reader(sheet)
    end = sheet.columns.get("last_label", column) + 1
    lists = token_lists(sheet, column, end)
    known = {token for tokens in lists for token in tokens}
    with collected(problems):
        if doubt := separation_doubt(sheet, column, end, known):
            raise InputError(f"{doubt[0].origin}: {doubt[1]}")
    table: LabelTable = {}
    for row, tokens in zip(sheet.rows, lists, strict=True):
        with collected(problems):
            if row[column] == TO_DO:
                continue
            if len(row.cells) > sheet.width and end != sheet.width:
                raise InputError(f"{row.origin}: more cells than columns; put the list of labels in quotes")
            if column in row.missing:
                raise InputError(
                    f"{row.origin}: the labels are R's NA; empty the cell if there are no events, "
                    "or delete the row if nobody has listened"
                )
            if "\n" in row[column] or "\r" in row[column]:
                raise InputError(f"{row.origin}: a label cannot hold a line break; put commas between labels")
            if "," in row[column] and row[column] in known:
                # The quotes around a lone label with a comma were taken for the cell's own.
                tokens = [row[column]]
            if kind is LabelKind.BOUNDARIES and (fault := boundary_fault(tokens)):
                raise InputError(f"{row.origin}: {fault}")
            if (earlier := table.get(name := name_of(row))) and kind is not LabelKind.TAGS:
                _check_repeated(row, name, tokens, earlier)
            if kind is LabelKind.TAGS:
                tokens = sorted({*tokens, *(earlier.tokens if earlier else ())})
            table[name] = ClipLabels(kind, tokens=tuple(tokens), origin=row.origin)
    return table


def _check_repeated(row: Row, name: str, tokens: Sequence[str], earlier: ClipLabels) -> None:
    """A second row may only be a copy, and one with a single label could as well be a second event."""
    if earlier.tokens != tuple(tokens) or len(tokens) == 1:
        raise InputError(
            f"{row.origin}: '{name}' already has {'' if earlier.tokens == tuple(tokens) else 'other '}labels "
            f"at {earlier.origin}; give a recording one row, with commas between its labels"
        )
