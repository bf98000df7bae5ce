"""One run at a time on one output."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from sedcore.base.outputs import is_stream, real_path
from seqsed.console import say


@contextmanager
def own_turn(output: Path, *, may_skip: bool = False) -> Iterator[bool]:
    """Waits for any other run. One that `may_skip` yields False instead, so that runs do not pile up."""
    if is_stream(output):
        yield True
        return
    place = real_path(output)
    lock = FileLock(place.with_name(f".{place.name}.lock"))
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        say(f"Another run is working on {output}; {'skipping' if may_skip else 'waiting'}.")
        if may_skip:
            yield False
            return
        held = lock.acquire()
    with held:
        yield True
