"""The `seqsed` command, and its exit statuses."""

import signal
import sys
from importlib.util import find_spec

import click

from sedcore.base.errors import InputError, SeqsedError
from seqsed.cli import data, detecting, field, live, pages, research, service, training
from seqsed.environment import collect_garbage_less, set_defaults


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="seqsed")
def seqsed() -> None:
    """Train sound event detectors from the order of sounds, with no times.

    Exit status: 0 done; 1 failed; 2 bad input or usage; 3 done, but some files were skipped.
    """


for module in (training, detecting, live, pages, field, data, research, service):
    for command in vars(module).values():
        if isinstance(command, click.Command) and command not in service.models.commands.values():
            seqsed.add_command(command)


def main() -> None:
    set_defaults()
    collect_garbage_less()
    # Files and pipes get UTF-8 under any locale. A terminal keeps its encoding, which may lack some letters.
    for stream in (sys.stdout, sys.stderr):
        encoding = None if stream.isatty() else "utf-8"
        stream.reconfigure(encoding=encoding, errors="backslashreplace")  # type: ignore[union-attr]
    # Unwind as on Ctrl-C, so that services stop and partial files go.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        seqsed()
    except OSError as error:
        sys.exit(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except ModuleNotFoundError as error:
        if find_spec("torch"):
            raise
        sys.exit(
            f"error: this needs {error.name}, which the small runtime lacks; it runs exported .onnx models"
        )
    except SeqsedError as error:
        click.echo(f"error: {error}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
