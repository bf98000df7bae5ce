"""A model as ONNX, from waveform to frame scores."""

from dataclasses import dataclass
from pathlib import Path

from sedcore.base.outputs import Guard
from seqsed.operations.base import request as r
from seqsed.operations.base.executor import Executor
from seqsed.operations.base.observer import Observer
from seqsed.storage.saved_model import SavedModel


class Request(r.Request):
    model: r.Model
    out: Path
    overwrite: r.Overwrite = False


@dataclass(frozen=True)
class Plan:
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
