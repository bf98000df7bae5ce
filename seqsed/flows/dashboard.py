"""What a run shows in Prefect's UI, and the events that automations can act on."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

import httpx
from prefect import Flow, artifacts, flow, get_run_logger
from prefect.context import FlowRunContext
from prefect.events import emit_event
from prefect.states import State

from sedcore.audio.survey import Clip
from sedcore.base.files import cache_key
from sedcore.features.settings import FeatureSettings
from sedcore.labels.table import LabelTable
from sedcore.metrics.scores import Scores
from sedcore.models.drift import Reading
from sedcore.models.history import Progress
from seqsed import console
from seqsed.storage.registry import Registry

PROGRESS_SECONDS = 5
PAUSE_SECONDS = 300
TABLE_ROWS = 200
EXAMPLES = 3

_paused_until = 0.0


def _log(text: str) -> None:
    if FlowRunContext.get():
        get_run_logger().log(logging.INFO, "%s", text)


console.listeners.append(_log)


def _optional[**P, R](show: Callable[P, R]) -> Callable[P, R | None]:
    """Work goes on without the server, and does not keep waiting for it."""

    @wraps(show)
    def attempt(*arguments: P.args, **options: P.kwargs) -> R | None:
        global _paused_until
        try:
            return show(*arguments, **options) if time.monotonic() > _paused_until else None
        except httpx.HTTPError:
            _paused_until = time.monotonic() + PAUSE_SECONDS
            console.say("The Prefect server does not answer. The work goes on without it.")
            return None

    return attempt


def announce(event: str, subject: Path | str, message: str, **details: Any) -> None:
    resource = {"prefect.resource.id": f"seqsed.{cache_key(subject)}", "prefect.resource.name": str(subject)}
    emit_event(f"seqsed.{event}", resource, payload={"message": message, **details})


def _announce_failure(flow: Flow[..., Any], flow_run: Any, state: State[Any]) -> None:
    if flow_run.deployment_id or not flow_run.parent_task_run_id:
        announce("run.failed", flow.name, f"{flow.name} run {flow_run.name}: {state.message}")


def watched_flow[**P, R](name: str) -> Callable[[Callable[P, R]], Flow[P, R]]:
    return flow(name=name, on_failure=[_announce_failure], on_crashed=[_announce_failure])


def is_scheduled() -> bool:
    context = FlowRunContext.get()
    return bool(context and context.flow_run and context.flow_run.auto_scheduled)


@_optional
def show_link(key: str, address: str, text: str) -> None:
    artifacts.create_link_artifact(address, text, key)


@_optional
def show_markdown(key: str, text: str) -> None:
    artifacts.create_markdown_artifact(text, key)


@_optional
def show_table(key: str, description: str, rows: Sequence[Mapping[str, Any]]) -> None:
    if rows:
        cells = [{name: _cell(value) for name, value in row.items()} for row in rows[:TABLE_ROWS]]
        more = f" (the first {TABLE_ROWS} of {len(rows)})" if len(rows) > TABLE_ROWS else ""
        artifacts.create_table_artifact(cells, key, description + more)


def _cell(value: Any) -> Any:
    # The UI leaves a cell empty if its value is zero or false.
    return "" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)


def show_scores(key: str, where: str, scores: Scores) -> None:
    measures = [measure for measure in ("segment", "event", "tagging") if measure in scores]
    rows = [
        {"measure": f"{measure}, {average}"}
        | {name: scores[measure][average].get(name) for name in ("f", "precision", "recall", "error_rate")}
        for measure in measures
        for average in ("micro", "macro")
    ]
    if "sequence" in scores:
        rows.append({"measure": "order of events", "error_rate": scores["sequence"]["token_error_rate"]})
    show_table(key, f"Scores on {where}", rows)
    by_class = [
        {"class": label} | {f"{m} F": scores[m]["classes"].get(label, {}).get("f") for m in measures}
        for label in scores["tagging"]["classes"]
    ]
    show_table(f"{key}-by-class", f"Scores by class on {where}", by_class)


def show_skipped(reasons: Sequence[str]) -> None:
    show_table("skipped-files", "Left out", [{"reason": reason} for reason in reasons])


@_optional
def show_examples(
    clips: Sequence[Clip], features: FeatureSettings, work: Path, reference: LabelTable, found: LabelTable
) -> None:
    from seqsed.reports.charts import example_detections

    shown = sorted(clips, key=lambda clip: not found[clip.name].events)[:EXAMPLES]
    picture = example_detections(shown, features, work, reference, found)
    artifacts.create_image_artifact(picture, "example-detections", "Events found in clips never trained on")


def show_drift(subject: Path, readings: Sequence[Reading]) -> None:
    rows = [reading._asdict() for reading in sorted(readings, key=lambda reading: not reading.drifted)]
    show_table("drift", "Incoming audio and event rates against the training data", rows)
    if drifted := [reading for reading in readings if reading.drifted]:
        worst = "; ".join(f"{r.measure}: {r.incoming:g}, was {r.training:g}" for r in drifted[:EXAMPLES])
        console.say(message := f"Drift in {len(drifted)} of {len(readings)} measures. {worst}")
        announce("drift.detected", subject, message, readings=[reading._asdict() for reading in drifted])


def show_history(registry: Registry) -> None:
    index = registry.read()
    columns = ("version", "created", "training_clips", "measure", "score", "champion_score", "reason")
    versions = [
        {name: getattr(entry, name) for name in columns}
        | {"champion": "yes" if entry.version == index.champion else None}
        for entry in reversed(index.versions)
    ]
    show_table("versions", "Every version, and why it was promoted or rejected", versions)
    show_table("champions", "The champion's history", [dict(reign) for reign in reversed(index.history)])


class TrainingDisplay:
    """A stage's progress bar, and its learning curves at the end."""

    def __init__(self, stage: str) -> None:
        self._stage, self._shown_at = stage, 0.0
        self._bar: Any = None

    @_optional
    def update(self, progress: Progress) -> None:
        if progress.stopped_by or (progress.done and time.monotonic() - self._shown_at > PROGRESS_SECONDS):
            self._shown_at = time.monotonic()
            percent = 100 if progress.stopped_by else round(100 * progress.done)
            text = ": ".join(filter(None, [f"Training the {self._stage}", progress.describe()]))
            if self._bar:
                artifacts.update_progress_artifact(self._bar, percent, text)
            else:
                self._bar = artifacts.create_progress_artifact(percent, f"{self._stage}-progress", text)

    @_optional
    def finish(self, progress: Progress) -> None:
        from seqsed.reports.charts import learning_curves

        self.update(progress)
        if progress.epochs:
            curves = learning_curves(progress, "png")
            artifacts.create_image_artifact(curves, f"{self._stage}-learning-curves", progress.describe())
