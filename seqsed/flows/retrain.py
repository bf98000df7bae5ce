"""The flow of `seqsed retrain`."""

from seqsed.flows.base import flow_of, run_on_dask
from seqsed.flows.dashboard import Dashboard, announce
from seqsed.operations import retrain as operation
from seqsed.storage.registry import Registry

COLUMNS = ("version", "created", "training_clips", "measure", "score", "champion_score", "reason")


@flow_of(operation.Request)
def retrain(request: operation.Request, dashboard: Dashboard) -> operation.Result:
    """If the clips or labels have changed, train a challenger, and promote it if it beats the champion."""
    result, registry = run_on_dask(operation, request, dashboard), Registry(request.registry)
    dashboard.log(result.message)
    if new := result.version:
        announce(f"challenger.{new.decision}", registry.folder, result.message, **new.model_dump(mode="json"))
        index = registry.read()
        versions = [
            {name: getattr(entry, name) for name in COLUMNS}
            | {"champion": "yes" if entry.version == index.champion else None}
            for entry in reversed(index.versions)
        ]
        dashboard.table("versions", "Every version, and why it was promoted or rejected", versions)
        dashboard.table("champions", "The champion's history", list(map(dict, reversed(index.history))))
    return result
