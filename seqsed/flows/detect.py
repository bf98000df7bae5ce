"""The flow of `seqsed detect`."""

from seqsed.flows.base import flow_of
from seqsed.flows.dashboard import Dashboard, announce
from seqsed.operations import detect as operation

NAMED_MEASURES = 3


def show(request: operation.Request, result: operation.Outcome, dashboard: Dashboard) -> None:
    events = [{"file": name, **event._asdict()} for name in result.new for event in result.table[name].events]
    dashboard.table("detections", "Events found", events)
    readings = [reading._asdict() for reading in sorted(result.drift, key=lambda r: not r.drifted)]
    dashboard.table("drift", "Incoming audio and event rates against the training data", readings)
    drifted = [reading for reading in result.drift if reading.drifted]
    facts = {"new files": len(result.new), "events": len(events), "skipped": len(result.skipped)}
    counts = ", ".join(f"{name}: {count}" for name, count in facts.items() if count)
    dashboard.name_run(f"drift; {counts}" if drifted else counts or "nothing new")
    if request.out and drifted:
        named = (f"{r.measure}: {r.incoming:g}, was {r.training:g}" for r in drifted[:NAMED_MEASURES])
        dashboard.say(message := f"Drift in {len(drifted)} of {len(readings)} measures. {'; '.join(named)}")
        announce("drift.detected", request.out.absolute(), message, readings=readings[: len(drifted)])


detect = flow_of(operation, show, inbox=True)
