"""What makes an operation a flow: its request's fields are the parameters, and its shards run on Dask."""

from collections.abc import Callable
from contextlib import ExitStack
from contextvars import ContextVar
from inspect import Parameter, Signature
from types import SimpleNamespace
from typing import Annotated, Any

from prefect import Flow
from prefect.context import FlowRunContext
from prefect.states import State
from pydantic import Field

from seqsed.flows.dashboard import Dashboard, announce
from seqsed.operations.base.executor import BusyError
from seqsed.operations.base.request import Computes
from seqsed.tasks.executor import DaskExecutor

type Body = Callable[[Any, Dashboard], Any]
# A command plans before it starts a server, and its flow takes that plan up.
_plan: ContextVar[Any] = ContextVar("plan", default=None)


def is_scheduled() -> bool:
    context = FlowRunContext.get()
    return bool(context and context.flow_run and context.flow_run.auto_scheduled)


def run_on_dask(operation: Any, request: Computes, dashboard: Dashboard) -> Any:
    """Plan and run `operation`, which is its module."""
    plan = _plan.get() or operation.plan(request)
    with ExitStack() as stack:
        executor = DaskExecutor(dashboard, request, stack)
        executor.may_skip = is_scheduled()
        result = operation.run(plan, executor, dashboard)
    dashboard.table("skipped-files", "Left out", [{"reason": reason} for reason in result.skipped])
    return result


def start(flow: Flow[..., Any], request: Computes, plan: Any) -> Any:
    """Run a flow in this process, and give its operation's result."""
    with _plan.set(plan):
        return flow(**dict(request)).result


def flow_of(kind: type[Computes]) -> Callable[[Body], Flow[..., Any]]:
    """Makes a flow of a function that takes a request of this `kind` and the dashboard."""

    def decorate(body: Body) -> Flow[..., Any]:
        def run(**parameters: Any) -> SimpleNamespace:
            return _run(body, kind.of(**parameters))

        run.__name__, run.__doc__ = body.__name__, body.__doc__
        run.__signature__ = _signature(kind)  # type: ignore[attr-defined]
        # The request checks the parameters, in the same words as for a command.
        return Flow(run, validate_parameters=False, on_failure=[_announce], on_crashed=[_announce])

    return decorate


def _run(body: Body, request: Computes) -> SimpleNamespace:
    """The result is wrapped, or Prefect would walk through every event in it."""
    dashboard = Dashboard()
    try:
        return SimpleNamespace(result=body(request, dashboard))
    except BusyError as error:
        dashboard.say(str(error))
        return SimpleNamespace(result=None)


def _signature(kind: type[Computes]) -> Signature:
    """A form lists the required fields first, and the shared ones last."""
    fields = sorted(
        kind.model_fields.items(), key=lambda f: (not f[1].is_required(), f[0] in Computes.model_fields)
    )
    return Signature(
        [
            Parameter(
                name,
                Parameter.KEYWORD_ONLY,
                default=Parameter.empty if field.is_required() else field.default,
                annotation=Annotated[field.rebuild_annotation(), Field(description=field.description)],
            )
            for name, field in fields
        ]
    )


def _announce(flow: Flow[..., Any], flow_run: Any, state: State[Any]) -> None:
    announce("run.failed", flow.name, f"{flow.name} run {flow_run.name}: {state.message}")
