"""Training on the labels so far: `seqsed train` in a process of its own, and its progress."""

import os
import re
import subprocess
import sys
import threading
from collections.abc import Sequence
from typing import Any

from sedcore.base.errors import InputError, SeqsedError
from seqsed.console import LOG_SECONDS_VARIABLE
from seqsed.web.queue import Queue

STOP_SECONDS = 30


class Trainer:
    def __init__(self, queue: Queue, options: Sequence[str]) -> None:
        self._queue, self._options = queue, options
        self._process: subprocess.Popen[str] | None = None
        self._lock = threading.Lock()
        self.status: dict[str, Any] = {"state": "idle", "text": "", "percent": None}

    def start(self) -> None:
        project = self._queue.project
        if not any(labels.tokens for labels in project.labelled().values()):
            raise InputError("Label some sounds first.")
        if project.unsettled():
            raise InputError("First say, above, what the blank rows mean.")
        files = [file.path for file in (project.sequences, project.timed) if file.path.exists()]
        command = [sys.executable, "-P", "-m", "seqsed", "train", str(project.audio.absolute())]
        command += [*(f"--labels={file}" for file in files), f"--out={project.model}", "--skip-missing"]
        with self._lock:
            if self.status["state"] == "running":
                return
            self.status = {"state": "running", "text": "Starting", "percent": None}
            self._process = subprocess.Popen(
                [*command, *self._options],
                env=os.environ | {LOG_SECONDS_VARIABLE: "1"},
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                encoding="utf-8",
            )
        threading.Thread(target=self._follow, args=[self._process], daemon=True).start()

    def _follow(self, process: subprocess.Popen[str]) -> None:
        line = ""
        for line in process.stderr or ():
            if not line.startswith("Chose"):
                percent = re.search(r": (\d+)%", line)
                self.status = {
                    "state": "running",
                    "text": line.strip(),
                    "percent": percent and int(percent[1]),
                }
        try:
            if process.wait() not in (0, 3):
                raise SeqsedError(line.strip().removeprefix("error: "))
            self._queue.use_model(self._queue.project.model)
            self.status = {"state": "done", "text": f"Now using {self._queue.project.model}", "percent": None}
        except SeqsedError as error:
            self.status = {"state": "failed", "text": f"Training failed: {error}", "percent": None}

    def stop(self) -> None:
        if self._process and self._process.poll() is None:
            self._process.terminate()
            self._process.wait(STOP_SECONDS)
