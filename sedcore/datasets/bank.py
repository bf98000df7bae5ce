"""Sound banks, and their split by source recording."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from sedcore.audio.find import find_audio
from sedcore.audio.probe import Clip, probe_clips
from sedcore.base.errors import InputError, refuse
from sedcore.datasets.layouts import Entry, published_bank
from sedcore.datasets.sources import recordings_of
from sedcore.datasets.splits import TEST_SHARE, draw
from sedcore.labels.checks import lookalike_labels
from sedcore.labels.sheets import read_sheet
from sedcore.labels.table import ClipLabels, LabelKind

BANK_COLUMNS = {
    "path": "path",
    "filename": "path",
    "file": "path",
    "label": "label",
    "class": "label",
    "source": "source",
    "fold": "fold",
}
FOLD_NAMES = ("train", "dev", "val", "hold", "held", "eval", "test")


@dataclass(frozen=True)
class Sound:
    clip: Clip
    label: str
    source: str = ""
    fold: str = ""


def read_bank(
    location: Path, *, needs_labels: bool = True, unverified: bool = False, skipped: list[str] | None = None
) -> list[Sound]:
    """Read a folder with one sub-folder a class, a table with `path` and `label`, or a published data set.

    A file that cannot be read is an error, or is added to `skipped` if given.
    """
    if not location.exists():
        raise InputError(f"{location}: no such file or folder")
    if not location.is_dir():
        return _listed_bank(location.parent, _table_entries(location, needs_labels), skipped)
    published = published_bank(location, unverified=unverified)
    return _listed_bank(*published, skipped) if published else _folder_bank(location, needs_labels, skipped)


def _folder_bank(folder: Path, needs_labels: bool, skipped: list[str] | None) -> list[Sound]:
    if not needs_labels:
        return _sounds(find_audio(folder), lambda _: ("",), skipped)
    for child in sorted(folder.iterdir()):
        if child.is_dir() and not child.name.startswith((".", "__MACOSX")):
            find_audio(child)
    paths = find_audio(folder)
    loose = [path for name, path in paths.items() if "/" not in name]
    refuse([f"{path}: is not in a sub-folder named after its class" for path in loose])
    return _sounds(paths, lambda name: (name.split("/")[0],), skipped)


def _sounds(
    paths: Mapping[str, Path], describe: Callable[[str], Sequence[str]], skipped: list[str] | None
) -> list[Sound]:
    """`describe` gives a file's label, and perhaps its source and fold. No class may be left empty."""
    sounds = [Sound(clip, *describe(clip.name)) for clip in probe_clips(paths, skipped)]
    labels = {sound.label for sound in sounds}
    probe_clips({name: path for name, path in paths.items() if describe(name)[0] not in labels})
    return sounds


def _table_entries(table: Path, needs_labels: bool) -> list[Entry]:
    required = {"path", "label"} if needs_labels else {"path"}
    sheet = read_sheet(table, BANK_COLUMNS, lambda columns: required <= columns)
    if not sheet.columns:
        raise InputError(f"{table}: no header with the columns {' and '.join(sorted(required))}")
    if not sheet.rows:
        raise InputError(f"{table}: lists no sounds")
    entries = []
    for row in sheet.rows:
        cells = defaultdict(str, {column: row[index] for column, index in sheet.columns.items()})
        refuse([f"{row.origin}: the row has no {column}" for column in sorted(required) if not cells[column]])
        label = cells["label"] if needs_labels else ""
        name = cells["path"].replace("\\", "/")
        entries.append(Entry(row.origin, name, label, cells["source"], cells["fold"]))
    return entries


def _listed_bank(folder: Path, entries: Sequence[Entry], skipped: list[str] | None) -> list[Sound]:
    listed: dict[str, Entry] = {}
    for entry in entries:
        if not (folder / entry.name).is_file():
            raise InputError(f"{entry.origin}: no audio file '{entry.name}' in {folder}")
        if (first := listed.setdefault(entry.name, entry))[1:] != entry[1:]:
            raise InputError(f"{entry.origin}: '{entry.name}' is listed differently at {first.origin}")
    tags = {e.name: ClipLabels(LabelKind.TAGS, tokens=(e.label,), origin=e.origin) for e in entries}
    refuse(lookalike_labels(tags))
    paths = {name: (folder / name).absolute() for name in sorted(listed)}
    return _sounds(paths, lambda name: listed[name][2:], skipped)


def split_bank(sounds: Sequence[Sound], *, test_fold: str | None, by_class: bool) -> dict[str, list[Sound]]:
    """Divide sounds into "train" and "test", so that no recording is on both sides.

    Sounds with one `source`, or with the same content, are one recording. Its side is given by its
    fold, or else by a stable hash.
    """
    folds = sorted({sound.fold for sound in sounds} - {""}, key=_fold_order)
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
            in_test[recording] |= draw(recording) < TEST_SHARE
            unfolded[sound.label if by_class else ""].add(recording)
    # In a small bank the hash can leave a class on one side. The recording nearest the line crosses it.
    for recordings in unfolded.values() if held_out is None else ():
        ordered = sorted(recordings, key=draw)
        if all(in_test[recording] for recording in ordered):
            in_test[ordered[-1]] = False
        elif len(ordered) > 1 and not any(in_test[recording] for recording in ordered):
            in_test[ordered[0]] = True
    sides: dict[str, list[Sound]] = {"train": [], "test": []}
    for sound in sounds:
        sides["test" if in_test[recording_of[sound.clip.digest]] else "train"].append(sound)
    return sides


def _fold_order(fold: str) -> tuple[float, int, str]:
    """Numbers in order, and names by their use, so that the last fold is the one for testing."""
    stage = next((i for i, start in enumerate(FOLD_NAMES) if fold.casefold().startswith(start)), 0.5)
    return stage, len(fold), fold


def bank_folds(sounds: Sequence[Sound], count: int, *, by_class: bool) -> list[list[Sound]]:
    """`count` folds that share no recording: the bank's own if it has that many, or else taken in turn."""
    recording_of, own = _recordings(sounds), sorted({sound.fold for sound in sounds})
    fold_of: dict[str, int] = {}
    for sound in sorted(sounds, key=lambda s: (s.label * by_class, draw(recording_of[s.clip.digest]))):
        fold = own.index(sound.fold) if len(own) == count else len(fold_of) % count
        fold_of.setdefault(recording_of[sound.clip.digest], fold)
    return [[s for s in sounds if fold_of[recording_of[s.clip.digest]] == fold] for fold in range(count)]


def _recordings(sounds: Sequence[Sound]) -> dict[str, str]:
    return recordings_of([(sound.clip.digest, sound.source) for sound in sounds])
