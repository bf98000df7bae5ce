"""The `seqsed` command, and its exit statuses."""

import os
import signal
import sys

import click

from sedcore.errors import InputError, SeqsedError
from seqsed.cli import direct, flows, research


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="seqsed")
def seqsed() -> None:
    """Train sound event detectors from the order of sounds, with no times.

    Exit status: 0 done; 1 failed; 2 bad input or usage; 3 done, but some files were skipped.
    """


for command in (
    flows.demo,
    flows.run,
    flows.mix,
    flows.train,
    direct.detect,
    direct.align,
    direct.evaluate,
    research.compare,
    research.fetch,
):
    seqsed.add_command(command)


def main() -> None:
    # OpenMP threads that spin for long make torch many times slower once anything else needs a core.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    # Unwind as on Ctrl-C, so that services stop and partial files go.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        seqsed()
    except (SeqsedError, OSError) as error:
        click.echo(f"error: {error}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
