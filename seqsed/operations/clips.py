"""Write each event as a short file, in a folder for its class."""

from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from sedcore.audio.stretches import read_stretch
from sedcore.audio.write import event_file, lossless_wav, portable_names
from sedcore.base.errors import InputError, collected
from sedcore.base.folders import CLIPS
from sedcore.base.outputs import Guard, real_path
from sedcore.datasets.splits import draw
from sedcore.labels.names import stem
from sedcore.labels.render import file_cell, format_seconds
from sedcore.labels.sheets import as_text, join_lines
from sedcore.labels.table import Event
from seqsed.operations.base import Executor, Observer
from seqsed.operations.steps.detections import ReadsDetections

HEADER = ("clip", "filename", "onset", "offset", "event_label", "confidence")


class Request(ReadsDetections):
    """`padding` is in seconds on each side, and `limit` the most clips of a class."""

    out: Path
    padding: float = Field(0.5, ge=0, le=60)
    limit: int | None = Field(None, ge=1)
    overwrite: bool = False


class Plan(NamedTuple):
    """`clips` has each file to write, with its recording's name and its event."""

    request: Request
    clips: dict[Path, tuple[str, Event]]
    paths: dict[str, Path]
    guard: Guard
    skipped: list[str]


class Result(NamedTuple):
    written: int
    skipped: list[str]


def plan(request: Request) -> Plan:
    if request.audio.is_dir() and real_path(request.out).is_relative_to(real_path(request.audio)):
        raise InputError(f"{request.out}: is inside {request.audio}, where clips would pass for recordings")
    found = request.read()
    CLIPS.check(request.out, guard := Guard(found.inputs, request.overwrite))
    folders, stems = (
        portable_names({c: c for c in found.classes}),
        portable_names({n: stem(n) for n in found.table}),
    )
    by_class: dict[str, list[tuple[str, Event]]] = {label: [] for label in found.classes}
    for name, labels in found.table.items():
        for event in labels.events:
            by_class[event.label].append((name, event))
    clips = {}
    for label, events in by_class.items():
        # The most confident; among equals, a fixed random sample.
        events.sort(key=lambda own: (-(own[1].confidence or 0), draw(f"{own[0]} {own[1].onset}")))
        for name, event in events[: request.limit]:
            clips[request.out / folders[label] / event_file(stems[name], event.onset, event.offset)] = (
                name,
                event,
            )
    return Plan(request, dict(sorted(clips.items())), found.paths, guard, found.skipped)


def run(plan: Plan, executor: Executor, observer: Observer) -> Result:
    out, padding, skipped, rows = plan.request.out, plan.request.padding, list(plan.skipped), []
    guard = CLIPS.claim(out, plan.guard)
    with observer.step("Clips") as step:
        for done, (file, (name, event)) in enumerate(plan.clips.items()):
            step.update(done / len(plan.clips))
            with collected(skipped):
                samples, rate = read_stretch(
                    plan.paths[name], max(0, event.onset - padding), event.offset + padding
                )
                if not len(samples):
                    raise InputError(f"{plan.paths[name]}: ends before its event at {event.onset:g} s")
                skipped += guard.write_unchanged({file: lossless_wav(samples, rate)})
                names, times = (
                    map(file_cell, (file.relative_to(out).as_posix(), name)),
                    map(format_seconds, event[:2]),
                )
                rows.append([*names, *times, as_text(event.label), event.confidence])
        step.summary = f"{len(rows)} written"
    guard.write(out / CLIPS.sign, join_lines([HEADER, *rows], "\t").encode())
    guard.remove_unchanged(set(out.glob("*/*.wav")) - plan.clips.keys())
    return Result(len(rows), list(dict.fromkeys(skipped)))
