"""A helper process that is restarted if it dies, and ends when its parent does."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

STOP_SECONDS = 20
RESTART_SECONDS = 1
LOG_BYTES = 2**24


class Service:
    """Runs `python -m module arguments`. The module must call `when_parent_ends`."""

    def __init__(self, command: Sequence[object], settings: Mapping[str, str], log: Path) -> None:
        # -P keeps the user's own modules, in the current folder, from shadowing ours.
        self._command = [sys.executable, "-P", "-m", *map(str, command)]
        self._settings, self.log = settings, log
        self._stopping, self._lock = threading.Event(), threading.Lock()
        self._start()

    def _start(self) -> None:
        is_full = self.log.exists() and self.log.stat().st_size > LOG_BYTES
        with self.log.open("wb" if is_full else "ab") as log:
            self.process = subprocess.Popen(
                self._command,
                env=os.environ | dict(self._settings),
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                # Ctrl-C must not stop a server before a flow has recorded how it ended.
                start_new_session=True,
            )

    def keep_alive(self) -> None:
        def watch() -> None:
            while not self._stopping.wait(RESTART_SECONDS):
                with self._lock:
                    if self.process.poll() is not None and not self._stopping.is_set():
                        self._start()

        threading.Thread(target=watch, daemon=True).start()

    def stop(self) -> None:
        with self._lock:
            self._stopping.set()
        try:
            self.process.communicate(timeout=STOP_SECONDS)
        except subprocess.TimeoutExpired, KeyboardInterrupt:
            self.process.kill()
            self.process.wait()


def when_parent_ends(stop: Callable[[], None]) -> None:
    # The pipe closes however the parent ends, SIGKILL included. Children must not hold on to it.
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def wait() -> None:
        os.read(pipe, 1)
        stop()

    threading.Thread(target=wait, daemon=True).start()
