"""Options that several commands share. An operation's request checks their values."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from sedcore.labels.table import Format, LabelKind

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
PATH = click.Path(path_type=Path)
LABEL_KINDS = click.Choice(LabelKind, case_sensitive=False)


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


device = click.option("--device", default="auto", help="cpu, cuda or cuda:N.  [default: CUDA if present]")
label_files = click.option(
    "--labels",
    type=PATH,
    required=True,
    multiple=True,
    metavar="FILE",
    help="A file or folder of strong (timed) or weak labels; several may mix kinds.",
)
form = click.option(
    "--format",
    type=click.Choice(Format, case_sensitive=False),
    help="The last four write a file for each recording.  [default: by the ending, else tsv]",
)
min_confidence = click.option(
    "--min-confidence", default=0.0, help="Leave out less confident events; 0 to 1."
)
overwrite = click.option(
    "--overwrite",
    is_flag=True,
    help="Replace results that somebody else wrote or has changed; never an input.",
)
channel = click.option("--channel", type=int, metavar="N", help="One channel, from 1.  [default: all, mixed]")
cron = click.option(
    "--cron", metavar="WHEN", help="Do not run now: schedule it for seqsed up, as '0 2 * * *' in UTC, or off."
)
label_reading = together(
    click.option("--label-kind", type=LABEL_KINDS, help="What a label file without a header holds."),
    click.option("--label-column", metavar="NAME", help="The column or tier that holds the labels."),
)
sources = click.option(
    "--sources", type=PATH, metavar="FILE", help="A table of filename and source. No split divides a source."
)
unlabelled = click.option(
    "--unlabelled",
    type=PATH,
    multiple=True,
    metavar="AUDIO",
    help="More audio to learn from, with no labels.",
)
skip_missing = click.option(
    "--skip-missing", is_flag=True, help="Leave out and list label rows whose audio is missing."
)
learn_from = click.option(
    "--learn-from",
    type=LABEL_KINDS,
    help="The kind of labels to train on.  [default: order, if the recipe can]",
)
seed = click.option("--seed", type=int, help="Seed of every random choice.  [default: 0]")
cluster = together(
    click.option("--workers", type=int, help="Local Dask workers.  [default: one a core]"),
    click.option("--scheduler", metavar="ADDRESS", help="Use this Dask scheduler in place of local workers."),
)
max_minutes = click.option("--max-minutes", type=float, help="A time budget for each training.")
recipe = together(
    click.option("--recipe", default="auto", show_default=True, help="A recipe's name, or a YAML file."),
    max_minutes,
)


def banks(*, required: bool = True) -> Decorator:
    return together(
        click.option(
            "--events",
            type=PATH,
            required=required,
            metavar="BANK",
            help="A folder with one sub-folder a class, a CSV with path and label, or a published data set.",
        ),
        click.option("--scenes", type=PATH, required=required, metavar="BANK", help="Background recordings."),
        click.option(
            "--out", type=PATH, required=True, metavar="DIR", help="A new folder, or an earlier run's."
        ),
        click.option(
            "--clips", default=3000, show_default=True, help="Clips in all; a fifth are for testing."
        ),
        click.option(
            "--snr", default=0.0, show_default=True, metavar="DB", help="Each event's level over the scene."
        ),
        click.option("--overlap", is_flag=True, help="Let events of different classes overlap."),
        click.option(
            "--engine",
            type=click.Choice(["numpy", "scaper"]),
            default="numpy",
            help="scaper adds effects and JAMS.",
        ),
        overwrite,
    )


def changes(example: str) -> Decorator:
    return click.option(
        "--set",
        "changes",
        multiple=True,
        metavar="FIELD=VALUE",
        help=f"Change one setting, such as {example}.",
    )
