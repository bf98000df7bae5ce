"""The flow of `seqsed mix`."""

from seqsed.flows.base import flow_of, run_on_dask
from seqsed.flows.dashboard import Dashboard
from seqsed.operations import mix as operation


@flow_of(operation.Request)
def mix(request: operation.Request, dashboard: Dashboard) -> operation.Result:
    """Mix labelled clips from banks of events and scenes."""
    return run_on_dask(operation, request, dashboard)
