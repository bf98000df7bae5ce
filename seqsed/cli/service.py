"""Commands that keep models retrained and served."""

import json
import signal
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from seqsed.cli import options as o
from seqsed.cli.output import exit_if_skipped
from seqsed.cli.running import as_flow, on_schedule

registry_option = o.required_path("registry", "DIR")


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=4200, show_default=True, help="Of the server.")
def up(port: int) -> None:
    """Run a Prefect server, a worker and the deployments, until Ctrl-C."""
    from seqsed.services.server import prefect_server

    # A shell starts a background job with Ctrl-C ignored, and the flow runs would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with suppress(KeyboardInterrupt), prefect_server(lasting_port=port):
        from seqsed.services.up import serve

        serve(click.echo)


@click.command()
@o.takes(o.argument("audio"), o.labels(required=True), registry_option, o.cron)
@o.takes(o.label_reading, o.sources, o.transfer, o.recipe, o.training)
def retrain(cron: str | None, **given: Any) -> None:
    """Train on a growing folder, and promote the model if it beats the champion."""
    from sedcore.training.recipes.load import BUILT_IN
    from seqsed.operations import retrain

    request = retrain.Request.of(**given)
    if cron:
        if cron != "off":
            retrain.read_data(request)
        recipe = request.recipe if request.recipe in BUILT_IN else Path(request.recipe)
        encoder = (
            Path(request.encoder) if request.encoder and Path(request.encoder).is_dir() else request.encoder
        )
        on_schedule("retrain", cron, request.registry, given | {"recipe": recipe, "encoder": encoder})
        return
    plan = retrain.plan(request)
    result = plan if isinstance(plan, retrain.Result) else as_flow("retrain", given, plan)
    click.echo(result.message)
    exit_if_skipped(result.skipped)


@click.group()
def models() -> None:
    """List a registry's versions, promote one, or roll back."""


@models.command("list")
@registry_option
@o.as_json
def list_versions(registry: Path, as_json: bool) -> None:
    """Every version, with its score and why it was promoted or rejected."""
    from seqsed.storage.registry import Registry

    known = Registry.existing(registry)
    index = known.read()
    if as_json:
        entries = [
            {"version": entry.version, "champion": entry.version == index.champion}
            | entry.model_dump(mode="json")
            | {"model": str(known.model(entry.version))}
            for entry in index.versions
        ]
        return click.echo(json.dumps(entries, indent=2))
    click.echo(f"  version  {'made (UTC)':16}  {'clips':>6}  classes  decision")
    for entry in index.versions:
        click.echo(
            f"{'*' if entry.version == index.champion else ' '} {entry.version:7}"
            f"  {entry.created:%Y-%m-%d %H:%M}  {entry.training_clips:6}  {len(entry.classes):7}"
            f"  {entry.decision}, {entry.reason}"
        )
    return click.echo(f"Champion: {f'version {index.champion}' if index.champion else 'none yet'}")


@models.command()
@click.argument("version", type=int)
@registry_option
def promote(version: int, registry: Path) -> None:
    """Make VERSION the champion."""
    from seqsed.storage.registry import Registry

    Registry.existing(registry).promote(version)
    click.echo(f"Champion: version {version}")


@models.command()
@registry_option
def rollback(registry: Path) -> None:
    """Go back to the champion before this one."""
    from seqsed.storage.registry import Registry

    click.echo(f"Champion: version {Registry.existing(registry).roll_back()}")
