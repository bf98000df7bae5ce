"""The flow of `seqsed detect`."""

from pathlib import Path
from typing import Any

from seqsed.flows.base import flow_of
from seqsed.flows.dashboard import Dashboard, announce
from seqsed.operations import detect as operation
from seqsed.operations.base.observer import duration
from seqsed.operations.steps.inbox_history import Day, inbox_history

NAMED_MEASURES = 3


def show(
    request: operation.Request, plan: operation.Plan, result: operation.Outcome, dashboard: Dashboard
) -> None:
    events = [{"file": name, **event._asdict()} for name in result.new for event in result.table[name].events]
    dashboard.table("detections", "Events found", events)
    readings = [reading._asdict() for reading in sorted(result.drift, key=lambda r: not r.drifted)]
    dashboard.table("drift", "Incoming audio and event rates against the training data", readings)
    drifted = [reading for reading in result.drift if reading.drifted]
    facts: dict[str, Any] = {
        "new files": len(result.new),
        "events": len(events),
        "skipped": len(result.skipped),
    }
    if plan.batch.inbox and isinstance(request.model, Path):
        facts["longest wait"] = result.longest_wait and duration(result.longest_wait)
        days = inbox_history(plan.batch, result.entries, request.model)
        dashboard.table(
            "history", f"{request.out}, by the day that files were written", list(map(_row, days))
        )
    counts = ", ".join(f"{name}: {count}" for name, count in facts.items() if count)
    dashboard.name_run(f"drift; {counts}" if drifted else counts or "nothing new")
    if request.out and drifted:
        named = (f"{r.measure}: {r.incoming:g}, was {r.training:g}" for r in drifted[:NAMED_MEASURES])
        dashboard.say(message := f"Drift in {len(drifted)} of {len(readings)} measures. {'; '.join(named)}")
        announce("drift.detected", request.out.absolute(), message, readings=readings[: len(drifted)])


def _row(day: Day) -> dict[str, Any]:
    drifted = day.drifted and f"{len(day.drifted)}: {'; '.join(day.drifted[:NAMED_MEASURES])}"
    return {
        "day": day.day,
        "version": day.version and day.version.version,
        "held-out score": day.version and day.version.score,
        "files": day.files,
        "skipped": day.skipped,
        "hours": day.hours,
        "events": day.events,
        "drift": "none" if day.drifted == [] else drifted,
    }


detect = flow_of(operation, show, inbox=True)
