"""Commands that put a model to work, and score what it found."""

import json
from typing import Any

import click

from sedcore.base.errors import InputError
from sedcore.base.objects.path import given_path
from seqsed.cli import options as o
from seqsed.cli.output import exit_if_skipped, print_scores, print_written
from seqsed.cli.running import as_flow, here, on_schedule
from seqsed.operations.options import HELP

LISTED_CLIPS = 10
UNLISTED = "Files with detections that the reference lacks: an error, files with no events, or left out."


@click.command()
@o.takes(o.argument("model"), o.argument("audio", nargs=-1, required=True))
@o.required_path("out", "FILE", "Where to write the events, or - for standard output.")
@o.takes(o.overwrite, o.form, o.channel, o.selection, o.latency)
@o.option("report", "[FILE]", f"{HELP['report']} With no name, beside --out.", is_flag=False, flag_value="")
@o.takes(o.path("scores", "DIR"), o.flag("inbox"), o.cron, o.changes, o.device, o.cluster)
def detect(cron: str | None, **given: Any) -> None:
    """Find events in audio files or folders. MODEL may be a registry, for its champion."""
    from seqsed.operations import detect

    if given["report"] is not None:
        given["report"] = given_path(given["report"] or detect.report_beside(given["out"]))
    given["inbox"] |= bool(cron)
    if cron and given["overwrite"]:
        raise InputError("--overwrite does not go with --cron, whose every run would then undo corrections")
    if cron:
        if cron != "off":
            detect.plan(detect.Request.of(**given))
        on_schedule("detect", cron, given["out"], given)
        return
    is_flow = given["inbox"] or given["workers"] or given["scheduler"]
    result = as_flow("detect", given) if is_flow else here("detect", given)
    print_written(given["out"], given["report"])
    exit_if_skipped(result.skipped)


@click.command()
@o.takes(o.argument("model"), o.argument("audio"))
@o.required_path("labels", "FILE", "Weak labels: sequences, boundaries or tags.")
@o.required_path("out", "FILE", "Where to write the strong (timed) labels.")
@o.takes(o.channel, o.overwrite, o.form, o.label_reading, o.device)
def align(**given: Any) -> None:
    """Give times to labels that have none, by forced alignment, and list the clips that fit worst."""
    from sedcore.base.outputs import is_standard_output

    result = here("align", given)
    print_written(given["out"])
    worst = [f"{own.confidence:.3f}  {name}  {own.origin}" for name, own in result.table.items()]
    click.echo("\n".join(["Least confident:", *worst[:LISTED_CLIPS]]), err=is_standard_output(given["out"]))
    exit_if_skipped(result.skipped)


@click.command()
@o.takes(o.argument("reference"), o.argument("estimate"))
@o.option("collar", "S", "Tolerance on onsets and offsets.", default=0.2)
@o.option("offset-share", help="Offset tolerance, as a share of length.", default=0.2)
@o.option("segment", "S", "The length of a segment.", default=1.0)
@o.path("audio", help="The recordings, whose lengths make frame accuracy exact.")
@o.option("unlisted", help=UNLISTED, type=click.Choice(["refuse", "empty", "ignore"]), default="refuse")
@o.path("scores", "DIR", "Frame scores from detect, for PSDS.")
@o.takes(
    o.min_confidence, o.flag("thresholds", help="Also give precision and recall at each least confidence.")
)
@o.takes(o.label_reading, o.flag("by-class", help="Also print each class's scores."), o.as_json)
def evaluate(as_json: bool, by_class: bool, **given: Any) -> None:
    """Score detections against a reference."""
    scores = here("evaluate", given)
    if as_json:
        click.echo(json.dumps(scores, indent=2, allow_nan=False))
    else:
        print_scores(scores, by_class=by_class)
