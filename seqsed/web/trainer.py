"""A page's training, in a process of its own, and its progress."""

import json
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from sedcore.base.errors import SeqsedError
from seqsed.operations.base import Observer, perform

STOP_SECONDS = 30


def _status(state: str, text: str, percent: int | None = None) -> dict[str, Any]:
    return {"state": state, "text": text, "percent": percent}


class Trainer:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock, self._is_cancelled = threading.Lock(), False
        self.status = _status("idle", "")

    def start(self, operations: Mapping[str, Mapping[str, Any]], on_done: Callable[[], str]) -> None:
        """Run each operation with its options, unless some are running. `on_done` says what came of them."""
        with self._lock:
            if self.status["state"] != "running":
                self.status, self._is_cancelled = _status("running", "Starting"), False
                command = [sys.executable, "-P", "-m", __name__, json.dumps(operations, default=str)]
                self._process = subprocess.Popen(command, stdout=subprocess.PIPE)
                threading.Thread(target=self._follow, args=[self._process, on_done], daemon=True).start()

    def _follow(self, process: subprocess.Popen[bytes], on_done: Callable[[], str]) -> None:
        cause = "see the terminal"
        with process:
            for line in process.stdout or ():
                status = json.loads(line) if line.startswith(b'{"state"') else self.status
                if status["state"] == "failed":
                    cause = status["text"]
                else:
                    self.status = status
        try:
            if process.returncode:
                raise SeqsedError(cause)
            self.status = _status("done", on_done())
        except SeqsedError as error:
            failure = _status("failed", f"Training failed: {error}")
            self.status = _status("idle", "Training was cancelled") if self._is_cancelled else failure

    def cancel(self) -> None:
        """The next training takes up what this one had finished."""
        if self._process and self._process.poll() is None:
            self._is_cancelled = True
            self._process.terminate()
            self._process.wait(STOP_SECONDS)


def _send(*status: Any) -> None:
    print(json.dumps(_status(*status)), flush=True)


class PageObserver(Observer):
    @contextmanager
    def progress_bar(self, title: str) -> Iterator[Callable[[float, str], None]]:
        _send("running", title)
        yield lambda done, detail: _send("running", f"{title}: {detail}", round(100 * done))


if __name__ == "__main__":
    # Unwind as on Ctrl-C, so that partial files go.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        for name, options in json.loads(sys.argv[1]).items():
            perform(import_module(f"seqsed.operations.{name}"), options, PageObserver())
    except (SeqsedError, OSError, KeyboardInterrupt) as error:
        _send("failed", str(error) or "it was stopped")
        sys.exit(1)
