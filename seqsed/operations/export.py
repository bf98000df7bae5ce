"""Write a model as ONNX, from waveform to frame scores."""

from pathlib import Path
from typing import NamedTuple

from sedcore.base.outputs import Guard
from seqsed.operations.base import Executor, Observer, fields
from seqsed.storage.saved_model import SavedModel


class Request(fields.Request):
    model: fields.Model
    out: Path
    overwrite: bool = False


class Plan(NamedTuple):
    model: SavedModel
    out: Path
    guard: Guard


def plan(request: Request) -> Plan:
    model = SavedModel.of(request.model)
    (guard := Guard(model.files, request.overwrite)).check(request.out)
    return Plan(model, request.out, guard)


def run(plan: Plan, executor: Executor, observer: Observer) -> None:
    from sedcore.models.export import export_onnx

    device = (model := plan.model.load("cpu")).device
    try:
        export_onnx(model.cpu(), plan.out, plan.guard)
    finally:
        model.to(device)
