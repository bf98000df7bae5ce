"""Commands for reproducing experiments."""

from pathlib import Path
from typing import Any

import click

from seqsed.cli import options as o
from seqsed.cli.output import exit_if_skipped
from seqsed.cli.running import as_flow


def _configure(context: click.Context, _option: click.Parameter, path: Path | None) -> None:
    if path is None:
        return
    from sedcore.base.errors import InputError, refuse
    from sedcore.base.files import read_text
    from sedcore.models.overrides import parse_yaml

    values = parse_yaml(read_text(path), str(path))
    if not isinstance(values, dict):
        raise InputError(f"{path}: expected a mapping of options, such as 'folds: 4'")
    known = {option.opts[0].removeprefix("--"): option for option in context.command.params}
    refuse([f"{path}: '{name}' is not an option of compare" for name in values if name not in known])
    context.default_map = {
        str(known[name].name): [value] if known[name].multiple and not isinstance(value, list) else value
        for name, value in values.items()
    }


@click.command()
@o.path("config", help="A YAML file of options.", is_eager=True, expose_value=False, callback=_configure)
@o.takes(o.banks(required=False), o.path("audio", help="Your own corpus, in place of banks."), o.labels())
@o.takes(o.sources, o.path("test-audio"), o.path("test-labels", "FILE"), o.unlabelled, o.label_reading)
@o.takes(o.flag("skip-missing"), o.option("recipes", "A,B"), o.option("folds", default=4), o.training)
def compare(**given: Any) -> None:
    """Compare recipes by cross-validation, and test the best."""
    result = as_flow("compare", given)
    click.echo(f"{result.comparison.markdown()}\n\nReport: {result.report}")
    exit_if_skipped(result.skipped)


@click.command()
@o.takes(click.argument("dataset"), o.path("out", "DIR", "[default: data/DATASET]"))
@o.option("mirror", "URL", "Another address that holds the same archives.")
def fetch(dataset: str, out: Path | None, mirror: str | None) -> None:
    """Download esc50, fsdkaggle2018 or tut2018, ready to use as a bank."""
    from sedcore.datasets.fetch import fetch, find_dataset

    found, out = find_dataset(dataset), out or Path("data", dataset)
    click.echo(f"{found.title}\nLicence: {found.licence}", err=True)
    fetch(found, out, mirror=mirror)
    click.echo(out)
