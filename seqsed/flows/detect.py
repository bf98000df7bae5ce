"""The flow of `seqsed detect`."""

from seqsed.flows.base import flow_of, is_scheduled, run_on_dask
from seqsed.flows.dashboard import Dashboard, announce
from seqsed.operations import detect as operation

NAMED_MEASURES = 3


@flow_of(operation.Request)
def detect(request: operation.Request, dashboard: Dashboard) -> operation.Result:
    """Find events in recordings, and compare them with the training data for drift."""
    if request.inbox is None and is_scheduled():
        request = request.model_copy(update={"inbox": True})
    result = run_on_dask(operation, request, dashboard)
    events = [{"file": name, **event._asdict()} for name in result.new for event in result.table[name].events]
    dashboard.table("detections", "Events found", events)
    readings = [reading._asdict() for reading in sorted(result.drift, key=lambda r: not r.drifted)]
    dashboard.table("drift", "Incoming audio and event rates against the training data", readings)
    if request.out and (drifted := [reading for reading in result.drift if reading.drifted]):
        worst = "; ".join(
            f"{r.measure}: {r.incoming:g}, was {r.training:g}" for r in drifted[:NAMED_MEASURES]
        )
        dashboard.say(message := f"Drift in {len(drifted)} of {len(readings)} measures. {worst}")
        announce("drift.detected", request.out.absolute(), message, readings=readings[: len(drifted)])
    return result
