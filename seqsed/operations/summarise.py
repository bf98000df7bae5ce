"""Count events by site, day and hour, with zeros and with the hours recorded."""

from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field

from sedcore.audio.probe import probe
from sedcore.audio.start_times import start_time
from sedcore.base.errors import InputError, collected, library_errors, refuse
from sedcore.base.outputs import Guard
from sedcore.labels.checks import OVERHANG_SECONDS
from sedcore.labels.render import csv_encoding
from sedcore.labels.sheets import as_text, join_lines
from sedcore.labels.table import ClipLabels, LabelKind
from sedcore.metrics.activity import Activity, Grouping
from seqsed.operations.base import Executor, Observer
from seqsed.operations.steps.detections import Detections, ReadsDetections

ENDINGS = ("", ".tsv", ".txt", ".csv", ".html")


def _as_words(given: Any) -> Any:
    return list(dict.fromkeys(given.lower().replace(",", " ").split())) if isinstance(given, str) else given


class Request(ReadsDetections):
    """`shift` is in hours. With None for `out`, the counts are only returned."""

    by: Annotated[list[Grouping], BeforeValidator(_as_words)] = ["site", "day", "hour"]
    shift: float = Field(0, ge=-24, le=24)
    out: Path | None = None
    overwrite: bool = False

    @property
    def is_page(self) -> bool:
        return bool(self.out and self.out.suffix.lower() == ".html")


class Plan(NamedTuple):
    request: Request
    detections: Detections
    guard: Guard


class Result(NamedTuple):
    header: list[str]
    rows: list[tuple[Any, ...]]
    skipped: list[str]


def plan(request: Request) -> Plan:
    if request.out and request.out.suffix.lower() not in ENDINGS:
        raise InputError(f"{request.out}: a summary is written as .tsv, .csv or .html")
    detections = request.read()
    guard = Guard(detections.inputs, request.overwrite)
    guard.check(*filter(None, [request.out]))
    return Plan(request, detections, guard)


def run(plan: Plan, executor: Executor, observer: Observer) -> Result:
    request, classes = plan.request, plan.detections.classes
    activity, skipped = _count(plan, observer)
    header = [*activity.by, "event_label", "events", "hours_recorded"]
    rows = [
        (*group, label, events, round(hours, 6)) for group, label, events, hours in activity.rows(classes)
    ]
    if request.out and request.is_page:
        from seqsed.reports.activity import activity_page

        plan.guard.write(request.out, activity_page(header, rows, skipped))
    elif request.out:
        is_csv = request.out.suffix.lower() == ".csv"
        cells = ([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
        text = join_lines([header, *cells], "," if is_csv else "\t")
        plan.guard.write(request.out, text.encode(csv_encoding(text) if is_csv else "utf-8"))
    return Result(header, rows, skipped)


def _count(plan: Plan, observer: Observer) -> tuple[Activity, list[str]]:
    request, table, paths = plan.request, plan.detections.table, plan.detections.paths
    activity = Activity(["site", "day", "hour"] if request.is_page else request.by)
    skipped = list(plan.detections.skipped)
    top = (request.audio if request.audio.is_dir() else request.audio.parent).resolve().name
    if unlisted := len(paths.keys() - table.keys()):
        if plan.detections.lists_silence:
            skipped += [
                f"{path}: has no row in the detections" for name, path in paths.items() if name not in table
            ]
            paths = {name: paths[name] for name in table}
        else:
            observer.warn(f"{unlisted} recordings have no row in the detections, and count as silent.")
    for name, path in paths.items():
        with collected(skipped), library_errors(path, "audio"):
            seconds, labels = probe(path)[0], table.get(name, ClipLabels(LabelKind.TIMED))
            start = start_time(path) if set(activity.by) - {"site"} else datetime(2000, 1, 1)
            if not start:
                raise InputError(f"{path}: has no known start time; name it as in 20240512_053000.wav")
            if labels.events and labels.events[-1].onset > seconds + OVERHANG_SECONDS:
                raise InputError(
                    f"{path}: lasts {seconds:.1f} s, but has an event at {labels.events[-1].onset:g} s"
                )
            activity.add(
                name.rpartition("/")[0] or top, start + timedelta(hours=request.shift), seconds, labels.events
            )
    refuse([] if activity.seconds else skipped)
    return activity, skipped
