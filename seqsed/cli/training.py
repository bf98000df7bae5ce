"""Commands that mix and train, as Prefect flows."""

from typing import Any

import click

from seqsed.cli import options
from seqsed.cli.options import PATH
from seqsed.cli.output import exit_if_skipped, print_scores
from seqsed.cli.running import as_flow


@click.command()
@options.banks()
@options.seed
@options.changes("max_event_seconds=3")
@options.cluster
def mix(**given: Any) -> None:
    """Mix labelled clips from banks of events and scenes."""
    from seqsed.operations.mix import Request

    result = as_flow("mix", Request.of(**given))
    for split, size in result.split_sizes.items():
        click.echo(f"{given['out'] / split}: {size} clips")
    exit_if_skipped(result.skipped)


@click.command()
@click.argument("audio", type=PATH)
@options.label_files
@click.option("--out", type=PATH, required=True, metavar="MODEL", help="The model folder to write.")
@options.overwrite
@options.recipe
@options.seed
@options.changes("training.epochs=5")
@options.unlabelled
@options.label_reading
@options.sources
@options.skip_missing
@click.option("--work", type=PATH, help="For features and checkpoints.  [default: seqsed-work, beside MODEL]")
@options.device
@options.cluster
def train(**given: Any) -> None:
    """Train a detector on audio and its labels."""
    from seqsed.operations.train import Request

    card = (result := as_flow("train", Request.of(**given))).card
    if noisy := card.data.doubted:
        click.echo(f"Left out {len(noisy)} clips as suspected label noise; card.json lists them.")
    click.echo(f"Model: {given['out']}")
    if card.validation:
        click.echo("On the validation clips:")
        print_scores(card.validation)
    else:
        click.echo("No clip could be spared for validation, so the model has no scores.")
    exit_if_skipped(result.skipped)


@click.command()
@options.banks()
@options.recipe
@options.learn_from
@options.seed
@options.changes("training.epochs=5 or mix.max_events=3")
@options.device
@options.cluster
def run(**given: Any) -> None:
    """Mix, extract features, train, detect, score and report."""
    from seqsed.operations.pipeline import Request

    _run_pipeline(Request.of(**given))


@click.command()
@click.option("--out", type=PATH, default="runs/demo", show_default=True, metavar="DIR")
@options.overwrite
@options.recipe
@options.seed
@options.changes("training.epochs=5 or mix.max_events=3")
@options.device
@options.cluster
def demo(**given: Any) -> None:
    """Run the whole pipeline on a built-in, synthetic sound bank."""
    from seqsed.operations.pipeline import DEMO_NOTE, demo_request

    click.echo(DEMO_NOTE, err=True)
    _run_pipeline(demo_request(**given))


def _run_pipeline(request: Any) -> None:
    result = as_flow("pipeline", request)
    print_scores(result.scores)
    click.echo(f"Report: {result.report}")
    exit_if_skipped(result.skipped)
