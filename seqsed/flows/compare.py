"""The flow of `seqsed compare`."""

from seqsed.flows.base import flow_of, run_on_dask
from seqsed.flows.dashboard import Dashboard
from seqsed.operations import compare as operation


@flow_of(operation.Request)
def compare(request: operation.Request, dashboard: Dashboard) -> operation.Result:
    """Compare recipes by cross-validation, on banks or your own corpus, and test the best."""
    result = run_on_dask(operation, request, dashboard)
    dashboard.markdown("comparison", result.comparison.markdown())
    return result
