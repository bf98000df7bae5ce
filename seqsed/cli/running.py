"""Where a command's operation runs: in this process, as a flow, or on a schedule.

Operations are named, and imported only now, so that the command line starts at once.
"""

import pkgutil
from importlib import import_module
from pathlib import Path
from typing import Any

import click


def here(name: str, options: dict[str, Any]) -> Any:
    from seqsed.operations.base import perform
    from seqsed.operations.base.console import Console

    return perform(import_module(f"seqsed.operations.{name}"), options, Console())


def as_flow(name: str, options: dict[str, Any], plan: Any = None) -> Any:
    """The plan is made before any service starts."""
    from seqsed.environment.workers import imports_of
    from seqsed.services.server import prefect_server

    operation = import_module(f"seqsed.operations.{name}")
    request = operation.Request.of(**options)
    plan = plan or operation.plan(request)
    with prefect_server(imports_of(name), request.scheduler):
        from seqsed.flows.base import start

        return start(pkgutil.resolve_name(f"seqsed.flows.{name}:{name}"), request, plan)


def on_schedule(name: str, cron: str, owner: Path, options: dict[str, Any]) -> None:
    from seqsed.services.server import prefect_server

    def absolute(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(absolute, value))
        return value.absolute() if isinstance(value, Path) else value

    with prefect_server() as is_temporary:
        from seqsed.services.deployments import schedule

        given = {option: absolute(value) for option, value in options.items() if value not in (None, ())}
        click.echo(schedule(name, cron, owner, given))
    if is_temporary and cron != "off":
        click.echo("It runs only while seqsed up does.", err=True)
