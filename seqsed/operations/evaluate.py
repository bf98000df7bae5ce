"""Score detections against a reference."""

from pathlib import Path
from typing import NamedTuple

from sedcore.audio.find import find_audio
from sedcore.base.errors import InputError
from sedcore.labels.names import matched
from sedcore.labels.read import read_labels
from sedcore.labels.table import LabelTable, classes_of, confident
from sedcore.metrics.counts import ScoringSettings
from sedcore.metrics.curves import threshold_curves
from sedcore.metrics.evaluate import Unlisted, paired, tally
from sedcore.metrics.scores import Scores, summarise
from seqsed.operations.base import Executor, Observer, fields


class Request(fields.ReadsLabels):
    """`audio` gives the recordings' lengths, and `scores` is a folder of frame scores for PSDS."""

    reference: fields.LabelSource
    estimate: fields.LabelSource
    collar: float = 0.2
    offset_share: float = 0.2
    segment: float = 1.0
    unlisted: Unlisted = "refuse"
    audio: Path | None = None
    scores: Path | None = None
    min_confidence: fields.Thresholds = {}
    thresholds: bool = False


class Plan(NamedTuple):
    request: Request
    settings: ScoringSettings
    reference: LabelTable
    estimate: LabelTable
    seconds: dict[str, float]


def plan(request: Request) -> Plan:
    values = request.model_dump(include={"collar", "offset_share"}) | {"segment_seconds": request.segment}
    settings, seconds = ScoringSettings.parse(values, "evaluate"), {}
    reference = read_labels(request.reference, kind=request.label_kind, column=request.label_column)
    if not reference:
        raise InputError(f"{request.reference}: names no files to score")
    if request.audio:
        from sedcore.audio.probe import probe

        reference = matched(reference, paths := find_audio(request.audio))
        seconds = {name: probe(path)[0] for name, path in paths.items() if name in reference}
    reference, estimate = paired(reference, read_labels(request.estimate), request.unlisted)
    fields.check_classes(request.min_confidence, sorted({*classes_of(reference), *classes_of(estimate)}))
    if request.thresholds and any(e.confidence is None for own in estimate.values() for e in own.events):
        raise InputError(f"{request.estimate}: --thresholds needs a confidence for each event")
    return Plan(request, settings, reference, confident(estimate, request.min_confidence), seconds)


def run(plan: Plan, executor: Executor, observer: Observer) -> Scores:
    scores = summarise(tally(plan.reference, plan.estimate, plan.settings, plan.seconds).counts)
    if plan.request.thresholds:
        scores["thresholds"] = threshold_curves(plan.reference, plan.estimate, plan.settings)
    if plan.request.scores:
        from sedcore.metrics.psds import psds

        scores["psds"] = psds(plan.reference, plan.request.scores)
    return scores
