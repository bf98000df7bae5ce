"""The model behind `serve`: it follows a registry's champion, and detects in waiting files together."""

import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from sedcore.base.errors import InputError, SeqsedError
from sedcore.models.drift import DetectionResult
from sedcore.models.event_model import EventModel
from sedcore.models.recordings import detect_files
from seqsed.operations.base import fields
from seqsed.operations.steps.listener import warmed
from seqsed.operations.steps.thresholds import Selects
from seqsed.storage.registry import INDEX_FILE, Registry
from seqsed.storage.saved_model import runnable

CHECK_SECONDS = 1
# Longer files have a thread of their own, so that short ones never wait behind them.
SHORT_SECONDS, BATCH_FILES = 120, 32


class ServesModel(fields.Computes, Selects):
    model: Path
    changes: fields.Changes = []


class Served(NamedTuple):
    """`version` is the registry's number, or else the digest of the weights."""

    model: EventModel
    version: str
    thresholds: dict[str, float]


class Job(NamedTuple):
    path: Path
    seconds: float
    channel: int | None
    answer: Future[tuple[Served, DetectionResult | InputError]]


class Engine:
    def __init__(self, request: ServesModel, say: Callable[[str], None]) -> None:
        self._request, self._say, self._is_registry = request, say, (request.model / INDEX_FILE).is_file()
        self.served = self._load()
        self._lanes: list[queue.SimpleQueue[Job]] = [queue.SimpleQueue(), queue.SimpleQueue()]
        for lane in self._lanes:
            threading.Thread(target=self._work, args=[lane], daemon=True).start()
        if self._is_registry:
            threading.Thread(target=self._follow_champion, daemon=True).start()

    def _load(self) -> Served:
        saved = runnable(self._request.model, self._request.changes)
        selection = self._request.selection(saved)
        version = (
            str(int(saved.folder.name))
            if self._is_registry
            else Path(saved.card.weights).stem.removeprefix("weights-")
        )
        served = Served(warmed(saved.load(self._request.device)), version, selection.thresholds)
        for line in (f"Serving version {version}.", *selection.warnings):
            self._say(line)
        return served

    def _follow_champion(self) -> None:
        """A request keeps the model that it began with. If a new one cannot load, the last stays."""
        registry, complaint = Registry(self._request.model), ""
        while True:
            time.sleep(CHECK_SECONDS)
            try:
                if str(registry.read().champion) != self.served.version:
                    self.served = self._load()
            except (SeqsedError, OSError) as error:
                if complaint != (complaint := str(error)):
                    self._say(f"Version {self.served.version} stays: {complaint}")

    def submit(self, path: Path, seconds: float, channel: int | None) -> Future[Any]:
        self._lanes[seconds > SHORT_SECONDS].put(job := Job(path, seconds, channel, Future()))
        return job.answer

    def _work(self, lane: queue.SimpleQueue[Job]) -> None:
        # A thread that first used torch while the other lane was detecting would keep to one core.
        warmed(self.served.model)
        while True:
            jobs = [lane.get()]
            with suppress(queue.Empty):
                while len(jobs) < BATCH_FILES:
                    jobs.append(lane.get_nowait())
            jobs = [job for job in jobs if job.answer.set_running_or_notify_cancel()]
            jobs.sort(key=lambda job: (job.channel or 0, job.seconds))
            for channel, alike in groupby(jobs, key=lambda job: job.channel):
                self._detect({str(job.path): job for job in alike}, channel)

    def _detect(self, jobs: dict[str, Job], channel: int | None) -> None:
        served = self.served
        try:
            for name, result in detect_files(
                served.model, {name: job.path for name, job in jobs.items()}, channel=channel
            ):
                jobs.pop(name).answer.set_result((served, result))
        except Exception as error:
            for job in jobs.values():
                job.answer.set_exception(error)
