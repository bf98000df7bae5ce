"""Commands that mix and train, as Prefect flows."""

from typing import Any

import click

from seqsed.cli import options as o
from seqsed.cli.output import exit_if_skipped, print_scores, print_verdict
from seqsed.cli.running import as_flow


@click.command()
@o.takes(o.banks(), o.seed, o.changes, o.cluster)
def mix(**given: Any) -> None:
    """Mix labelled clips from banks of events and scenes."""
    result = as_flow("mix", given)
    for split, size in result.split_sizes.items():
        click.echo(f"{given['out'] / split}: {size} clips")
    exit_if_skipped(result.skipped)


@click.command()
@o.takes(o.argument("audio"), o.labels(required=True))
@o.takes(o.required_path("out", "MODEL", "The model folder to write."), o.overwrite, o.path("work"))
@o.takes(o.unlabelled, o.label_reading, o.sources, o.flag("skip-missing"), o.transfer, o.recipe, o.training)
def train(**given: Any) -> None:
    """Train a detector on audio and its labels."""
    card = (result := as_flow("train", given)).card
    if noisy := card.data.suspected_label_noise:
        click.echo(f"Left out {len(noisy)} clips as suspected label noise; card.json lists them.")
    click.echo(f"Model: {given['out']}")
    if card.validation:
        click.echo("On the validation clips:")
        print_scores(card.validation)
    else:
        click.echo("No clip could be spared for validation, so the model has no scores.")
    print_verdict(card)
    click.echo(f"Listen to each class before you trust it: {given['out'] / 'report.html'}")
    exit_if_skipped(result.skipped)


@click.command()
@o.takes(o.banks(), o.option("learn-from", type=o.LABEL_KINDS), o.recipe, o.training)
def run(**given: Any) -> None:
    """Mix, extract features, train, detect, score and report."""
    _run_pipeline(given)


@click.command()
@o.takes(o.path("out", "DIR", default="runs/demo"), o.overwrite, o.recipe, o.training)
def demo(**given: Any) -> None:
    """Run the whole pipeline on a built-in, synthetic sound bank."""
    from seqsed.operations.pipeline import DEMO_NOTE, demo_options

    click.echo(DEMO_NOTE, err=True)
    _run_pipeline(given | demo_options(**given))


def _run_pipeline(given: dict[str, Any]) -> None:
    result = as_flow("pipeline", given)
    print_scores(result.scores)
    click.echo(f"Report: {result.report}")
    exit_if_skipped(result.skipped)
