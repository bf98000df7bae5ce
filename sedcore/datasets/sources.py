"""Which recording each clip was cut from. The clips of one recording stay on one side of every split."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from sedcore.audio.probe import Clip
from sedcore.base.errors import InputError
from sedcore.datasets.layouts import published_source
from sedcore.labels.formats.tables import name_reader
from sedcore.labels.names import NameMatcher, meanings
from sedcore.labels.sheets import read_sheet

SOURCE_COLUMNS = {"filename": "filename", "file": "filename", "path": "filename", "source": "source"}


def read_sources(path: Path, audio: Collection[str], *, skip_missing: bool = False) -> dict[str, str]:
    """By the names in `audio`, the sources in a table with `filename` and `source` columns."""
    sheet = read_sheet(path, SOURCE_COLUMNS, lambda columns: len(columns) == 2)
    if not sheet.columns:
        raise InputError(f"{path}: no header with the columns filename and source")
    names = list(map(name_reader(sheet), sheet.rows))
    meant, sources = meanings(set(names), audio), dict[str, str]()
    for given, row in zip(names, sheet.rows, strict=True):
        name, source = meant.get(given, given), row[sheet.columns["source"]]
        if name not in audio and not skip_missing:
            raise InputError(
                f"{row.origin}: '{name}' has a source but no audio{NameMatcher(audio).hint(name)}"
            )
        if sources.setdefault(name, source) != source:
            raise InputError(f"{row.origin}: '{name}' already has the source '{sources[name]}'")
    return sources


def with_sources(clips: Sequence[Clip], given: Mapping[str, str]) -> list[Clip]:
    """Each clip's source is the `given` one, or the one in a published data set's name, or its content."""
    names = recordings_of([(c.digest, given.get(c.name) or published_source(c.name) or "") for c in clips])
    return [replace(clip, source=names[clip.digest]) for clip in clips]


def recordings_of(files: Sequence[tuple[str, str]]) -> dict[str, str]:
    """From files' digests and sources, a name for the recording behind each digest.

    Copies of one file join their sources, under the first of those names.
    """
    joined: dict[str, str] = {}
    first_source: dict[str, str] = {}

    def name_of(source: str) -> str:
        while source in joined:
            source = joined[source]
        return source

    for digest, source in files:
        if source and len(pair := {name_of(first_source.setdefault(digest, source)), name_of(source)}) > 1:
            joined[max(pair)] = min(pair)
    named = {digest: name_of(source) for digest, source in first_source.items()}
    return {digest: named.get(digest, digest) for digest, _ in files}
