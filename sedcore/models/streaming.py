"""The streaming detector: samples go in, in pieces of any size, and finished events come out."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import starmap
from typing import NamedTuple

import numpy as np

from sedcore.base.errors import InputError
from sedcore.features.excerpts import Excerpter, Place
from sedcore.labels.table import ClipLabels, Event
from sedcore.models.event_model import EventModel, Features
from sedcore.models.joining import Committer, Joiner, Stitcher

LIVE_LATENCY = 1.8
# Of a latency: the most that goes to context after an event, and the part left for an end that moves.
CONTEXT_SHARE, SLACK_SHARE = 0.65, 0.12
FEWEST_LATENCY_FRAMES = 8
# An excerpt holds at most this many of the network's windows' lengths.
LIVE_WINDOWS = 1.25


class Excerpt(NamedTuple):
    """`features` computes them, so that another thread can. `place` is in seconds."""

    features: Callable[[], Features]
    place: Place
    seconds: float


class EventStream:
    """Detects in one recording, as mono samples at the model's rate. How they are divided never matters.

    With a `latency`, an event comes out within that many seconds of audio after its end. With None, it may
    take minutes, but the network reads each frame about once, and with context on both sides.

    Example:
        >>> stream = EventStream(model, latency=1.8)
        >>> events = [event for block in blocks for event in stream.push(block)] + stream.finish()
    """

    def __init__(self, model: EventModel, latency: float | None = None) -> None:
        self.model, settings, frame = model, model.network_settings, model.clock.frame_seconds
        windows = settings.windows
        self._joiner: Joiner = Stitcher()
        # As `Excerpter` takes them. Whole steps of the windows make overlapping excerpts agree.
        self.frames = (windows.excerpt_steps * windows.step, windows.step, windows.step, windows.step)
        if latency is not None:
            if (frames := latency / frame) < FEWEST_LATENCY_FRAMES:
                raise InputError(f"latency: this model needs at least {FEWEST_LATENCY_FRAMES * frame:.3g} s")
            after, slack = (
                min(windows.margin, int(CONTEXT_SHARE * frames)),
                min(windows.margin, SLACK_SHARE * frames),
            )
            core = min(windows.step, int(frames - after - slack))
            longest = min(settings.longest_whole - 1, int(LIVE_WINDOWS * windows.length))
            self.frames = (core, longest - core - after, after, 0)
            self._joiner = Committer(
                slack * frame, overlap=getattr(model.card.recipe.decoder, "overlap", True)
            )
        self._excerpter = Excerpter(*(count * model.clock.hop for count in self.frames))

    def push(self, samples: np.ndarray) -> list[Event]:
        """The events that these samples finish."""
        return self._events(self._excerpter.push(samples))

    def finish(self) -> list[Event]:
        """The rest, with any that is still open ended here."""
        samples, place = self._excerpter.finish()
        return self._events([(samples, place)] if len(samples) else [])

    def _events(self, excerpts: Iterable[tuple[np.ndarray, Place]]) -> list[Event]:
        events = []
        for excerpt in starmap(self._excerpt, excerpts):
            ((found, _),) = self.model.detect([excerpt.features()])
            events += self.join(excerpt.place, found)
        return events

    # The two halves of `push`, for a caller that runs the model on many recordings' excerpts at once.

    def excerpts(self, blocks: Iterable[np.ndarray]) -> Iterator[Excerpt]:
        return starmap(self._excerpt, self._excerpter.excerpts(blocks))

    def join(self, place: Place, found: ClipLabels) -> list[Event]:
        return self._joiner.add(place, found)

    def _excerpt(self, samples: np.ndarray, place: Place) -> Excerpt:
        rate = self.model.clock.sample_rate
        return Excerpt(partial(self.model.features, samples), place.scaled(1 / rate), len(samples) / rate)
