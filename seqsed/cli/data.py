"""Commands that look at or convert users' files."""

import sys
from typing import Any

import click

from seqsed.cli import options
from seqsed.cli.options import PATH
from seqsed.cli.output import exit_if_skipped, print_written
from seqsed.cli.running import here


@click.command()
@click.argument("audio", type=PATH)
@click.option("--labels", type=PATH, multiple=True, metavar="FILE", help="A label file or folder.")
@options.label_reading
@click.option("--json", "as_json", is_flag=True, help="Print everything as JSON.")
def check(as_json: bool, **given: Any) -> None:
    """Summarise a data set, and list every problem in it. Exit status 2 if there is any."""
    from seqsed.operations import check

    found = here(check, check.Request.of(**given))
    rates = ", ".join(f"{count} at {rate} Hz" for rate, count in sorted(found.sample_rates.items()))
    lines = [f"Audio:  {found.files} files, {found.hours:.2f} hours; {rates}"]
    if given["labels"]:
        kinds = ", ".join(f"{count} {kind}" for kind, count in found.label_kinds.items())
        lines.append(
            f"Labels: {found.labelled_files} files ({kinds or 'none'}), {found.labelled_hours:.2f} hours, "
            f"{len(found.classes)} classes; {found.files_with_no_events} files have no events"
        )
    if found.classes:
        width = max(map(len, ["class", *found.classes]))
        lines += ["", f"{'class':{width}}  {'events':>7}  {'files':>6}  {'seconds':>8}"]
        for label, row in found.classes.items():
            seconds = "" if row.seconds is None else f"{row.seconds:.1f}"
            lines.append(f"{label:{width}}  {row.events:7}  {row.files:6}  {seconds:>8}{'  rare' * row.rare}")
    lines += ["", *(f"note: {note}" for note in found.notes), *(f"problem: {p}" for p in found.problems)]
    lines.append(f"{len(found.problems) or 'No'} problem{'s' * (len(found.problems) != 1)}.")
    click.echo(found.model_dump_json(indent=2) if as_json else "\n".join(line.rstrip() for line in lines))
    sys.exit(2 if found.problems else 0)


@click.command()
@click.argument("labels", type=PATH)
@click.option("--out", type=PATH, required=True, help="A file, a folder for a file to each recording, or -.")
@options.overwrite
@options.form
@click.option("--kind", type=options.LABEL_KINDS, help="A poorer kind to reduce the labels to.")
@click.option("--audio", type=PATH, help="The recordings, for their full names and their lengths.")
@options.min_confidence
@options.label_reading
def convert(**given: Any) -> None:
    """Write a label file or folder in another format, or as a poorer kind."""
    from seqsed.operations import convert

    kept = here(convert, convert.Request.of(**given))
    print_written(given["out"])
    exit_if_skipped(kept)


@click.command()
@click.argument("model", type=PATH)
@click.option("--out", type=PATH, required=True, metavar="FILE", help="The ONNX file to write.")
@options.overwrite
def export(**given: Any) -> None:
    """Write a model as ONNX, from waveform to frame scores."""
    from seqsed.operations import export

    here(export, export.Request.of(**given))
    print_written(given["out"])
