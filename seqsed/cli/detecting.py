"""Commands that put a model to work, and score what it found."""

import json
from pathlib import Path
from typing import Any

import click

from sedcore.base.errors import InputError
from seqsed.cli import options
from seqsed.cli.options import PATH
from seqsed.cli.output import exit_if_skipped, print_scores, print_written
from seqsed.cli.running import as_flow, here, on_schedule

LISTED_CLIPS = 10


@click.command()
@click.argument("model", type=PATH)
@click.argument("audio", type=PATH, nargs=-1, required=True)
@click.option(
    "--out",
    type=PATH,
    required=True,
    metavar="FILE",
    help="Where to write the events, or - for standard output.",
)
@options.overwrite
@options.form
@options.channel
@options.min_confidence
@click.option(
    "--report",
    is_flag=False,
    flag_value="",
    metavar="[FILE]",
    help="Also write a page with a timeline and playable events.  [default: beside --out]",
)
@click.option("--scores", type=PATH, metavar="DIR", help="Also write frame scores, for sed_scores_eval.")
@click.option("--inbox", is_flag=True, help="Do each file once, when it is complete, and keep earlier rows.")
@options.cron
@options.changes("decoder.distance=euclidean")
@options.device
@options.cluster
def detect(cron: str | None, **given: Any) -> None:
    """Find events in audio files or folders. MODEL may be a registry, for its champion."""
    from seqsed.operations import detect

    if given["report"] is not None:
        given["report"] = Path(given["report"] or detect.report_beside(given["out"]))
    given["inbox"] |= bool(cron)
    request = detect.Request.of(**given)
    if cron:
        if request.overwrite:
            raise InputError(
                "--overwrite does not go with --cron, whose every run would then undo corrections"
            )
        if cron != "off":
            detect.plan(request)
        on_schedule("detect", cron, given["out"], given)
        return
    is_flow = request.inbox or request.workers or request.scheduler
    result = as_flow("detect", request) if is_flow else here(detect, request)
    print_written(request.out, request.report)
    exit_if_skipped(result.skipped)


@click.command()
@click.argument("model", type=PATH)
@click.argument("audio", type=PATH)
@click.option("--labels", type=PATH, required=True, metavar="FILE", help="Sequences, boundaries or tags.")
@click.option("--out", type=PATH, required=True, metavar="FILE", help="Where to write the timed labels.")
@options.channel
@options.overwrite
@options.form
@options.label_reading
@options.device
def align(**given: Any) -> None:
    """Give times to labels that have none, by forced alignment, and list the clips that fit worst."""
    from sedcore.base.outputs import is_standard_output
    from seqsed.operations import align

    result = here(align, align.Request.of(**given))
    print_written(given["out"])
    worst = [f"{own.confidence:.3f}  {name}  {own.origin}" for name, own in result.table.items()]
    click.echo("\n".join(["Least confident:", *worst[:LISTED_CLIPS]]), err=is_standard_output(given["out"]))
    exit_if_skipped(result.skipped)


@click.command()
@click.argument("reference", type=PATH)
@click.argument("estimate", type=PATH)
@click.option(
    "--collar", default=0.2, show_default=True, metavar="S", help="Tolerance on onsets and offsets."
)
@click.option(
    "--offset-share", default=0.2, show_default=True, help="Offset tolerance, as a share of length."
)
@click.option("--segment", default=1.0, show_default=True, metavar="S", help="The length of a segment.")
@click.option("--audio", type=PATH, help="The recordings, whose lengths make frame accuracy exact.")
@click.option(
    "--unlisted",
    type=click.Choice(["refuse", "empty", "ignore"]),
    default="refuse",
    show_default=True,
    help="Files with detections that the reference lacks: an error, files with no events, or left out.",
)
@click.option("--scores", type=PATH, metavar="DIR", help="Frame scores from detect, for PSDS.")
@options.label_reading
@click.option("--by-class", is_flag=True, help="Also print each class's scores.")
@click.option("--json", "as_json", is_flag=True, help="Print every score as JSON.")
def evaluate(as_json: bool, by_class: bool, **given: Any) -> None:
    """Score detections against a reference."""
    from seqsed.operations import evaluate

    scores = here(evaluate, evaluate.Request.of(**given))
    if as_json:
        click.echo(json.dumps(scores, indent=2, allow_nan=False))
    else:
        print_scores(scores, by_class=by_class)
