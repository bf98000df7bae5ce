"""Detection on many files, with a journal: a stopped batch resumes, and an inbox does each file once."""

import shutil
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sedcore.base.errors import InputError, refuse
from sedcore.base.files import cache_key, check_output_folder
from sedcore.base.outputs import Guard, is_stream
from sedcore.labels.table import LabelTable
from sedcore.models.drift import DetectionResult, Profile, Reading, drift
from seqsed.storage.journal import Entry, Journal, checksum_of, lasting_names, place_of, stamp_of, written_at
from seqsed.storage.saved_model import Runnable, SavedModel, runnable

SAVE_SECONDS = 5
# A file in an inbox counts as complete once it has not changed for this long.
QUIET_SECONDS = 10
FEWEST_DRIFT_FILES = 20


def inbox_record(out: Path) -> Path:
    """The folder that holds the journal of the inbox whose output is `out`."""
    return Path(f"{out.absolute()}.inbox")


def _longest_wait(paths: Iterable[Path]) -> float:
    """A copy may keep the time at which its original was written, but not that of its last status change."""
    arrivals = [now := time.time()]
    for path in paths:
        with suppress(OSError):
            arrivals.append(path.stat().st_ctime)
    return now - min(arrivals)


@dataclass
class Outcome:
    """`table` and `results` cover all that the output lists, and `audio` the files that are still there.

    `notices` say why any of those, old or new, gave no whole result, and `entries` are the whole journal.
    The rest is about the files of this run. `longest_wait` is in seconds, from a file's arrival until now.
    """

    table: LabelTable
    results: dict[str, DetectionResult]
    audio: Mapping[str, Path]
    notices: list[str]
    entries: dict[str, Entry]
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

    def entries(self) -> dict[str, Entry]:
        """Oldest first. An inbox keeps what earlier models found."""
        entries = Journal(self.journal).read() if self.journal else {}
        return {name: entry for name, entry in entries.items() if self.inbox or entry.model == self.key}

    def pending(self, paths: Mapping[str, Path]) -> dict[str, Path]:
        """The files still to do. An inbox waits a little for fresh ones, and leaves those that still grow."""
        if not self.journal:
            return dict(paths)
        entries = self.entries()
        paths = lasting_names(paths, entries) if self.inbox else paths
        done = {name: entry.stamp for name, entry in entries.items() if self.inbox or entry.result}
        stamps = {name: stamp for name, path in paths.items() if (stamp := stamp_of(path)) != done.get(name)}
        if not self.inbox:
            return {name: paths[name] for name in stamps}
        newest = max((written_at(stamp).timestamp() for stamp in stamps.values() if stamp), default=0)
        time.sleep(min(QUIET_SECONDS, max(0, newest + QUIET_SECONDS - time.time())))
        quiet = [name for name, stamp in stamps.items() if stamp and stamp == stamp_of(paths[name])]
        return {name: paths[name] for name in quiet}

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
                    entry.checksum = checksum_of(paths[name], entry.size) if result else None
                on_progress(done / len(paths))
                if journal and time.monotonic() - saved_at > SAVE_SECONDS:
                    journal.add(unsaved)
                    unsaved, saved_at = {}, time.monotonic()
        finally:
            if journal:
                journal.add(unsaved)
        return {} if journal else unsaved

    def outcome(
        self,
        paths: Mapping[str, Path],
        worked_on: Mapping[str, Path],
        returned: Iterable[dict[str, Entry]] = (),
    ) -> Outcome:
        """`worked_on` is what `pending` gave, and `returned` what each `run` did."""
        entries = self.entries() | {name: entry for shard in returned for name, entry in shard.items()}
        listed = own = list(paths)
        if self.inbox:
            latest = {entry.path: name for name, entry in entries.items()}
            listed, own = sorted(entries), [latest[place_of(path)] for path in worked_on.values()]
            paths = lasting_names(paths, entries)
        new = [name for name in own if not entries[name].fault]
        if not (new or self.inbox):
            self.close()
            refuse([entries[name].fault for name in listed])
        # A few new files say little, so they are judged together with those just before them.
        earlier = [entry.result for entry in entries.values() if entry.result and entry.model == self.key]
        recent = earlier[-max(FEWEST_DRIFT_FILES, len(new)) :] if self.inbox else []
        judged = recent or [result for name in new if (result := entries[name].result)]
        training = self.model.card.profile
        readings = drift(training, Profile.of(judged)) if new and training else []
        results = {name: result for name in listed if (result := entries[name].result)}
        skipped = [notice for name in own if (notice := entries[name].notice)]
        table = {name: result.found for name, result in results.items()}
        notices = [notice for name in listed if (notice := entries[name].notice)]
        wait = _longest_wait(worked_on.values()) if self.inbox else 0
        return Outcome(table, results, paths, notices, entries, new, skipped, readings, wait)

    def close(self) -> None:
        """Call once the output is written."""
        if self.journal and self.inbox:
            Journal(self.journal).compact()
        elif self.journal:
            shutil.rmtree(self.journal, ignore_errors=True)
