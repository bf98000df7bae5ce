"""The flow of `seqsed retrain`."""

from seqsed.flows.base import flow_of
from seqsed.flows.dashboard import Dashboard, announce
from seqsed.operations import retrain as operation
from seqsed.storage.registry import Registry

COLUMNS = ("version", "decision", "created", "training_clips", "measure", "score", "champion_score", "reason")


def show(request: operation.Request, _plan: object, result: operation.Result, dashboard: Dashboard) -> None:
    dashboard.log(result.message)
    new = result.version
    dashboard.name_run(f"version {new.version} {new.decision}, {new.reason}" if new else "nothing new")
    if new:
        registry = Registry(request.registry)
        announce(f"challenger.{new.decision}", registry.folder, result.message, **new.model_dump(mode="json"))
        index = registry.read()
        versions = [
            {name: getattr(entry, name) for name in COLUMNS}
            | {"champion": "yes" if entry.version == index.champion else None}
            for entry in reversed(index.versions)
        ]
        dashboard.table("versions", "Every version, and why it was promoted or rejected", versions)
        dashboard.table("champions", "The champion's history", list(map(dict, reversed(index.history))))


retrain = flow_of(operation, show)
