"""Forced alignment: a model gives times to labels that have none."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from sedcore.audio.find import find_audio
from sedcore.base.errors import refuse
from sedcore.base.outputs import Guard
from sedcore.labels.checks import rows_without_audio
from sedcore.labels.read import label_files, read_labels_for
from sedcore.labels.render import Extent
from sedcore.labels.table import Format, LabelTable
from sedcore.labels.write import Destination
from seqsed.operations.base import Executor, Observer, fields
from seqsed.storage.saved_model import SavedModel


class Request(fields.Computes, fields.ReadsLabels):
    """With no `out`, the timed labels are only returned."""

    model: fields.Model
    audio: Path
    labels: fields.LabelSource
    out: Path | None = None
    format: Format | None = None
    channel: int | None = Field(None, ge=1)
    overwrite: bool = False


class Plan(NamedTuple):
    request: Request
    model: SavedModel
    paths: dict[str, Path]
    given: LabelTable
    destination: Destination | None


class Result(NamedTuple):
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
        extent = Extent(top_hz=model.clock.sample_rate / 2)
        skipped += destination.write(destination.files(table, extent=extent))
    table = {name: replace(timed, origin=plan.given[name].origin) for name, timed in table.items()}
    return Result(table, skipped)
