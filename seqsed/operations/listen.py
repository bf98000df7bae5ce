"""Detect in live audio, and pass on each event as soon as it is sure."""

import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from sedcore.audio.feed import Block, Drop, feed
from sedcore.audio.live import LiveSource, live_source
from sedcore.audio.read import ToMono
from sedcore.audio.write import event_file, lossless_wav, portable_names
from sedcore.base.folders import HEARD
from sedcore.base.outputs import Guard
from sedcore.models.streaming import LIVE_LATENCY, EventStream
from seqsed.operations.base import Executor, Observer, fields
from seqsed.operations.steps.listener import Listener, warmed
from seqsed.operations.steps.thresholds import Selection, Selects
from seqsed.storage.saved_model import Runnable, runnable

PADDING_SECONDS, LONGEST_SAVED_SECONDS = 0.5, 60
# A source's clock may be this much slower than the computer's.
CLOCK_DRIFT = 1e-3
BEHIND_SECONDS, REMINDER_SECONDS = 5, 60


class Request(fields.Computes, Selects):
    """`source` is as for `live_source`. `save` is a folder for each event's audio."""

    model: fields.Model
    source: str | None = None
    rate: int | None = None
    latency: fields.Latency = None
    channel: int | None = Field(None, ge=1)
    save: Path | None = None
    changes: fields.Changes = []


class Plan(NamedTuple):
    """`stop` ends the run, which then finishes any open event."""

    request: Request
    model: Runnable
    source: LiveSource
    latency: float | None
    selection: Selection
    stop: threading.Event


def plan(request: Request) -> Plan:
    request.check_device()
    model, source = runnable(request.model, request.changes), live_source(request.source, request.rate)
    if request.save:
        HEARD.check(request.save, Guard())
    latency = request.latency or (LIVE_LATENCY if source.is_live else None)
    return Plan(request, model, source, latency, request.selection(model), threading.Event())


def run(plan: Plan, executor: Executor, observer: Observer) -> None:
    request, model = plan.request, warmed(plan.model.load(plan.request.device))
    delay = sum(EventStream(model, plan.latency).frames) * model.clock.frame_seconds
    saver = _Saver(request.save, model.card.classes, model.clock.sample_rate, delay) if request.save else None
    for warning in plan.selection.warnings:
        observer.warn(warning)
    clock, listener, cause = _Clock(observer.warn), None, ""

    def start(block: Block) -> Listener:
        position = clock.resume(block)
        if cause:
            gap = {"gap_start": round(clock.position, 3), "gap_end": round(position, 3), "cause": cause}
            observer.record(gap | {"time": clock.time_of(clock.position)})
        audio = ToMono(plan.source.name, block.rate, model.clock.sample_rate, request.channel)
        keep = saver.from_position(position) if saver else lambda _: None
        return Listener(
            model, audio, plan.latency, plan.selection.thresholds, start=position, on_samples=keep
        )

    def emit(events: list[dict[str, Any]]) -> None:
        for event in events:
            if plan.source.is_live:
                event["time"] = clock.time_of(event["onset"])
            observer.record(event | ({"clip": str(saver.save(event))} if saver else {}))

    observer.say(f"Listening to {plan.source.name}.")
    try:
        for item in feed(plan.source, plan.stop.is_set):
            if isinstance(item, Drop):
                emit(listener.finish() if listener else [])
                listener, cause = None, item.cause
                observer.warn(f"{cause}; connecting again.")
                continue
            listener = listener or start(item)
            began, events = time.monotonic(), listener.push(item.samples)
            clock.heard(item, listener.position, time.monotonic() - began if plan.source.is_live else 0)
            emit(events)
    finally:
        emit(listener.finish() if listener else [])


class _Clock:
    """Ties positions in the audio to the time of day, and notices when detection cannot keep up."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self.position, self._warn = 0.0, warn
        # When position 0 was, by the monotonic clock. Audio is never early, so the earliest estimate is best.
        self._origin, self._arrived = math.inf, math.inf
        self._behind, self._warned = 0.0, -math.inf

    def resume(self, block: Block) -> float:
        """Where the first `block` of a connection starts. The time that nothing came is a gap."""
        return self.position + max(0, block.arrived - len(block.samples) / block.rate - self._arrived)

    def heard(self, block: Block, position: float, busy_seconds: float) -> None:
        seconds = len(block.samples) / block.rate
        self._origin = min(self._origin + CLOCK_DRIFT * seconds, block.arrived - position)
        self.position, self._arrived = position, block.arrived
        self._behind = max(0, self._behind + busy_seconds - seconds)
        if self._behind > BEHIND_SECONDS and time.monotonic() - self._warned > REMINDER_SECONDS:
            self._warned = time.monotonic()
            self._warn(f"Detection is {self._behind:.0f} s behind the audio; a longer --latency costs less.")

    def time_of(self, position: float) -> str:
        ago = timedelta(seconds=time.monotonic() - self._origin - position)
        return (datetime.now().astimezone() - ago).isoformat(timespec="milliseconds")


class _Saver:
    """Keeps the last audio, and writes each event's. Its end may come `delay` seconds before it is known."""

    def __init__(self, folder: Path, classes: list[str], rate: int, delay: float) -> None:
        self._folder, self._guard = folder, HEARD.claim(folder, Guard())
        self._names, self._rate = portable_names({label: label for label in classes}), rate
        self._kept, self._run = (
            round((LONGEST_SAVED_SECONDS + delay) * rate),
            f"{datetime.now():%Y%m%d-%H%M%S}-{os.getpid()}",
        )

    def from_position(self, position: float) -> Callable[[np.ndarray], None]:
        self._blocks: deque[np.ndarray] = deque()
        self._first = self._end = round(position * self._rate)
        return self._keep

    def _keep(self, samples: np.ndarray) -> None:
        while self._blocks and self._end - self._first - len(self._blocks[0]) > self._kept:
            self._first += len(self._blocks.popleft())
        self._blocks.append(samples)
        self._end += len(samples)

    def save(self, event: dict[str, Any]) -> Path:
        times = event["onset"] - PADDING_SECONDS, event["offset"] + PADDING_SECONDS
        first, end = (max(0, round(seconds * self._rate) - self._first) for seconds in times)
        path = (
            self._folder
            / self._names[event["event_label"]]
            / event_file(self._run, event["onset"], event["offset"])
        )
        self._guard.write(
            path, lossless_wav(np.concatenate(self._blocks)[first:end], self._rate), durable=False
        )
        return path
