"""Training on the labels so far, in a process of its own, and its progress for the page."""

import json
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from sedcore.base.errors import InputError, SeqsedError
from seqsed.operations import train
from seqsed.operations.base import Observer, perform
from seqsed.web.queue import Queue

STOP_SECONDS = 30


def _status(state: str, text: str, percent: int | None = None) -> dict[str, Any]:
    return {"state": state, "text": text, "percent": percent}


class Trainer:
    def __init__(self, queue: Queue, request: train.Request) -> None:
        self._queue, self._request = queue, request
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        self.status = _status("idle", "")

    def start(self) -> None:
        project = self._queue.project
        if not any(labels.tokens for labels in project.labelled().values()):
            raise InputError("Label some sounds first.")
        if project.unsettled():
            raise InputError("First say, above, what the blank rows mean.")
        files = [file.path for file in (project.sequences, project.timed) if file.path.exists()]
        request = json.dumps(dict(self._request) | {"labels": files}, default=str)
        with self._lock:
            if self.status["state"] != "running":
                self.status = _status("running", "Starting")
                command = [sys.executable, "-P", "-m", __name__, request]
                self._process = subprocess.Popen(command, stdout=subprocess.PIPE)
                threading.Thread(target=self._follow, args=[self._process], daemon=True).start()

    def _follow(self, process: subprocess.Popen[bytes]) -> None:
        cause = "see the terminal"
        for line in process.stdout or ():
            status = json.loads(line) if line.startswith(b'{"state"') else self.status
            if status["state"] == "failed":
                cause = status["text"]
            else:
                self.status = status
        try:
            if process.wait():
                raise SeqsedError(cause)
            self._queue.use_model(self._request.out)
            self.status = _status("done", f"Now using {self._request.out}")
        except SeqsedError as error:
            self.status = _status("failed", f"Training failed: {error}")

    def stop(self) -> None:
        if self._process and self._process.poll() is None:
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
        perform(train, json.loads(sys.argv[1]), PageObserver())
    except (SeqsedError, OSError, KeyboardInterrupt) as error:
        _send("failed", str(error) or "it was stopped")
        sys.exit(1)
