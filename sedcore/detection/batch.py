"""Detection on many files, with a journal: a stopped batch resumes, and an inbox does each file once."""

import shutil
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from sedcore.card import read_card
from sedcore.detection.drift import Heard, Profile, Reading, drift
from sedcore.errors import InputError
from sedcore.files import cache_key, check_output_folder, claim_folder, write_json
from sedcore.labels.table import LabelTable
from sedcore.retraining.registry import model_folder

SAVE_SECONDS = 5
# A file in an inbox counts as complete once it has not changed for this long.
QUIET_SECONDS = 10
MOST_JOURNAL_PARTS = 50
FEWEST_DRIFT_FILES = 20


class Entry(BaseModel):
    """What became of one file, in the state that `stamp` describes."""

    stamp: str
    model: str
    heard: Heard | None = None
    fault: str = ""


ENTRIES = TypeAdapter(dict[str, Entry])


def stamp_of(path: Path) -> str:
    try:
        status = path.stat()
    except FileNotFoundError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns}"


@dataclass(frozen=True)
class Outcome:
    """`heard` is all that the batch's output lists. The rest is about the files of this run."""

    heard: dict[str, Heard]
    new: list[str]
    skipped: list[str]
    drift: list[Reading]

    @property
    def table(self) -> LabelTable:
        return {name: heard.found for name, heard in self.heard.items()}


class Batch(BaseModel, frozen=True):
    model: Path
    changes: list[str]
    key: str
    journal: Path
    inbox: bool

    @classmethod
    def of(cls, model: Path, out: Path, *, changes: Sequence[str] = (), inbox: bool = False) -> Batch:
        """A registry's champion is looked up once, so that a promotion cannot split a batch."""
        model = model_folder(model).absolute()
        card = read_card(model)
        key = cache_key(card.weights, card.classes, card.recipe, changes)
        journal = out.absolute().with_name(f"{out.name}.inbox" if inbox else f".{out.name}.resume")
        check_output_folder(journal)
        return cls(model=model, changes=list(changes), key=key, journal=journal, inbox=inbox)

    def _parts(self) -> list[Path]:
        return sorted(self.journal.glob("*.json"))

    def _entries(self) -> dict[str, Entry]:
        """Oldest first. An inbox keeps what earlier models found."""
        entries: dict[str, Entry] = {}
        for part in self._parts():
            entries |= ENTRIES.validate_json(part.read_bytes())
        return {name: entry for name, entry in entries.items() if self.inbox or entry.model == self.key}

    def _add(self, entries: Mapping[str, Entry]) -> None:
        if entries:
            write_json(claim_folder(self.journal) / f"{time.time_ns()}-{uuid.uuid4().hex[:8]}.json", entries)

    def pending(self, paths: Mapping[str, Path]) -> dict[str, Path]:
        """The files still to do. An inbox waits a little for fresh ones, and leaves those that still grow."""
        done = {name: entry.stamp for name, entry in self._entries().items() if self.inbox or entry.heard}
        stamps = {name: stamp for name, path in paths.items() if (stamp := stamp_of(path)) != done.get(name)}
        if not self.inbox:
            return {name: paths[name] for name in stamps}
        newest = max((int(stamp.split()[1]) / 1e9 for stamp in stamps.values() if stamp), default=0)
        time.sleep(min(QUIET_SECONDS, max(0, newest + QUIET_SECONDS - time.time())))
        return {
            name: paths[name] for name, stamp in stamps.items() if stamp and stamp == stamp_of(paths[name])
        }

    def run(
        self,
        paths: Mapping[str, Path],
        *,
        device: str = "auto",
        scores_folder: Path | None = None,
        on_progress: Callable[[float], None] = lambda _: None,
    ) -> None:
        from sedcore.detection.recordings import detect_files
        from sedcore.model import Model

        model = Model.load(self.model, device=device, changes=self.changes)
        on_scores = None
        if scores_folder:
            from sedcore.metrics.psds import score_writer

            on_scores = score_writer(scores_folder, paths, model.card.classes, model.clock)
        stamps = {name: stamp_of(path) for name, path in paths.items()}
        unsaved, saved_at = {}, time.monotonic()
        try:
            for done, (name, result) in enumerate(detect_files(model, paths, on_scores), start=1):
                heard, fault = (None, str(result)) if isinstance(result, InputError) else (result, "")
                unsaved[name] = Entry(stamp=stamps[name], model=self.key, heard=heard, fault=fault)
                on_progress(done / len(paths))
                if time.monotonic() - saved_at > SAVE_SECONDS:
                    self._add(unsaved)
                    unsaved, saved_at = {}, time.monotonic()
        finally:
            self._add(unsaved)

    def outcome(self, paths: Mapping[str, Path], worked_on: Sequence[str]) -> Outcome:
        entries = self._entries()
        listed = sorted(entries) if self.inbox else list(paths)
        own = worked_on if self.inbox else listed
        new = [name for name in own if entries[name].heard]
        if not (new or self.inbox):
            self.close()
            raise InputError(entries[listed[0]].fault)
        # A few new files say little, so they are judged together with those just before them.
        earlier = [e.heard for name, e in entries.items() if e.heard and e.model == self.key]
        training = read_card(self.model).profile
        recent = earlier[-max(FEWEST_DRIFT_FILES, len(new)) :] if self.inbox else []
        judged = recent or [heard for name in new if (heard := entries[name].heard)]
        return Outcome(
            heard={name: heard for name in listed if (heard := entries[name].heard)},
            new=new,
            skipped=[entries[name].fault for name in own if entries[name].fault],
            drift=drift(training, Profile.of(judged)) if new and training else [],
        )

    def has_news(self, out: Path) -> bool:
        """An inbox leaves its output alone until there is something to add."""
        parts = self._parts()
        is_behind = bool(parts) and (not out.exists() or out.stat().st_mtime <= parts[-1].stat().st_mtime)
        return is_behind or not self.inbox

    def close(self) -> None:
        """Call once the output is written."""
        if not self.inbox:
            shutil.rmtree(self.journal, ignore_errors=True)
        elif len(parts := self._parts()) > MOST_JOURNAL_PARTS:
            self._add(self._entries())
            for part in parts:
                part.unlink()
