"""What makes an operation a flow: its request's fields are the parameters, and its shards run on Dask."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from contextvars import ContextVar
from inspect import Parameter, Signature
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any

from prefect import Flow
from prefect.context import FlowRunContext
from prefect.states import State
from pydantic import Field

from sedcore.base.errors import InputError, SeqsedError
from seqsed.flows.dashboard import Dashboard, announce
from seqsed.operations.base.executor import BusyError
from seqsed.operations.base.fields import Computes
from seqsed.operations.options import HELP
from seqsed.tasks.executor import DaskExecutor

# Takes the request, its plan, its result and the dashboard.
type Show = Callable[[Any, Any, Any, Dashboard], None]
# A command plans before it starts a server, and its flow takes that plan up.
_planned: ContextVar[tuple[Computes, Any] | None] = ContextVar("planned", default=None)
# Prefect refuses parameters of over 512 kB, so a command's long list is only shown in part.
SHOWN_ITEMS = 100


def flow_of(operation: Any, show: Show | None = None, **if_scheduled: Any) -> Flow[..., Any]:
    """The flow of `operation`, which is its module. `if_scheduled` fills what a schedule leaves unset."""

    def run(**parameters: Any) -> SimpleNamespace:
        # The result is wrapped, or Prefect would walk through every event in it.
        return SimpleNamespace(result=_run(operation, parameters, show, if_scheduled))

    run.__name__, run.__doc__ = operation.__name__.rpartition(".")[2], operation.__doc__
    run.__signature__ = Signature(_parameters(operation.Request))  # type: ignore[attr-defined]
    # The request checks the parameters, in the same words as for a command.
    return Flow(run, validate_parameters=False, on_failure=[_announce], on_crashed=[_announce])


def start(flow: Flow[..., Any], request: Computes, plan: Any) -> Any:
    """Run a flow in this process, and give its operation's result."""
    with _planned.set((request, plan)):
        return flow(**{name: v[:SHOWN_ITEMS] if isinstance(v, list) else v for name, v in request}).result


def _as_meant(value: Any) -> Any:
    """A form has no shell to trim what was pasted, or to expand a home folder."""
    if isinstance(value, list):
        return list(map(_as_meant, value))
    return os.path.expanduser(value.strip()) if isinstance(value, str) else value  # noqa: PTH111


def _plan(operation: Any, parameters: dict[str, Any]) -> tuple[Computes, Any]:
    request = operation.Request.of(**{name: _as_meant(value) for name, value in parameters.items()})
    try:
        return request, operation.plan(request)
    except InputError as error:
        if not all(path.is_absolute() for path in request.paths):
            raise InputError(f"{error} (relative paths start in {Path.cwd()})") from None
        raise


def _run(operation: Any, parameters: dict[str, Any], show: Show | None, if_scheduled: dict[str, Any]) -> Any:
    context, dashboard = FlowRunContext.get(), Dashboard()
    if is_scheduled := bool(context and context.flow_run and context.flow_run.auto_scheduled):
        parameters |= {name: value for name, value in if_scheduled.items() if parameters.get(name) is None}
    try:
        request, plan = _planned.get() or _plan(operation, parameters)
        with ExitStack() as stack:
            result = operation.run(plan, DaskExecutor(dashboard, request, stack, is_scheduled), dashboard)
    except BusyError as error:
        dashboard.name_run("busy, so skipped")
        return dashboard.say(str(error))
    except (SeqsedError, OSError) as error:
        dashboard.name_run(f"failed: {error}")
        raise
    dashboard.table("skipped-files", "Left out", [{"reason": reason} for reason in result.skipped])
    if result.skipped:
        message = f"Skipped {len(result.skipped)}. The first: {result.skipped[0]}"
        announce("files.skipped", operation.__name__.rpartition(".")[2], message)
    if show:
        show(request, plan, result, dashboard)
    return result


def _parameters(kind: type[Computes]) -> list[Parameter]:
    """A form lists the required fields first, and those of the cluster last."""
    parameters = []
    for name, field in kind.model_fields.items():
        described = Field(description=field.description or HELP[name])
        annotation: Any = Annotated[field.rebuild_annotation(), described]
        default = Parameter.empty if field.is_required() else field.default
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation))
    return sorted(parameters, key=lambda p: (p.default is not p.empty, p.name in Computes.model_fields))


def _announce(flow: Flow[..., Any], flow_run: Any, state: State[Any]) -> None:
    announce("run.failed", flow.name, f"{flow.name} run {flow_run.id}: {state.message}")
