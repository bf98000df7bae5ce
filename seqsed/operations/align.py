"""Forced alignment: a model gives times to labels that have none."""

from dataclasses import dataclass, replace
from pathlib import Path

from sedcore.audio.find import find_audio
from sedcore.base.errors import refuse
from sedcore.base.outputs import Guard
from sedcore.labels.checks import rows_without_audio
from sedcore.labels.read import label_files, read_labels_for
from sedcore.labels.table import LabelTable
from sedcore.labels.write import Destination, Extent
from seqsed.operations.base import request as r
from seqsed.operations.base.executor import Executor
from seqsed.operations.base.observer import Observer
from seqsed.storage.saved_model import SavedModel


class Request(r.Computes, r.ReadsLabels):
    """With no `out`, the timed labels are only returned."""

    model: r.Model
    audio: r.Audio
    labels: r.LabelSource
    out: Path | None = None
    format: r.OutFormat = None
    channel: r.Channel = None
    overwrite: r.Overwrite = False


@dataclass(frozen=True)
class Plan:
    request: Request
    model: SavedModel
    paths: dict[str, Path]
    given: LabelTable
    destination: Destination | None


@dataclass(frozen=True)
class Result:
    """`table` has the least confident recording first, each with the origin of its given labels."""

    table: LabelTable
    skipped: list[str]


def plan(request: Request) -> Plan:
    paths = find_audio(request.audio)
    given = read_labels_for(paths, [request.labels], request.label_kind, request.label_column)
    model, destination = SavedModel.of(request.model), None
    if request.out:
        guard = Guard([*label_files(request.labels), *paths.values(), *model.files], request.overwrite)
        (destination := Destination.of(request.out, request.format, len(given), guard)).check(given)
    refuse(rows_without_audio(given, paths, request.audio))
    request.check_device()
    return Plan(request, model, paths, given, destination)


def run(plan: Plan, executor: Executor, observer: Observer) -> Result:
    from sedcore.alignment.recordings import align_files

    model = plan.model.load(plan.request.device)
    with observer.step("Align") as step:
        table, skipped = align_files(model, plan.paths, plan.given, step.update, channel=plan.request.channel)
        step.summary = f"{len(table)} files"
    if destination := plan.destination:
        skipped += destination.write(
            destination.files(table, extent=Extent(top_hz=model.clock.sample_rate / 2))
        )
    return Result(
        {name: replace(own, origin=plan.given[name].origin) for name, own in table.items()}, skipped
    )
