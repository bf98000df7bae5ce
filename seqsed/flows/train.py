"""The flow of `seqsed train`."""

from seqsed.flows.base import flow_of, run_on_dask
from seqsed.flows.dashboard import Dashboard
from seqsed.operations import train as operation


@flow_of(operation.Request)
def train(request: operation.Request, dashboard: Dashboard) -> operation.Result:
    """Train a detector on audio and its labels."""
    return run_on_dask(operation, request, dashboard)
