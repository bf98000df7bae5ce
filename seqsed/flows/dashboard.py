"""What a run shows in Prefect's UI, and the events that automations can act on."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

import httpx
from prefect import artifacts, get_client, get_run_logger
from prefect.events import emit_event
from prefect.runtime import flow_run

from sedcore.base.files import cache_key
from sedcore.metrics.scores import Scores
from sedcore.models.history import Progress
from seqsed.operations.base.console import Console

PROGRESS_SECONDS = 5
PAUSE_SECONDS = 300
TABLE_ROWS, NAME_LENGTH = 200, 250
RATES = ("f", "precision", "recall", "error_rate")


def announce(event: str, subject: Path | str, message: str, **details: Any) -> None:
    resource = {"prefect.resource.id": f"seqsed.{cache_key(subject)}", "prefect.resource.name": str(subject)}
    emit_event(f"seqsed.{event}", resource, payload={"message": message, **details})


def _optional(show: Callable[..., None]) -> Callable[..., None]:
    """Work goes on without the server, and does not keep waiting for it."""

    @wraps(show)
    def attempt(dashboard: Dashboard, *arguments: Any, **options: Any) -> None:
        try:
            if time.monotonic() > dashboard.paused_until:
                show(dashboard, *arguments, **options)
        except httpx.HTTPError:
            dashboard.paused_until = time.monotonic() + PAUSE_SECONDS
            dashboard.say("The Prefect server does not answer. The work goes on without it.")

    return attempt


def _cell(value: Any) -> str:
    # The UI leaves a cell empty if its value is zero or false.
    return "" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)


class Dashboard(Console):
    """The observer of a flow run: the console, and the run's log and artifacts."""

    def __init__(self) -> None:
        self.paused_until = self._shown_at = 0.0
        self._bars: dict[str, Any] = {}

    def log(self, text: str) -> None:
        get_run_logger().info("%s", text)

    def say(self, text: str) -> None:
        super().say(text)
        self.log(text)

    @_optional
    def link(self, key: str, address: str, text: str) -> None:
        self.log(f"{text}: {address}")
        artifacts.create_link_artifact(address, text, key)

    @_optional
    def name_run(self, outcome: str) -> None:
        """So that the list of runs shows what came of each."""
        with get_client(sync_client=True) as client:
            client.update_flow_run(flow_run.id, name=outcome[:NAME_LENGTH])

    @_optional
    def markdown(self, key: str, text: str) -> None:
        artifacts.create_markdown_artifact(text, key)

    @_optional
    def table(self, key: str, description: str, rows: Sequence[Mapping[str, Any]], total: int = 0) -> None:
        """`total` counts the rows, if only the first of them are given."""
        if total := total or len(rows):
            cells = [{name: _cell(value) for name, value in row.items()} for row in rows[:TABLE_ROWS]]
            more = f" (the first {TABLE_ROWS} of {total})" if total > TABLE_ROWS else ""
            artifacts.create_table_artifact(cells, key, description + more)

    def scores(self, key: str, where: str, scores: Scores) -> None:
        measures = [measure for measure in ("segment", "event", "tagging") if measure in scores]
        rows = [
            {"measure": f"{measure}, {average}"}
            | {rate: scores[measure][average].get(rate) for rate in RATES}
            for measure in measures
            for average in ("micro", "macro")
        ]
        if "sequence" in scores:
            rows.append({"measure": "order of events", "error_rate": scores["sequence"]["token_error_rate"]})
        self.table(key, f"Scores on {where}", rows)
        by_class = [
            {"class": label} | {f"{m} F": scores[m]["classes"].get(label, {}).get("f") for m in measures}
            for label in scores["tagging"]["classes"]
        ]
        self.table(f"{key}-by-class", f"Scores by class on {where}", by_class)

    @_optional
    def examples(self, draw: Callable[[], str]) -> None:
        artifacts.create_image_artifact(draw(), "example-detections", "Events found in held-out clips")

    @_optional
    def training(self, stage: str, progress: Progress, *, is_finished: bool = False) -> None:
        if progress.stopped_by or (progress.done and time.monotonic() - self._shown_at > PROGRESS_SECONDS):
            self._shown_at = time.monotonic()
            percent = 100 if progress.stopped_by else round(100 * progress.done)
            text = ": ".join(filter(None, [f"Training the {stage}", progress.describe()]))
            if stage in self._bars:
                artifacts.update_progress_artifact(self._bars[stage], percent, text)
            else:
                self._bars[stage] = artifacts.create_progress_artifact(percent, f"{stage}-progress", text)
        if is_finished and progress.epochs:
            from seqsed.reports.charts import learning_curves

            curves = learning_curves(progress, "png")
            artifacts.create_image_artifact(curves, f"{stage}-learning-curves", progress.describe())
