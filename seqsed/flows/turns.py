"""One run at a time on one output."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from seqsed.console import say
from seqsed.flows.dashboard import is_scheduled


@contextmanager
def own_turn(output: Path) -> Iterator[bool]:
    """Waits for any other run. A scheduled run yields False instead, so that runs do not pile up."""
    lock = FileLock(output.absolute().with_name(f".{output.absolute().name}.lock"))
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        say(f"Another run is working on {output}; {'skipping' if is_scheduled() else 'waiting'}.")
        if is_scheduled():
            yield False
            return
        held = lock.acquire()
    with held:
        yield True
