"""The columns of label files with no header: Audacity's, BirdNET's, sed_eval's, ELAN's and plain lists."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from sedcore.base.errors import InputError
from sedcore.base.suffixes import is_audio_name
from sedcore.labels.formats.columns import TIMED_COLUMNS
from sedcore.labels.formats.lists import LIST_COLUMNS, list_kind
from sedcore.labels.formats.tiers import chosen_tiers
from sedcore.labels.formats.times import seconds_of
from sedcore.labels.sheets import NUMBER, TIME, Row, Sheet
from sedcore.labels.table import LabelKind

# Under a label, Audacity writes its frequencies after this.
BAND_MARK = "\\"
# ELAN rounds each of its times to a millisecond.
ROUNDING_SECONDS = 0.0025


def with_inferred_columns(sheet: Sheet, kind: LabelKind | None, label_column: str | None = None) -> Sheet:
    rows = [row for row in sheet.rows if row[0] != BAND_MARK]
    if not rows:
        raise InputError(f"{sheet.source}: the file is empty")
    most_cells = max(len(row.cells) for row in rows)
    full = [row for row in rows if len(row.cells) == most_cells]
    widest = next((row for row in full if _first_time(row) is not None), full[0])
    first = _first_time(widest) if kind in (None, LabelKind.TIMED) or TIME.fullmatch(widest[0]) else None
    if first is not None or is_audio_name(widest[0]):
        rows = rows[next(i for i, row in enumerate(rows) if len(row.cells) > 1 or is_audio_name(row[0])) :]
    if first and (elan := _elan_columns(rows, widest, first)):
        labels: dict[str, set[str]] = {}
        for row in rows:
            labels.setdefault(row[0], set()).add(row[elan["event_label"]])
        tiers = set(chosen_tiers(labels, label_column, sheet.source))
        return replace(sheet, rows=[row for row in rows if row[0] in tiers], columns=elan)
    if first is None and kind is not LabelKind.TIMED:
        sheet = replace(sheet, rows=rows, width=2)
        return replace(sheet, columns={"filename": 0, LIST_COLUMNS[kind or list_kind(sheet, 1, 2)]: 1})
    first = 1 if first is None else first
    columns = {column: first + index for index, column in enumerate(TIMED_COLUMNS)}
    # After a file, a scene and a label, TUT's files have columns about the source.
    width = sheet.width if first == 2 else first + 3
    if first:
        columns["filename"] = 0
    elif sheet.separator != " " and most_cells == 4 and all(_is_confidence(row[3]) for row in rows):
        columns["confidence"], width = 3, 4
    if not first and len(rows) < len(sheet.rows):
        rows = sheet.rows[sheet.rows.index(rows[0]) :]
    return replace(sheet, rows=rows, width=width, columns=columns)


def _is_confidence(cell: str) -> bool:
    """As BirdNET adds one to each of Audacity's labels."""
    return bool(NUMBER.fullmatch(cell)) and not cell.isdigit() and 0 <= seconds_of(cell) <= 1


def _first_time(row: Row) -> int | None:
    """Where a row's onset stands: first, after a file, or after a file and a scene."""
    places = [i for i in range(3) if TIME.fullmatch(row[i]) and TIME.fullmatch(row[i + 1])]
    is_numbered_file = places[:2] == [0, 1] and row[0].isdigit() and len(row.cells) > 3
    return 1 if is_numbered_file and not _is_confidence(row[3]) else next(iter(places), None)


def _elan_columns(rows: Sequence[Row], widest: Row, first: int) -> dict[str, int] | None:
    """ELAN's export: tier, participant, begin, end and perhaps duration, each in one or more units, and text.

    An export of several documents adds each one's name.
    """
    names = [index for index, cell in enumerate(widest.cells) if cell.lower().endswith(".eaf")]
    before_text = widest.cells[first : min(names, default=len(widest.cells)) - 1]
    times = list(map(seconds_of, takewhile(TIME.fullmatch, before_text)))
    units, spare = divmod(len(times), 3)
    has_duration = units and not spare and abs(times[units] - times[0] - times[2 * units]) < ROUNDING_SECONDS
    has_no_participant = first == 2 and not any(row[1] for row in rows)
    is_tier = not is_audio_name(widest[0])
    if len(times) < 2 or not (has_duration or (is_tier and (len(times) > 3 or has_no_participant or names))):
        return None
    if not is_tier or (not has_duration and len(times) % 2):
        raise InputError(f"{widest.origin}: has {len(times)} times; add a header that names the columns")
    offset = first + (units if has_duration else len(times) // 2)
    if all(row[first].isdigit() and row[offset].isdigit() for row in rows):
        raise InputError(f"{widest.origin}: the times may be milliseconds; export them from ELAN as ss.msec")
    columns = {"onset": first, "offset": offset, "event_label": first + len(times)}
    return columns | ({"filename": names[-1]} if names else {})
