"""Commands that keep models retrained and served."""

import json
import signal
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from seqsed import workers
from seqsed.cli import options
from seqsed.cli.flows import check_device
from seqsed.cli.options import PATH
from seqsed.cli.output import exit_if_skipped

registry_option = click.option("--registry", type=PATH, required=True, metavar="DIR", help="Model versions.")


def set_schedule(flow: str, cron: str, owner: Path, parameters: dict[str, Any]) -> None:
    from seqsed.services.server import prefect_server

    def absolute(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(absolute, value))
        return value.absolute() if isinstance(value, Path) else value

    with prefect_server() as is_temporary:
        from seqsed.services.deployments import schedule

        given = {name: absolute(value) for name, value in parameters.items() if value not in (None, ())}
        click.echo(schedule(flow, cron, owner, given))
    if is_temporary and cron != "off":
        click.echo("It runs only while seqsed up does.", err=True)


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
@click.argument("audio", type=PATH)
@options.label_files
@registry_option
@options.cron
@options.recipe
@options.seed
@options.changes("training.epochs=5")
@options.label_reading
@options.sources
@options.device
@options.cluster
def retrain(cron: str | None, **given: Any) -> None:
    """Train on a growing folder, and promote the model if it beats the champion."""
    from sedcore.training.recipes.load import BUILT_IN
    from seqsed.operations.options import recipe_changes
    from seqsed.operations.retraining.round import Round
    from seqsed.services.server import prefect_server
    from seqsed.storage.registry import Registry

    if cron == "off":
        return set_schedule("retrain", cron, given["registry"], {})
    check_device(given["device"], given["scheduler"])
    changes = recipe_changes(given["changes"], given["seed"], given["max_minutes"])
    reading = given["audio"], given["labels"], given["recipe"], changes
    current = Round.read(
        Registry(given["registry"]),
        *reading,
        **{name: given[name] for name in ("label_kind", "label_column", "sources")},
    )
    if cron:
        recipe = given["recipe"] if given["recipe"] in BUILT_IN else Path(given["recipe"])
        return set_schedule("retrain", cron, given["registry"], given | {"recipe": recipe})
    if not (outcome := current.nothing_new()):
        current.plan()
        with prefect_server(workers.TRAINING, given["scheduler"]):
            from seqsed.flows.retrain import retrain

            outcome = retrain(**given)
    click.echo(outcome)
    return exit_if_skipped(current.corpus.skipped)


@click.group()
def models() -> None:
    """List a registry's versions, promote one, or roll back."""


@models.command("list")
@registry_option
@click.option("--json", "as_json", is_flag=True, help="Print every field as JSON.")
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
            f"  {'promoted' if entry.promoted else 'rejected'}, {entry.reason}"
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
