"""The flow of `seqsed detect`."""

from itertools import islice
from typing import Any

from seqsed.flows.base import flow_of
from seqsed.flows.dashboard import TABLE_ROWS, Dashboard, announce
from seqsed.operations import detect as operation
from seqsed.operations.base.observer import duration
from seqsed.operations.steps.inbox_history import Day

NAMED_MEASURES = 3


def show(
    request: operation.Request, plan: operation.Plan, result: operation.Result, dashboard: Dashboard
) -> None:
    outcome = result.outcome
    events = (
        {"file": name, **event._asdict()} for name in outcome.new for event in result.table[name].events
    )
    dashboard.table("detections", "Events found", list(islice(events, TABLE_ROWS)), result.events)
    readings = [reading._asdict() for reading in sorted(outcome.drift, key=lambda r: not r.drifted)]
    dashboard.table("drift", "Incoming audio and event rates against the training data", readings)
    title = f"{request.out}, by the day that files were written"
    dashboard.table("history", title, list(map(_row, result.history)))
    drifted = [reading for reading in outcome.drift if reading.drifted]
    facts = {
        "new files": len(outcome.new),
        "events": result.events,
        "skipped": len(result.skipped),
        "longest wait": outcome.longest_wait and duration(outcome.longest_wait),
    }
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
