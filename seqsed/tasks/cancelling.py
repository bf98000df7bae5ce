"""Stopping a task whose run has gone. Dask only marks it as cancelled, and lets its thread go on."""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from distributed import get_worker

from sedcore.base.errors import SeqsedError

POLL_SECONDS = 1


class CancelledError(SeqsedError):
    """Nobody waits for this task's result."""


@contextmanager
def until_cancelled() -> Iterator[None]:
    """Interrupts the block as Ctrl-C would, so that its locks and partial files go."""
    worker, thread = get_worker(), ctypes.c_ulong(threading.get_ident())
    task, finished = worker.state.tasks[worker.get_current_task()], threading.Event()

    def watch() -> None:
        while not finished.wait(POLL_SECONDS):
            if task.state == "cancelled":
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(CancelledError))
                return

    (watcher := threading.Thread(target=watch, daemon=True)).start()
    try:
        yield
    finally:
        finished.set()
        # So that the error cannot land in this thread's next task.
        watcher.join()
