"""Sound banks, and their split by source recording."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from scipy.cluster.hierarchy import DisjointSet

from sedcore.audio import Clip, find_audio, survey
from sedcore.errors import InputError, refuse
from sedcore.files import stable_fraction
from sedcore.labels.checks import lookalike_labels
from sedcore.labels.table import ClipLabels, LabelKind, LabelTable
from sedcore.sheets import read_sheet

BANK_COLUMNS = {
    "path": "path",
    "filename": "path",
    "file": "path",
    "label": "label",
    "class": "label",
    "source": "source",
    "fold": "fold",
}
# Fixed, so that a source keeps its side whatever share of the clips is for testing.
TEST_SOURCE_SHARE = 0.2


@dataclass(frozen=True)
class Sound:
    clip: Clip
    label: str
    source: str = ""
    fold: str = ""


def read_bank(location: Path, *, needs_labels: bool = True) -> list[Sound]:
    """Read a folder with one sub-folder a class, or a table with `path` and `label` columns."""
    if not location.exists():
        raise InputError(f"{location}: no such file or folder")
    return (_folder_bank if location.is_dir() else _table_bank)(location, needs_labels)


def _folder_bank(folder: Path, needs_labels: bool) -> list[Sound]:
    if not needs_labels:
        return [Sound(clip, "") for clip in survey(find_audio(folder))]
    for child in sorted(folder.iterdir()):
        if child.is_dir() and not child.name.startswith((".", "__MACOSX")):
            find_audio(child)
    paths = find_audio(folder)
    refuse(
        [f"{path}: is not in a sub-folder named after its class" for n, path in paths.items() if "/" not in n]
    )
    return [Sound(clip, clip.name.split("/")[0]) for clip in survey(paths)]


def _table_bank(table: Path, needs_labels: bool) -> list[Sound]:
    required = {"path", "label"} if needs_labels else {"path"}
    sheet = read_sheet(table, BANK_COLUMNS, lambda columns: required <= columns)
    if not sheet.columns:
        raise InputError(f"{table}: no header with the columns {' and '.join(sorted(required))}")
    if not sheet.rows:
        raise InputError(f"{table}: lists no sounds")
    entries: dict[str, dict[str, str]] = {}
    tags: LabelTable = {}
    paths = {}
    for row in sheet.rows:
        cells = {column: row[index] for column, index in sheet.columns.items()}
        refuse([f"{row.origin}: the row has no {column}" for column in sorted(required) if not cells[column]])
        name = cells.pop("path").replace("\\", "/")
        paths[name] = (table.parent / name).absolute()
        if not paths[name].is_file():
            raise InputError(f"{row.origin}: no audio file '{name}' in {table.parent}")
        entry = {"label": "", **cells}
        if entries.setdefault(name, entry) != entry:
            raise InputError(f"{row.origin}: '{name}' is listed differently at {tags[name].origin}")
        tags[name] = ClipLabels(LabelKind.TAGS, tokens=(entry["label"],), origin=row.origin)
    refuse(lookalike_labels(tags) if needs_labels else [])
    return [Sound(clip, **entries[clip.name]) for clip in survey(dict(sorted(paths.items())))]


def split_bank(sounds: Sequence[Sound], *, test_fold: str | None, by_class: bool) -> dict[str, list[Sound]]:
    """Divide sounds into "train" and "test", so that no recording is on both sides.

    Sounds with one `source`, or with the same content, are one recording. Its side is given by its
    fold, or else by a stable hash.
    """
    folds = sorted({sound.fold for sound in sounds} - {""}, key=lambda fold: (len(fold), fold))
    if folds and test_fold is not None and test_fold not in folds:
        raise InputError(f"test_fold is '{test_fold}', but the bank's folds are {', '.join(folds)}")
    held_out = (test_fold or folds[-1]) if len(folds) > 1 else None
    recording_of = _recordings(sounds)
    in_test: dict[str, bool] = defaultdict(bool)
    unfolded: dict[str, set[str]] = defaultdict(set)
    for sound in sounds:
        recording = recording_of[sound.clip.digest]
        if held_out and sound.fold:
            in_test[recording] |= sound.fold == held_out
        else:
            in_test[recording] |= stable_fraction(recording) < TEST_SOURCE_SHARE
            unfolded[sound.label if by_class else ""].add(recording)
    # In a small bank the hash can leave a class on one side. The recording nearest the line crosses it.
    for recordings in unfolded.values() if held_out is None else ():
        ordered = sorted(recordings, key=stable_fraction)
        if all(in_test[recording] for recording in ordered):
            in_test[ordered[-1]] = False
        elif len(ordered) > 1 and not any(in_test[recording] for recording in ordered):
            in_test[ordered[0]] = True
    sides: dict[str, list[Sound]] = {"train": [], "test": []}
    for sound in sounds:
        sides["test" if in_test[recording_of[sound.clip.digest]] else "train"].append(sound)
    return sides


def _recordings(sounds: Sequence[Sound]) -> dict[str, str]:
    """A name for the recording behind each content digest: its source where it has one."""
    linked = DisjointSet(("unnamed", sound.clip.digest) for sound in sounds)
    for sound in sounds:
        if sound.source:
            linked.add(("named", sound.source))
            linked.merge(("named", sound.source), ("unnamed", sound.clip.digest))
    names = {}
    for members in linked.subsets():
        _, first = min(members)
        names.update({digest: first for role, digest in members if role == "unnamed"})
    return names
