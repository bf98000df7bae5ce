"""Detection in audio that comes in pieces, for `listen`, `serve` and the Python API alike."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from sedcore.audio.read import ToMono
from sedcore.labels.table import ClipLabels, Event, confident
from sedcore.models.decoding.search import compile_search
from sedcore.models.event_model import EventModel
from sedcore.models.streaming import EventStream


def records(events: Iterable[Event], thresholds: Mapping[str, float]) -> list[dict[str, Any]]:
    """The events that reach their thresholds, in order of onset, as JSON has them."""
    return [
        {
            "onset": round(onset, 6),
            "offset": round(offset, 6),
            "event_label": label,
            "confidence": round(confidence or 0, 4),
        }
        for onset, offset, label, confidence in confident({"": ClipLabels.timed(events)}, thresholds)[
            ""
        ].events
    ]


def warmed(model: EventModel) -> EventModel:
    """The first detection compiles and allocates, which nobody's audio should wait for."""
    compile_search()
    noise = np.random.default_rng(0).normal(0, 0.01, 50 * model.clock.hop).astype(np.float32)
    list(model.detect([model.features(noise)]))
    return model


class Listener:
    """Unbroken audio that begins at `start` seconds. `on_samples` gets it at the model's rate."""

    def __init__(
        self,
        model: EventModel,
        audio: ToMono,
        latency: float | None,
        thresholds: Mapping[str, float],
        *,
        start: float = 0,
        on_samples: Callable[[np.ndarray], None] = lambda _: None,
    ) -> None:
        self._stream, self._audio, self._thresholds = EventStream(model, latency), audio, thresholds
        self.start, self._on_samples = start, on_samples

    @property
    def position(self) -> float:
        """The time, in seconds, that the audio has reached."""
        return self.start + self._audio.count / self._audio.native_rate

    def push(self, block: np.ndarray) -> list[dict[str, Any]]:
        """The events that a block of shape (samples, channels) finishes."""
        return self._records(self._detect(self._audio.push(block)) if len(block) else [])

    def finish(self) -> list[dict[str, Any]]:
        events = [event for samples in self._audio.finish() for event in self._detect(samples)]
        return self._records(events + self._stream.finish())

    def _detect(self, samples: np.ndarray) -> list[Event]:
        self._on_samples(samples)
        return self._stream.push(samples)

    def _records(self, events: list[Event]) -> list[dict[str, Any]]:
        return records(
            (Event(self.start + e.onset, self.start + e.offset, *e[2:]) for e in events), self._thresholds
        )
