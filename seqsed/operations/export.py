"""Write a model as ONNX, from waveform to frame scores."""

from pathlib import Path
from typing import NamedTuple

from sedcore.audio.find import find_audio
from sedcore.base.outputs import Guard
from seqsed.operations.base import Executor, Observer, fields
from seqsed.storage.saved_model import SavedModel


class Request(fields.Request):
    model: fields.Model
    out: Path
    int8: Path | None = None
    overwrite: bool = False


class Plan(NamedTuple):
    model: SavedModel
    out: Path
    guard: Guard
    int8_audio: list[Path]


def plan(request: Request) -> Plan:
    model = SavedModel.of(request.model)
    audio = list(find_audio(request.int8).values()) if request.int8 else []
    (guard := Guard([*model.files, *audio], request.overwrite)).check(request.out)
    return Plan(model, request.out, guard, audio)


def run(plan: Plan, executor: Executor, observer: Observer) -> None:
    from sedcore.models.export import export_onnx

    device = (model := plan.model.load("cpu")).device
    try:
        export_onnx(model.cpu(), plan.out, plan.guard, plan.int8_audio)
    finally:
        model.to(device)
