"""Commands for reproducing experiments."""

from pathlib import Path
from typing import Any

import click

from seqsed import workers
from seqsed.cli import options
from seqsed.cli.flows import check_banks, check_device
from seqsed.cli.options import PATH
from seqsed.cli.output import exit_if_skipped


def _load_config(context: click.Context, _option: click.Parameter, path: Path | None) -> None:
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
@click.option(
    "--config",
    type=PATH,
    is_eager=True,
    expose_value=False,
    callback=_load_config,
    help="A YAML file with any of these options.",
)
@options.banks(required=False)
@click.option("--audio", type=PATH, help="Your own corpus, in place of banks.")
@click.option("--labels", type=PATH, multiple=True, metavar="FILE", help="Its labels.")
@options.sources
@click.option("--test-audio", type=PATH, help="Its test split.  [default: a fifth of its recordings]")
@click.option("--test-labels", type=PATH, metavar="FILE")
@options.unlabelled
@options.label_reading
@options.skip_missing
@click.option("--recipes", metavar="A,B", help="Names or YAML files.  [default: all, at their small size]")
@click.option(
    "--folds", default=4, show_default=True, help="With 0, every recipe goes straight to the test split."
)
@options.max_minutes
@options.seed
@options.changes("training.epochs=5 or mix.max_events=3")
@options.device
@options.cluster
def compare(out: Path, **given: Any) -> None:
    """Compare recipes by cross-validation, and test the best."""
    from sedcore.base.folders import COMPARISON
    from sedcore.base.outputs import Guard
    from sedcore.training.recipes.load import load_recipe
    from seqsed.operations.comparison.request import CompareRequest
    from seqsed.services.server import prefect_server

    request = CompareRequest.of(given)
    COMPARISON.check(out, Guard(given["labels"], given["overwrite"]))
    check_device(given["device"], given["scheduler"])
    if request.events and request.scenes:
        for recipe in request.recipes:
            load_recipe(recipe, request.changes)
        check_banks(request.events, request.scenes, request.mixing_in_folds)
    else:
        request.design(out).first_runs(request.recipes, request.changes, out)
    with prefect_server(workers.TRAINING, given["scheduler"]):
        from seqsed.flows.compare import compare

        comparison, skipped = compare(out, **given)
    click.echo("\n\n".join(table.markdown() for table in comparison.overview()))
    click.echo(f"\nReport: {out / 'report.html'}")
    exit_if_skipped(skipped)


@click.command()
@click.argument("dataset")
@click.option("--out", type=PATH, metavar="DIR", help="[default: data/DATASET]")
@click.option("--mirror", metavar="URL", help="Another address that holds the same archives.")
def fetch(dataset: str, out: Path | None, mirror: str | None) -> None:
    """Download esc50, fsdkaggle2018 or tut2018, ready to use as a bank."""
    from sedcore.datasets.fetch import fetch, find_dataset

    found, out = find_dataset(dataset), out or Path("data", dataset)
    click.echo(f"{found.title}\nLicence: {found.licence}", err=True)
    fetch(found, out, mirror=mirror)
    click.echo(out)
