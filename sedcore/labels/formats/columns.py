"""Which column of a label table with a header is which."""

import re
from collections.abc import Sequence
from dataclasses import replace

from sedcore.base.errors import InputError
from sedcore.base.suffixes import is_audio_name
from sedcore.labels.formats.lists import LIST_COLUMNS, list_kind
from sedcore.labels.sheets import NUMBER, Sheet, column_key
from sedcore.labels.table import LabelKind, Status

TIMED_COLUMNS = ("onset", "offset", "event_label")
# What follows "start" or "end" in the headings of Raven, BirdNET, crowsetta, DAS and ELAN.
TIME_WORDS = ["", "s", "sec", "seconds", "time", "times", "timesec", "timessmsec", "timehhmmssms"]
SPELLINGS = {
    "filename": ["filename", "file", "audiofile", "path", "filepath", "audiopath", "soundfiles", "infile"],
    # These may name the audio, or only describe it.
    "recording": ["notatedpath", "soundfile", "recording", "recordingid", "clip", "audio", "annotpath"],
    "onset": [word + time for word in ("onset", "eventonset", "start", "begin") for time in TIME_WORDS],
    "offset": [word + time for word in ("offset", "eventoffset", "end", "stop") for time in TIME_WORDS],
    "duration": ["duration", "durations"],
    "event_label": ["eventlabel", "label", "class"],
    "confidence": ["confidence", "top1dist"],
    "event_boundaries": ["eventboundaries", "boundaries"],
    "event_sequence": ["eventsequence", "sequence"],
    "event_labels": ["eventlabels", "tags"],
    # Raven's.
    "selection": ["selection"],
    "view": ["view"],
    "begin_file": ["beginpath", "beginfile"],
    "file_offset": ["fileoffsets"],
}
COLUMN_NAMES = {spelling: column for column, spellings in SPELLINGS.items() for spelling in spellings}
# The others are refused: as events, such rows would teach the opposite of what they say.
STATUS_WORDS = {*Status, "rejected", "uncertain"}
# The value of --label-column for a table whose events have no labels.
NO_COLUMN = "none"
# Headings of labels, the surest first. Raven lets its users name that column.
LABEL_HEADINGS = [
    {"eventlabel"},
    {"label", "class"},
    {"annotation", "species", "commonname", "calltype", "top1match"},
]
LIKELY_LABELS = re.compile(r"(sound|event|song|syllable|call)?(s|type|name|category)?|tags?|labels")
NOTES = re.compile(r"notes?|comments?|remarks?")
NOT_LABELS = re.compile(
    r"^(begin|end|scene|note|comment|remark|duration|delta|annotator|observer|labell?ed|site|location|folder|indir)"
    r"|(time|date|freq|hz|db|dbfs|comment|samples?|score|prob|probability)$"
    r"|^(|x|id|index|unnamed0|channel|selec|lat|lon|week|sensitivity|overlap)$"
)
# A file name that recurs with other values in such a column is several recordings.
PLACES = {"indir", "directory", "dir", "folder", "path", "site", "recorder"}
NUMBERED = re.compile(r"(\D*)([0-9]{1,4})")


def is_header(columns: set[str]) -> bool:
    has_file = not columns.isdisjoint(("filename", "recording"))
    has_times = {"onset", "offset"} <= columns or {"onset", "duration"} <= columns
    return has_times or (has_file and len(columns) > 1)


def may_be_header(columns: set[str]) -> bool:
    return not columns.isdisjoint(("filename", "recording", *LIST_COLUMNS.values()))


def with_columns(sheet: Sheet, kind: LabelKind | None, label_column: str | None = None) -> Sheet:
    """`sheet` with its columns of recordings and of labels settled, or an error where that is a guess."""
    columns, keys = dict(sheet.columns), list(map(column_key, sheet.header))
    if "onset" not in columns and "infile" in keys and {"offset", "duration"} <= columns.keys():
        # Kaleidoscope's offset is from the start of the file.
        columns["onset"] = columns.pop("offset")
    is_timed = "onset" in columns and not columns.keys().isdisjoint(("offset", "duration"))
    columns.pop("recording", None)
    if (named := _recording_column(sheet, keys, is_timed)) is not None:
        columns["filename"] = named
    sheet = replace(sheet, columns=columns)
    chosen = _chosen(sheet, keys, label_column)
    if is_timed:
        # Other programs have a column of this name too, with words of their own.
        for index in (index for index, key in enumerate(keys) if key == "status" and index != chosen):
            if STATUS_WORDS & set(map(str.casefold, _values(sheet, index))):
                sheet = replace(sheet, columns=(columns := columns | {"status": index}))
        label = _label_column(sheet, keys) if chosen is None else chosen
        return replace(sheet, columns=columns | {"event_label": label})
    if "filename" not in columns:
        raise InputError(f"{sheet.source}: no column names the audio; name the right one 'filename'")
    return _with_list_column(sheet, keys, kind, chosen)


def place_columns(sheet: Sheet) -> list[int]:
    return [index for index, cell in enumerate(sheet.header) if column_key(cell) in PLACES]


def _values(sheet: Sheet, column: int) -> set[str]:
    return {row[column] for row in sheet.rows} - {""}


def _recording_column(sheet: Sheet, keys: Sequence[str], is_timed: bool) -> int | None:
    """The column that names the audio. Of several, the one that tells most recordings apart."""
    if "begin_file" in sheet.columns and "filename" not in sheet.columns:
        return None
    sure = [keys.index(key) for key in SPELLINGS["filename"] if key in keys]
    if len(sure) == 1:
        return sure[0]
    if sure:
        naming = [index for index in sure[1:] if all(map(is_audio_name, _values(sheet, index)))]
        return max([sure[0], *naming], key=lambda index: len(_values(sheet, index)))
    likely = [keys.index(key) for key in SPELLINGS["recording"] if key in keys]
    first_rows = sheet.rows[:20]
    taken = {*likely, *(i for i, key in enumerate(keys) if any(key in tier for tier in LABEL_HEADINGS))}
    others = [i for i in range(len(keys)) if i not in taken and any(is_audio_name(r[i]) for r in first_rows)]
    naming = [i for i in likely + others if (values := _values(sheet, i)) and all(map(is_audio_name, values))]
    if len(naming) > 1 and naming[0] not in likely:
        raise InputError(
            f"{sheet.source}: the audio could be named in {_either(sheet, naming)}; "
            "name the right one 'filename'"
        )
    return next(iter(naming or [i for i in likely if not is_timed or len(_values(sheet, i)) > 1]), None)


def _either(sheet: Sheet, columns: Sequence[int]) -> str:
    return " or ".join(f"'{sheet.header[index]}'" for index in columns[:5])


def _chosen(sheet: Sheet, keys: Sequence[str], name: str | None) -> int | None:
    """The column that --label-column names. A table with no columns to choose between needs none."""
    if name is None:
        return None
    if name in sheet.header or column_key(name) in keys:
        return sheet.header.index(name) if name in sheet.header else keys.index(column_key(name))
    if name == NO_COLUMN:
        return sheet.width
    if sheet.rows and len(sheet.columns) < sheet.width:
        raise InputError(f"{sheet.source}: has no column '{name}', only {', '.join(sheet.header)}")
    return None


def _label_column(sheet: Sheet, keys: Sequence[str]) -> int:
    """Of a timed table. It is past the last column if no event has a label."""
    if "eventlabel" in keys:
        return keys.index("eventlabel")
    taken = {i for name, i in sheet.columns.items() if name not in ("event_label", *LIST_COLUMNS.values())}
    filled = [i for i in range(len(keys)) if i not in taken and any(row[i] for row in sheet.rows)]
    found = next(filter(None, ([i for i in filled if keys[i] in tier] for tier in LABEL_HEADINGS)), [])
    if len(found) == 1 or (found and all(row[i] == row[found[0]] for i in found for row in sheet.rows)):
        return found[0]
    if not found:
        if "event_label" in sheet.columns:
            return sheet.columns["event_label"]
        unknown = {i: _values(sheet, i) for i in filled if not NOT_LABELS.search(keys[i])}
        words = [i for i in unknown if not all(map(NUMBER.fullmatch, unknown[i]))]
        codes = [i for i in unknown if all(map(str.isdigit, unknown[i]))]
        likely = [i for i in words + codes if LIKELY_LABELS.fullmatch(keys[i])]
        if len(sure := {*words, *likely}) == 1:
            return sure.pop()
        found = sorted(words + codes) or [i for i in filled if NOTES.fullmatch(keys[i])]
    if not found:
        return sheet.width
    raise InputError(
        f"{sheet.source}: its labels could be in {_either(sheet, found)}; "
        f"pass --label-column with the right name, or with {NO_COLUMN} if the events have no labels"
    )


def _with_list_column(sheet: Sheet, keys: Sequence[str], kind: LabelKind | None, chosen: int | None) -> Sheet:
    """Leaves one list column. A list that has a column for each event runs from it to `last_label`."""
    own = {found: sheet.columns[column] for found, column in LIST_COLUMNS.items() if column in sheet.columns}
    if chosen is not None:
        own = {found: index for found, index in own.items() if index == chosen}
    if own:
        kind = kind if kind in own else next(iter(own))
        run = [own[kind]]
    elif not (run := _numbered_columns(keys) if chosen is None else [chosen]):
        if kind in LIST_COLUMNS and "event_label" in sheet.columns and "onset" not in sheet.columns:
            run = [_label_column(sheet, keys)]
        else:
            missing = ", ".join(column for column in TIMED_COLUMNS if column not in sheet.columns)
            raise InputError(
                f"{sheet.source}: the header lacks {missing} for timed labels, and has none of "
                f"{', '.join(LIST_COLUMNS.values())}; rename a column, or pass --label-column"
            )
    if kind is None or kind not in LIST_COLUMNS:
        kind = list_kind(sheet, run[0], run[-1] + 1)
    columns = {"filename": sheet.columns["filename"], LIST_COLUMNS[kind]: run[0]}
    return replace(sheet, columns=columns | ({"last_label": run[-1]} if len(run) > 1 else {}))


def _numbered_columns(keys: Sequence[str]) -> list[int]:
    """Neighbours such as sound1, sound2, sound3, if they are the only numbered ones."""
    numbered = {i: found for i, key in enumerate(keys) if (found := NUMBERED.fullmatch(key))}
    is_run = len({(found[1], int(found[2]) - i) for i, found in numbered.items()}) == 1
    return list(numbered) if is_run and len(numbered) > 1 else []
