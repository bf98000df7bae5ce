"""Commands that turn detections into counts and clips."""

from typing import Any

import click

from seqsed.cli import options as o
from seqsed.cli.output import exit_if_skipped, print_written
from seqsed.cli.running import here

detections = o.takes(o.argument("detections"), o.required_path("audio"), o.min_confidence, o.label_reading)


@click.command()
@o.takes(detections, o.required_path("out", "FILE", "A table, or a page of charts if it ends in .html."))
@o.option("by", help="For a table: any of site, month, day and hour, with commas.", default="site,day,hour")
@o.option("shift", "HOURS", "Add to the recorders' clocks, as from UTC to local time.", default=0.0)
@o.overwrite
def summarise(**given: Any) -> None:
    """Count events by site, day and hour, with the hours recorded. A site is a recording's folder."""
    result = here("summarise", given)
    print_written(given["out"])
    exit_if_skipped(result.skipped)


@click.command()
@o.takes(detections, o.required_path("out", "DIR"), o.option("padding", "S", "On each side.", default=0.5))
@o.takes(o.option("limit", "N", "The most clips of a class: its most confident.", type=int), o.overwrite)
def clips(**given: Any) -> None:
    """Write each event as a short WAV file, in a folder for its class."""
    result = here("clips", given)
    print_written(given["out"])
    exit_if_skipped(result.skipped)
