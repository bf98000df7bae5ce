"""Where labels are written: one file, or a folder with a file for each recording."""

import codecs
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import batched
from pathlib import Path, PurePosixPath

from sedcore.base.errors import InputError, refuse
from sedcore.base.folders import TRACKS
from sedcore.base.outputs import Guard, is_stream
from sedcore.labels.formats.records import columns_of
from sedcore.labels.names import stem
from sedcore.labels.render import Extent, framed, recording_text, table_body, table_bytes
from sedcore.labels.sheets import (
    WORKBOOK_SUFFIXES,
)
from sedcore.labels.table import ClipLabels, Format, LabelKind, LabelTable

# The formats that hold one recording a file.
ENDINGS = {
    Format.AUDACITY: ".txt",
    Format.RAVEN: ".Table.1.selections.txt",
    Format.JAMS: ".jams",
    Format.TEXTGRID: ".TextGrid",
}
TRACKS_AT_ONCE = 1000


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
            return {self.path: table_bytes(self.form, table, kind)}
        if kind is not LabelKind.TIMED:
            raise InputError(f"the {self.form} format holds only timed labels; choose tsv, csv or json")
        if partial := next((labels for labels in table.values() if labels.has_unknown_time), None):
            raise InputError(
                f"{partial.origin}: the {self.form} format has no status; choose tsv, csv or json"
            )
        ending, extent = ENDINGS[self.form], extent or Extent()
        paths = _files(self.path, table, ending) if self.is_folder else dict.fromkeys(table, self.path)
        return {path: recording_text(self.form, n, table[n], extent).encode() for n, path in paths.items()}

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
            texts = {path: recording_text(self.form, name, table[name], extent) for name, path in paths}
            kept += guard.write_unchanged({path: text.encode() for path, text in texts.items()})
        return kept

    def rows(self, name: str, labels: ClipLabels) -> str:
        """One recording's detections, as they stand in a table."""
        return table_body(self.form, {name: labels}, LabelKind.TIMED, is_scored=True)

    def write_rows(self, rows: Callable[[], Iterable[str]]) -> None:
        """As `write` for a table, from each recording's `rows`, which are never all held."""
        is_marked = self.form is Format.CSV and not all(map(str.isascii, rows()))
        with tempfile.TemporaryFile() as file:
            file.write(codecs.BOM_UTF8 * is_marked)
            file.writelines(map(str.encode, framed(self.form, columns_of({}, LabelKind.TIMED), rows())))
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


def _files(folder: Path, names: Iterable[str], ending: str) -> dict[str, Path]:
    parts = {name: PurePosixPath(name.lstrip("/")) for name in names}
    refuse([f"'{name}' would be written outside {folder}" for name, p in parts.items() if ".." in p.parts])
    shared = Counter(stem(name).casefold() for name in parts)
    return {
        name: folder / f"{stem(str(part)) if shared[stem(name).casefold()] == 1 else part}{ending}"
        for name, part in parts.items()
    }
