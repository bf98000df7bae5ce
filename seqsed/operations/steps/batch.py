"""Detection on many files, with a journal: a stopped batch resumes, and an inbox does each file once."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sedcore.base.errors import InputError, refuse
from sedcore.base.files import cache_key, check_output_folder
from sedcore.base.objects.path import ObjectPath, as_path
from sedcore.base.outputs import Guard, is_stream
from sedcore.base.places import remove_tree
from sedcore.models.drift import DetectionResult, Profile, Reading, drift
from seqsed.storage.journal import Entry, Journal, checksum_of, lasting_names, place_of, stamp_of, written_at
from seqsed.storage.journal_index import JournalIndex
from seqsed.storage.saved_model import Runnable, SavedModel, runnable

SAVE_SECONDS = 5
# A file in an inbox counts as complete once it has not changed for this long.
QUIET_SECONDS = 10
FEWEST_DRIFT_FILES = 20


def inbox_record(out: Path) -> Path:
    """The folder that holds the journal of the inbox whose output is `out`."""
    return as_path(f"{out.absolute()}.inbox")


def _longest_wait(paths: Iterable[Path]) -> float:
    """A copy may keep the time at which its original was written, but not that of its last status change."""
    arrivals = [now := time.time()]
    for path in paths:
        with suppress(OSError):
            arrivals.append(path.stat().st_ctime)
    return now - min(arrivals)


class Lookup[V](Mapping[str, V]):
    """A mapping whose values are made as they are asked for, so that a large one is never held."""

    def __init__(self, names: Collection[str], value_of: Callable[[str], V]) -> None:
        self._names, self._value_of = names, value_of

    def __getitem__(self, name: str) -> V:
        return self._value_of(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


@dataclass
class Outcome:
    """`results` cover all that the output lists, and `notices` say why any file gave no whole result.

    The rest is about the files of this run. `longest_wait` is in seconds, from a file's arrival until now.
    """

    results: Mapping[str, DetectionResult]
    notices: list[str]
    new: list[str]
    skipped: list[str]
    drift: list[Reading]
    longest_wait: float


@dataclass(frozen=True)
class Batch:
    """`key` stands for the model and its settings. Only a batch that writes to a file has a `journal`."""

    model: Runnable
    channel: int | None
    latency: float | None
    key: str
    journal: Path | None
    inbox: bool

    @classmethod
    def of(
        cls,
        model: Path | SavedModel,
        out: Path | None,
        *,
        changes: Sequence[str] = (),
        channel: int | None = None,
        latency: float | None = None,
        inbox: bool = False,
    ) -> Batch:
        card, journal = (saved := runnable(model, changes)).card, None
        key = cache_key(card.weights, card.classes, card.recipe, changes, channel, latency)
        if out and not is_stream(out):
            resume = out.absolute().parent / f".{out.absolute().name}.resume"
            check_output_folder(journal := inbox_record(out) if inbox else resume)
        elif inbox:
            raise InputError(f"{out}: an inbox rewrites its output, so that must be a file or a folder")
        return cls(saved, channel, latency, key, journal, inbox)

    @property
    def sample_rate(self) -> int:
        return self.model.card.recipe.features.sample_rate

    def index(self) -> JournalIndex:
        """What is done so far. An inbox keeps what earlier models found."""
        journal = Journal(self.journal) if self.journal else None
        return JournalIndex(journal, model=None if self.inbox else self.key, lasts=self.inbox)

    def pending(self, paths: Mapping[str, Path], index: JournalIndex) -> dict[str, Path]:
        """The files still to do. An inbox waits a little for fresh ones, and leaves those that still grow."""
        if not self.journal:
            return dict(paths)
        entries = index.listings()
        files = (
            lasting_names(paths, entries) if self.inbox else {n: (p, stamp_of(p)) for n, p in paths.items()}
        )
        done = {name: entry.stamp for name, entry in entries.items() if self.inbox or entry.has_result}
        changed = {name: (path, stamp) for name, (path, stamp) in files.items() if stamp != done.get(name)}
        if not self.inbox:
            return {name: path for name, (path, _) in changed.items()}
        # An object appears only once it is whole.
        growing = (stamp for path, stamp in changed.values() if stamp and not isinstance(path, ObjectPath))
        newest = max((written_at(stamp).timestamp() for stamp in growing), default=0)
        time.sleep(min(QUIET_SECONDS, max(0, newest + QUIET_SECONDS - time.time())))
        return {name: path for name, (path, stamp) in changed.items() if stamp and stamp == stamp_of(path)}

    def run(
        self,
        paths: Mapping[str, Path],
        *,
        device: str = "auto",
        scores: tuple[Path, Guard] | None = None,
        on_progress: Callable[[float], None] = lambda _: None,
    ) -> dict[str, Entry]:
        """Detect, and write frame scores into a folder if given one. Returns what no journal has taken."""
        from sedcore.models.recordings import detect_files

        model, on_scores = self.model.load(device), None
        if scores:
            from sedcore.metrics.psds import score_writer

            on_scores = score_writer(scores[0], paths, model.card.classes, model.clock, scores[1])
        journal = Journal(self.journal) if self.journal else None
        stamps = {name: stamp_of(path) if journal else "" for name, path in paths.items()}
        unsaved, saved_at = {}, time.monotonic()
        try:
            detections = detect_files(model, paths, on_scores, channel=self.channel, latency=self.latency)
            for done, (name, found) in enumerate(detections, start=1):
                result, fault = (None, str(found)) if isinstance(found, InputError) else (found, "")
                entry = unsaved[name] = Entry(stamp=stamps[name], model=self.key, result=result, fault=fault)
                if self.inbox:
                    entry.path = place_of(paths[name])
                    entry.checksum = checksum_of(paths[name], entry.stamp) if result else None
                on_progress(done / len(paths))
                if journal and time.monotonic() - saved_at > SAVE_SECONDS:
                    journal.add(unsaved)
                    unsaved, saved_at = {}, time.monotonic()
        finally:
            if journal:
                journal.add(unsaved)
        return {} if journal else unsaved

    def outcome(
        self, paths: Mapping[str, Path], worked_on: Mapping[str, Path], index: JournalIndex
    ) -> Outcome:
        """`worked_on` is what `pending` gave."""
        index.refresh()
        entries = index.listings()
        listed = own = list(paths)
        if self.inbox:
            latest = {entry.path: name for name, entry in entries.items()}
            listed, own = sorted(entries), [latest[place_of(path)] for path in worked_on.values()]
        new = [name for name in own if not entries[name].is_faulty]
        if not (new or self.inbox):
            self.close(index)
            refuse([entries[name].notice for name in listed])
        # A few new files say little, so they are judged together with those just before them.
        earlier = [name for name, entry in entries.items() if entry.has_result and entry.model == self.key]
        judged = earlier[-max(FEWEST_DRIFT_FILES, len(new)) :] if self.inbox else new
        training = self.model.card.profile
        return Outcome(
            results=Lookup([name for name in listed if entries[name].has_result], index.result),
            notices=[notice for name in listed if (notice := entries[name].notice)],
            new=new,
            skipped=[notice for name in own if (notice := entries[name].notice)],
            drift=drift(training, Profile.of(map(index.result, judged))) if new and training else [],
            longest_wait=_longest_wait(worked_on.values()) if self.inbox else 0,
        )

    def close(self, index: JournalIndex) -> None:
        """Call once the output is written."""
        if self.inbox:
            index.compact()
        elif self.journal:
            remove_tree(self.journal)
