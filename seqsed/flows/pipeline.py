"""The flow of `seqsed run`."""

from seqsed.flows.base import flow_of, run_on_dask
from seqsed.flows.dashboard import Dashboard
from seqsed.operations import pipeline as operation


@flow_of(operation.Request)
def pipeline(request: operation.Request, dashboard: Dashboard) -> operation.Result:
    """Mix, extract features, train, detect, score and report. Finished stages are reused."""
    return run_on_dask(operation, request, dashboard)
