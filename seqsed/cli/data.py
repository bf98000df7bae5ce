"""Commands that look at or convert users' files."""

import sys
from typing import Any

import click

from seqsed.cli import options as o
from seqsed.cli.output import exit_if_skipped, print_written
from seqsed.cli.running import here


@click.command()
@o.takes(o.argument("audio"), o.labels(), o.label_reading, o.as_json)
def check(as_json: bool, **given: Any) -> None:
    """Summarise a data set, and list every problem in it. Exit status 2 if there is any."""
    found = here("check", given)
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
@o.argument("labels")
@o.required_path("out", help="A file, a folder for a file to each recording, or -.")
@o.option("kind", help="A poorer kind to reduce the labels to.", type=o.LABEL_KINDS)
@o.path("audio", help="The recordings, for their full names and their lengths.")
@o.takes(o.overwrite, o.form, o.min_confidence, o.label_reading)
def convert(**given: Any) -> None:
    """Write a label file or folder in another format, or as a poorer kind."""
    kept = here("convert", given)
    print_written(given["out"])
    exit_if_skipped(kept)


@click.command()
@o.takes(o.argument("model"), o.required_path("out", "FILE", "The ONNX file to write."), o.overwrite)
@o.path("int8", "AUDIO")
def export(**given: Any) -> None:
    """Write a model as one ONNX file, for the small runtime and other programs."""
    here("export", given)
    print_written(given["out"])
