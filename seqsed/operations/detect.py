"""Find events in recordings, and compare them with the training data for drift."""

import codecs
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple, cast

from pydantic import Field, InstanceOf

from sedcore.audio.find import find_all_audio
from sedcore.audio.sharding import file_shards
from sedcore.audio.source import AudioSource
from sedcore.base.errors import InputError
from sedcore.base.files import cache_key
from sedcore.base.outputs import Guard, is_stream, real_path
from sedcore.labels.names import ARRAY_NAME
from sedcore.labels.render import Extent
from sedcore.labels.table import ClipLabels, Format, confident
from sedcore.labels.write import ENDINGS, Destination
from sedcore.models.drift import DetectionResult
from seqsed.operations.base import Executor, Observer, fields, sharded
from seqsed.operations.steps.batch import Batch, Lookup, Outcome, inbox_record
from seqsed.operations.steps.inbox_history import Day, inbox_history
from seqsed.operations.steps.thresholds import Selection, Selects
from seqsed.storage.journal import Journal, lasting_names
from seqsed.storage.journal_index import JournalIndex

PAGE_LEAD_SECONDS = 10


class Request(fields.Computes, Selects):
    """`audio` may also be one source in memory. With None for `out`, the events are only returned."""

    model: fields.Model
    audio: Annotated[list[Path | InstanceOf[AudioSource]], fields.ONE_OR_MORE] = Field(
        min_length=1, description="An audio file or folder, or a list of them"
    )
    out: Annotated[Path | None, fields.SHOWN_AS_PATH] = Field(description="Where to write the events")
    format: Format | None = None
    report: Path | None = None
    scores: Path | None = None
    inbox: bool | None = Field(
        None, description="Do each file once, and keep earlier rows. On if scheduled, or if out is an inbox's"
    )
    changes: fields.Changes = []
    channel: int | None = Field(None, ge=1)
    latency: fields.Latency = None
    overwrite: bool = False

    @property
    def roots(self) -> list[Path]:
        return [audio for audio in self.audio if isinstance(audio, Path)]


class Plan(NamedTuple):
    """`recordings` has each one's path or source, by the name of its rows."""

    request: Request
    batch: Batch
    recordings: Mapping[str, Any]
    guard: Guard
    destination: Destination | None
    selection: Selection

    def table(self, results: Mapping[str, DetectionResult]) -> Mapping[str, ClipLabels]:
        """The events that are confident enough."""
        return Lookup(
            results, lambda name: confident({name: results[name].found}, self.selection.thresholds)[name]
        )

    def extent(self, results: Mapping[str, DetectionResult]) -> Extent:
        return Extent(Lookup(results, lambda name: results[name].seconds), self.batch.sample_rate / 2)


class Result(NamedTuple):
    """`table` has all that the output lists, and `events` counts those of the new files."""

    table: Mapping[str, ClipLabels]
    events: int
    skipped: list[str]
    outcome: Outcome
    history: list[Day]


def report_beside(out: Path) -> Path:
    if is_stream(out):
        raise InputError(f"--report needs a file name, since --out {out} is not a file")
    return out.absolute().with_suffix(".html")


def plan(request: Request) -> Plan:
    out, report = request.out, request.report
    has_inbox = bool(out and inbox_record(out).is_dir())
    inbox = has_inbox if request.inbox is None else request.inbox
    if request.scores and (inbox or request.workers or request.scheduler):
        raise InputError("--scores does not go with --inbox, --cron, --workers or --scheduler")
    request.check_device()
    paths = find_all_audio(request.roots, may_be_empty=inbox)
    batch = Batch.of(
        request.model,
        out,
        changes=request.changes,
        channel=request.channel,
        latency=request.latency,
        inbox=inbox,
    )
    guard = Guard([*paths.values(), *batch.model.files], request.overwrite)
    # An inbox may come to hold any number of recordings.
    destination = Destination.of(out, request.format, 0 if inbox else len(paths), guard) if out else None
    recordings = paths if request.roots else {ARRAY_NAME: request.audio[0]}
    planned = Plan(request, batch, recordings, guard, destination, request.selection(batch.model))
    if has_inbox and not (inbox or request.overwrite):
        raise InputError(f"{out}: holds an inbox's rows; pass --inbox to add to them, or --overwrite")
    if destination:
        if inbox:
            _adopt_released_inbox(planned, destination)
        destination.check(paths)
    if report:
        guard.check(report)
        if out and real_path(report) == real_path(out):
            raise InputError(f"{report}: the report and the events need different names")
    if request.scores:
        from sedcore.metrics.psds import check_score_folder

        check_score_folder(request.scores, paths, guard)
    return planned


def _adopt_released_inbox(plan: Plan, destination: Destination) -> None:
    """Release 0.1 kept no record of its outputs, but its journal shows what they held."""
    out, report = destination.path, plan.request.report
    if not out.exists() or plan.guard.is_recorded(out):
        return
    index = JournalIndex(Journal(inbox_record(out)))
    entries = {name: entry for name, entry in sorted(index.listings().items()) if entry.has_result}
    if not entries or any(entry.path for entry in entries.values()):
        return
    results = Lookup(entries, index.result)
    files = destination.files(dict(plan.table(results)), extent=plan.extent(results))
    same = [
        path
        for path, content in files.items()
        if path.is_file() and path.read_bytes() in (content, content.removeprefix(codecs.BOM_UTF8))
    ]
    # It touched the output as soon as it had written the page.
    lead = out.stat().st_mtime - report.stat().st_mtime if report and report.is_file() else -1
    if same and report and 0 <= lead < PAGE_LEAD_SECONDS:
        plan.guard.adopt(report)
    destination.guard.adopt(*same)


def run(plan: Plan, executor: Executor, observer: Observer) -> Result:
    request, batch, recordings = plan.request, plan.batch, plan.recordings
    for warning in plan.selection.warnings:
        observer.warn(warning)
    if not recordings:
        # A store cannot tell an empty folder from a mistyped one.
        observer.warn(f"{', '.join(map(str, request.roots))}: holds no audio; if it should, check the name")
    with executor.turn(request.out), observer.step("Detect") as step, (index := batch.index()).errors():
        pending = recordings if request.scores else batch.pending(recordings, index)
        if pending:
            executor.check([batch.model.folder, *request.roots], batch.journal)
        scores = request.scores and (request.scores.absolute(), Guard(overwrite=request.overwrite))
        shards = file_shards(pending, executor.workers) if request.roots else [pending]
        calls = sharded("Detect", batch.run, shards, device=request.device, scores=scores)
        for returned in executor.complete(calls, step.update):
            index.add(returned)
        outcome = batch.outcome(recordings, pending, index)
        table = plan.table(outcome.results)
        kept = _write_events(plan, outcome.results, index) if outcome.results else []
        if request.report and (outcome.results or outcome.notices or not batch.inbox):
            _write_report(plan, outcome, index, request.report)
        batch.close(index)
        has_history = batch.inbox and isinstance(request.model, Path)
        history = inbox_history(batch, index, cast(Path, request.model)) if has_history else []
        events = sum(len(table[name].events) for name in outcome.new)
        step.summary = f"{events} events in {len(outcome.new)} {'new files' if batch.inbox else 'files'}"
        if not batch.inbox and (resumed := len(recordings) - len(pending)):
            step.summary += f", {resumed} of them from an earlier run"
    return Result(table, events, outcome.skipped + kept, outcome, history)


def _write_events(plan: Plan, results: Mapping[str, DetectionResult], index: JournalIndex) -> list[str]:
    """Returns why each file that somebody has edited was left as it is."""
    if not (destination := plan.destination):
        return []
    table, extent = plan.table(results), plan.extent(results)
    if destination.is_folder:
        return destination.write_tracks(table, extent)
    if destination.form in ENDINGS:
        return destination.write(destination.files(dict(table), extent=extent))
    style = cache_key(destination.form, plan.selection.thresholds)
    destination.write_rows(
        lambda: index.texts(table, style, lambda name: destination.rows(name, table[name]))
    )
    return []


def _write_report(plan: Plan, outcome: Outcome, index: JournalIndex, report: Path) -> None:
    """The page ends with a key of what it shows, so that an idle inbox need not draw it again."""
    entries = index.listings()
    ending = f"<!-- {cache_key(entries, plan.selection.thresholds)} -->\n".encode()
    if outcome.new or not (report.is_file() and report.read_bytes().endswith(ending)):
        from seqsed.reports.detections import detections_page

        audio = plan.recordings
        if plan.batch.inbox:
            audio = {name: path for name, (path, _) in lasting_names(audio, entries).items()}
        table, seconds = plan.table(outcome.results), dict(plan.extent(outcome.results).seconds)
        rate, folder = plan.batch.sample_rate, report.absolute().parent
        page = detections_page(table, seconds, audio, rate, outcome.notices, outcome.drift, folder)
        plan.guard.write(report, page + ending)
