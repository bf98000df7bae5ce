"""Commands that run a Prefect flow. Each checks its input before any service starts."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from seqsed import workers
from seqsed.cli import options
from seqsed.cli.options import PATH
from seqsed.cli.output import exit_if_skipped, print_scores

if TYPE_CHECKING:
    from sedcore.mixing.settings import MixSettings

DEMO_MIXING = {"clips": 600, "snr": 0, "overlap": False, "engine": "numpy"}
DEMO_CHANGES = ("training.epochs=3", "stages.aligner.training.epochs=3", "stages.alignment.rounds=0")
DEMO_NOTE = (
    "The demo's sounds are synthetic. Its scores show that the pipeline learns, "
    "not how well it does on real recordings."
)


def check_device(device: str, scheduler: str | None) -> None:
    if device.startswith("cuda") and not scheduler:
        from sedcore.base.devices import pick_device

        pick_device(device)


def check_banks(events: Path, scenes: Path, settings: MixSettings) -> None:
    from sedcore.mixing.plan import read_banks

    if settings.engine == "scaper":
        from sedcore.mixing.scaper_engine import import_scaper

        import_scaper()
    read_banks(events, scenes, settings)


@click.command()
@options.banks()
@options.seed
@options.changes("max_event_seconds=3")
@options.cluster
def mix(events: Path, scenes: Path, out: Path, changes: tuple[str, ...], **given: Any) -> None:
    """Mix labelled clips from banks of events and scenes."""
    from sedcore.base.folders import CORPUS
    from sedcore.base.outputs import Guard
    from seqsed.operations.options import mix_settings
    from seqsed.services.server import prefect_server

    settings = mix_settings(changes, *(given[name] for name in ("seed", "clips", "snr", "overlap", "engine")))
    CORPUS.check(out, Guard([events, scenes], given["overwrite"]))
    check_banks(events, scenes, settings)
    with prefect_server(workers.MIXING, given["scheduler"]):
        from seqsed.flows.mix import mix

        skipped = mix(
            events,
            scenes,
            out,
            settings,
            **{name: given[name] for name in ("workers", "scheduler", "overwrite")},
        )
    for split, size in settings.split_sizes.items():
        click.echo(f"{out / split}: {size} clips")
    exit_if_skipped(skipped)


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
def train(out: Path, **given: Any) -> None:
    """Train a detector on audio and its labels."""
    from sedcore.base.folders import MODEL
    from sedcore.base.outputs import Guard
    from sedcore.datasets.corpus import read_corpus
    from sedcore.models.card import read_card
    from sedcore.training.job import plan_training
    from seqsed.operations.options import recipe_changes
    from seqsed.services.server import prefect_server

    MODEL.check(out, Guard(given["labels"], given["overwrite"]))
    check_device(given["device"], given["scheduler"])
    given["changes"] = recipe_changes(given["changes"], given.pop("seed"), given.pop("max_minutes"))
    given["labels"], given["unlabelled"] = list(given["labels"]), list(given["unlabelled"])
    reading = {
        name: given[name]
        for name in ("audio", "labels", "unlabelled", "label_kind", "label_column", "sources", "skip_missing")
    }
    corpus = read_corpus(**reading)
    if corpus.unused:
        click.echo(f"{corpus.unused} audio files have no row in the labels, and are left out.", err=True)
    plan_training(corpus, out, recipe=given["recipe"], changes=given["changes"])
    with prefect_server(workers.TRAINING, given["scheduler"]):
        from seqsed.flows.train import train

        train(out=out, **given)
    card = read_card(out)
    if doubted := card.data.suspected_label_noise:
        click.echo(f"Left out {len(doubted)} clips whose labels fit the audio badly; card.json lists them.")
    click.echo(f"Model: {out}")
    if card.validation:
        click.echo("On the validation clips:")
        print_scores(card.validation)
    else:
        click.echo("No clip could be spared for validation, so the model has no scores.")
    exit_if_skipped(corpus.skipped)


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
    _run_pipeline(**given)


@click.command()
@click.option("--out", type=PATH, default="runs/demo", show_default=True, metavar="DIR")
@options.overwrite
@options.recipe
@options.seed
@options.changes("training.epochs=5 or mix.max_events=3")
@options.device
@options.cluster
def demo(out: Path, changes: tuple[str, ...], **given: Any) -> None:
    """Run the whole pipeline on a built-in, synthetic sound bank."""
    from sedcore.base.folders import RUN
    from sedcore.base.outputs import Guard
    from sedcore.mixing.synthetic import write_synthetic_bank

    click.echo(DEMO_NOTE, err=True)
    RUN.claim(out, Guard(overwrite=given["overwrite"]))
    events, scenes = write_synthetic_bank(out / "bank", overwrite=given["overwrite"])
    _run_pipeline(
        events, scenes, out, changes=(*DEMO_CHANGES, *changes), note=DEMO_NOTE, **DEMO_MIXING, **given
    )


def _run_pipeline(events: Path, scenes: Path, out: Path, **given: Any) -> None:
    from sedcore.base.folders import RUN
    from sedcore.base.outputs import Guard
    from sedcore.training.recipes.load import load_recipe
    from seqsed.operations.options import MIX_AND_RECIPE, mix_and_recipe
    from seqsed.services.server import prefect_server

    mixing, changes = mix_and_recipe(*(given[name] for name in MIX_AND_RECIPE))
    load_recipe(given["recipe"], changes)
    check_device(given["device"], given["scheduler"])
    RUN.check(out, Guard([events, scenes], given["overwrite"]))
    check_banks(events, scenes, mixing)
    with prefect_server(workers.TRAINING, given["scheduler"]):
        from seqsed.flows.pipeline import pipeline

        outcome = pipeline(events, scenes, out, **given)
    print_scores(outcome.scores)
    click.echo(f"Report: {out / 'report.html'}")
    exit_if_skipped(outcome.skipped)
