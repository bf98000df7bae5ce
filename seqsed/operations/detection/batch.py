"""Detection on many files, with a journal: a stopped batch resumes, and an inbox does each file once."""

import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from sedcore.base.errors import InputError
from sedcore.base.files import cache_key, check_output_folder
from sedcore.base.outputs import Guard, is_stream
from sedcore.labels.table import LabelTable
from sedcore.models.card import read_card
from sedcore.models.drift import DetectionResult, Profile, Reading, drift
from seqsed.storage.journal import Entry, Journal, checksum_of, lasting_names, place_of, stamp_of
from seqsed.storage.registry import model_folder

SAVE_SECONDS = 5
# A file in an inbox counts as complete once it has not changed for this long.
QUIET_SECONDS = 10
FEWEST_DRIFT_FILES = 20


def inbox_record(out: Path) -> Path:
    """The folder that holds the journal of the inbox whose output is `out`."""
    return Path(f"{out.absolute()}.inbox")


@dataclass(frozen=True)
class Outcome:
    """`heard` is all that the batch's output lists, and `audio` the files of those that are still there.

    The rest is about the files of this run.
    """

    heard: dict[str, DetectionResult]
    audio: Mapping[str, Path]
    new: list[str]
    skipped: list[str]
    drift: list[Reading]

    @property
    def table(self) -> LabelTable:
        return {name: heard.found for name, heard in self.heard.items()}


class Batch(BaseModel, frozen=True):
    model: Path
    changes: list[str]
    channel: int | None
    key: str
    journal: Path
    inbox: bool

    @classmethod
    def of(
        cls,
        model: Path,
        out: Path,
        *,
        changes: Sequence[str] = (),
        channel: int | None = None,
        inbox: bool = False,
    ) -> Batch:
        """A registry's champion is looked up once, so that a promotion cannot split a batch."""
        model = model_folder(model).absolute()
        card = read_card(model)
        key = cache_key(card.weights, card.classes, card.recipe, changes, *([channel] if channel else []))
        if not is_stream(out):
            resume = out.absolute().parent / f".{out.absolute().name}.resume"
            check_output_folder(journal := inbox_record(out) if inbox else resume)
        elif inbox:
            raise InputError(f"{out}: an inbox rewrites its output, so that must be a file or a folder")
        else:
            journal = Path(tempfile.gettempdir(), f"seqsed-{uuid.uuid4().hex}")
        return cls(model=model, changes=list(changes), channel=channel, key=key, journal=journal, inbox=inbox)

    def entries(self) -> dict[str, Entry]:
        """Oldest first. An inbox keeps what earlier models found."""
        entries = Journal(self.journal).read()
        return {name: entry for name, entry in entries.items() if self.inbox or entry.model == self.key}

    def pending(self, paths: Mapping[str, Path]) -> dict[str, Path]:
        """The files still to do. An inbox waits a little for fresh ones, and leaves those that still grow."""
        entries = self.entries()
        paths = lasting_names(paths, entries) if self.inbox else paths
        done = {name: entry.stamp for name, entry in entries.items() if self.inbox or entry.heard}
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
        guard: Guard | None = None,
        on_progress: Callable[[float], None] = lambda _: None,
    ) -> None:
        from sedcore.models.model import Model
        from sedcore.models.recordings import detect_files

        model, journal = Model.load(self.model, device=device, changes=self.changes), Journal(self.journal)
        on_scores = None
        if scores_folder:
            from sedcore.metrics.psds import score_writer

            on_scores = score_writer(scores_folder, paths, model.card.classes, model.clock, guard or Guard())
        stamps = {name: stamp_of(path) for name, path in paths.items()}
        unsaved, saved_at = {}, time.monotonic()
        try:
            results = detect_files(model, paths, on_scores, channel=self.channel)
            for done, (name, result) in enumerate(results, start=1):
                heard, fault = (None, str(result)) if isinstance(result, InputError) else (result, "")
                entry = unsaved[name] = Entry(stamp=stamps[name], model=self.key, heard=heard, fault=fault)
                if self.inbox:
                    entry.path = place_of(paths[name])
                    entry.checksum = checksum_of(paths[name], entry.size) if heard else None
                on_progress(done / len(paths))
                if time.monotonic() - saved_at > SAVE_SECONDS:
                    journal.add(unsaved)
                    unsaved, saved_at = {}, time.monotonic()
        finally:
            journal.add(unsaved)

    def outcome(self, paths: Mapping[str, Path], worked_on: Mapping[str, Path]) -> Outcome:
        """`worked_on` is what `pending` gave."""
        entries = self.entries()
        listed = own = list(paths)
        if self.inbox:
            latest = {entry.path: name for name, entry in entries.items()}
            listed, own = sorted(entries), [latest[place_of(path)] for path in worked_on.values()]
            paths = lasting_names(paths, entries)
        new = [name for name in own if not entries[name].fault]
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
            audio=paths,
            new=new,
            skipped=[notice for name in own if (notice := entries[name].notice)],
            drift=drift(training, Profile.of(judged)) if new and training else [],
        )

    def close(self) -> None:
        """Call once the output is written."""
        if self.inbox:
            Journal(self.journal).compact()
        else:
            shutil.rmtree(self.journal, ignore_errors=True)
