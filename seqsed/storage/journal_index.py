"""A journal's entries in SQLite, so that a run reads only the parts that are new, and holds few results."""

import sqlite3
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from itertools import batched, takewhile
from pathlib import Path

from pydantic import BaseModel

from sedcore.base.errors import SeqsedError
from sedcore.base.files import cache_key, claim_folder
from sedcore.base.objects.path import ObjectPath
from sedcore.base.places import cached_file
from sedcore.models.drift import DetectionResult, Totals
from seqsed.storage.journal import NUMBERED, Entry, Journal, Listing, written_at

# The number goes up when the tables, or the text of a row, change. The journal fills a new file.
INDEX_FILE = "index-1.sqlite"
TABLES = """
create table if not exists parts (name text unique, entries);
create table if not exists listings (
    name text unique, part, stamp, model, path, checksum, has_result, is_faulty, notice
);
create table if not exists entries (name text unique, entry);
create table if not exists texts (name text unique, style, text);
create table if not exists days (day text, model text, tally, unique (day, model));
"""
# Once the journal ends in so many parts that are not full, they are merged.
MOST_PARTS, FULL_PART = 50, 500
# A finished run may still be reading its results when the next one starts to write.
BUSY_SECONDS = 600


class DayTally(BaseModel):
    """Of the files that were last written on one UTC day, and that one model heard."""

    files: int = 0
    skipped: int = 0
    totals: Totals = Totals()


class JournalIndex:
    """Holds nothing that the journal does not. With `model`, it takes only that model's entries.

    One that `lasts` is kept for the next run, and only one run at a time may use it.
    """

    def __init__(self, journal: Journal | None, *, model: str | None = None, lasts: bool = False) -> None:
        self._journal, self._model = journal, model
        self.file = _lasting_file(journal.folder) if journal and lasts else None
        with self.errors():
            # With no name, it is a temporary file.
            self._database = sqlite3.connect(self.file or "", timeout=BUSY_SECONDS, check_same_thread=False)
            weakref.finalize(self, self._database.close)
            self._database.executescript(TABLES)
            self.refresh()

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if not self.file:
                raise SeqsedError(f"the results' temporary file: {error}; set TMPDIR") from None
            raise SeqsedError(f"{self.file}: {error}; it is only an index, and may be deleted") from None

    def refresh(self) -> None:
        """Take in the journal's new parts, or all of them if any has gone."""
        parts = self._journal.parts() if self._journal else []
        known = {name for (name,) in self._database.execute("select name from parts")}
        if not known <= {part.name for part in parts}:
            with self._database:
                for table in ("parts", "listings", "entries", "texts", "days"):
                    self._database.execute(f"delete from {table}")
            known = set()
        for part in parts:
            if part.name not in known:
                self.add(Journal.read_part(part), part.name)

    def add(self, entries: Mapping[str, Entry], part: str | None = None) -> None:
        """Later entries replace earlier ones."""
        days: dict[tuple[str, str], DayTally] = {}
        with self._database as database:
            for given_name, entry in entries.items():
                if self._model not in (None, entry.model):
                    continue
                if earlier := self.entry(name := self._true_name(given_name, entry)):
                    self._count(earlier, -1, days)
                    database.execute("delete from texts where name = ?", (name,))
                    if entry.path and not entry.result:
                        entry.result = earlier.result
                self._count(entry, 1, days)
                database.execute("replace into entries values (?, ?)", (name, entry.model_dump_json()))
                database.execute(
                    "replace into listings values (?, ?, ?, ?, ?, ?, ?, ?, ?)", (name, part, *entry.listing)
                )
            tallies = ((*key, tally.model_dump_json()) for key, tally in days.items())
            database.executemany("replace into days values (?, ?, ?)", tallies)
            if part:
                database.execute("insert into parts values (?, ?)", (part, len(entries)))

    def _true_name(self, name: str, entry: Entry) -> str:
        """With no checksum, only its sound shows that a file with a new stamp was merely copied."""
        first = self.entry(plain) if entry.path and (plain := NUMBERED.sub("", name)) != name else None
        return plain if first and not first.path and entry.sounds_like(first) else name

    def _count(self, entry: Entry, times: int, days: dict[tuple[str, str], DayTally]) -> None:
        if not (entry.stamp and self.file):
            return
        if (key := (str(written_at(entry.stamp).date()), entry.model)) not in days:
            row = self._database.execute("select tally from days where day = ? and model = ?", key).fetchone()
            days[key] = DayTally.model_validate_json(row[0]) if row else DayTally()
        days[key].files += times
        days[key].skipped += times * bool(entry.listing.notice)
        if entry.result:
            days[key].totals.add(entry.result, times)

    def listings(self) -> dict[str, Listing]:
        """By the recording's name, oldest first."""
        rows = self._database.execute("select * from listings order by rowid")
        return {row[0]: Listing(*row[2:]) for row in rows}

    def entry(self, name: str) -> Entry | None:
        row = self._database.execute("select entry from entries where name = ?", (name,)).fetchone()
        return Entry.model_validate_json(row[0]) if row else None

    def result(self, name: str) -> DetectionResult:
        if not ((entry := self.entry(name)) and entry.result):
            raise KeyError(name)
        return entry.result

    def days(self) -> Iterator[tuple[date, str, DayTally]]:
        """Of an index that lasts, for each model. The latest comes first."""
        for day, model, text in self._database.execute("select * from days order by day desc, rowid desc"):
            if (tally := DayTally.model_validate_json(text)).files:
                yield date.fromisoformat(day), model, tally

    def texts(self, names: Iterable[str], style: str, render: Callable[[str], str]) -> Iterator[str]:
        """What `render` gives for each name. It is asked again only for a new entry, or another `style`."""
        with self._database as database:
            for name in names:
                found = database.execute("select text from texts where name = ? and style = ?", (name, style))
                text = row[0] if (row := found.fetchone()) else render(name)
                if self.file and not row:
                    database.execute("replace into texts values (?, ?, ?)", (name, style, text))
                yield text

    def compact(self) -> None:
        """Merging any but the last parts would change the order of the entries."""
        newest_first = self._database.execute("select name, entries from parts order by name desc").fetchall()
        small = [name for name, _ in takewhile(lambda part: part[1] < FULL_PART, newest_first)]
        if not self._journal or len(small) <= MOST_PARTS:
            return
        rows = self._database.execute("select name from listings where part >= ? order by rowid", small[-1:])
        for names in batched([name for (name,) in rows], FULL_PART):
            self._journal.add({name: entry for name in names if (entry := self.entry(name))})
        self.refresh()
        for name in reversed(small):
            (self._journal.folder / name).unlink()
        with self._database as database:
            database.executemany("delete from parts where name = ?", zip(small))


def _lasting_file(journal: Path) -> Path:
    claim_folder(journal)
    is_remote = isinstance(journal, ObjectPath)
    return cached_file(f"{cache_key(journal)}-{INDEX_FILE}") if is_remote else journal / INDEX_FILE
