"""Commands for reproducing experiments."""

import sys
from pathlib import Path
from typing import Any

import click

from seqsed.cli import options as o
from seqsed.cli.output import exit_if_skipped
from seqsed.cli.running import as_flow, here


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
@o.takes(o.option("device", default="cuda"), o.option("recipes", "A,B"), o.changes)
def check_gpu(**given: Any) -> None:
    """Compare each recipe on a GPU with the CPU, and time it. Exit status 1 if any differs."""
    rows = here("check_gpu", given)
    click.echo(
        "| Recipe | Precision | Loss | CPU's | Segment F | CPU's | Score gap | Step | Plain loop | Result |"
    )
    click.echo("|---|---" + "|--:" * 7 + "|---|")
    for recipe, precision, found, faults in rows:
        cells = [""] * 7
        if found:
            cells = [*(f"{loss:.3f}" for loss in found.loss), *(f"{f:.1%}" for f in found.segment_f)]
            cells += [f"{found.score_gap:.3f}", *(f"{1000 * step:.1f} ms" for step in found.step_seconds)]
        click.echo(f"| {' | '.join([recipe, precision, *cells, '; '.join(faults) or 'agrees'])} |")
    sys.exit(1 if any(row.faults for row in rows) else 0)


@click.command()
@o.takes(click.argument("dataset"), o.path("out", "DIR", "[default: data/DATASET]", type=o.LOCAL_PATH))
@o.option("mirror", "URL", "Another address that holds the same archives.")
def fetch(dataset: str, out: Path | None, mirror: str | None) -> None:
    """Download esc50, fsdkaggle2018 or tut2018, ready to use as a bank."""
    from sedcore.datasets.fetch import fetch, find_dataset

    found, out = find_dataset(dataset), out or Path("data", dataset)
    click.echo(f"{found.title}\nLicence: {found.licence}", err=True)
    fetch(found, out, mirror=mirror)
    click.echo(out)
