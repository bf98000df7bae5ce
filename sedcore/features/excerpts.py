"""Cutting a long recording into overlapping excerpts, and joining their events again."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sedcore.labels.table import ClipLabels, Event, LabelKind


class Place(NamedTuple):
    """Where an excerpt starts in its recording, and its core: the part that it answers for."""

    start: float = 0
    core_start: float = 0
    core_end: float = math.inf

    @property
    def is_last(self) -> bool:
        return self.core_end == math.inf

    def scaled(self, factor: float) -> Place:
        return Place(*(factor * position for position in self))

    def core(self, step: float) -> slice:
        """The core's rows in an array that has one for each `step` of the excerpt."""
        first, end = ((edge - self.start) / step for edge in (self.core_start, self.core_end))
        return slice(round(first), None if self.is_last else round(end))


def overlapping(blocks: Iterable[np.ndarray], core: int, margin: int) -> Iterator[tuple[np.ndarray, Place]]:
    """Excerpts whose cores tile the rows of `blocks`. A recording of about one core stays whole."""
    held, start, first = np.empty(0), 0, 0
    for block in blocks:
        held = np.concatenate([held, block]) if len(held) else block
        while start + len(held) > first + core + 2 * margin:
            yield held[: first + core + margin - start], Place(start, first, first + core)
            first += core
            held, start = held[first - margin - start :], first - margin
    yield held, Place(start, first)


def stitch(parts: Sequence[tuple[Place, ClipLabels]]) -> ClipLabels:
    """One recording's events from those of its excerpts, whose places are in seconds.

    Events of one class that cross an edge from both sides become one. If only one side has such an
    event, it is kept if most of it lies on that side.
    """
    if len(parts) == 1:
        return parts[0][1]
    events: list[Event] = []
    crossing: dict[str, Event] = {}
    for place, found in parts:
        arriving, crossing = crossing, {}
        for onset, offset, label, confidence in found.events:
            event = Event(round(place.start + onset, 6), round(place.start + offset, 6), label, confidence)
            if event.offset <= place.core_start or event.onset >= place.core_end:
                continue
            if event.onset < place.core_start:
                if label in arriving:
                    event = _joined(arriving.pop(label), event, place.core_start)
                elif _centre(event) < place.core_start:
                    continue
            if event.offset > place.core_end:
                crossing[label] = event
            else:
                events.append(event)
        events += [event for event in arriving.values() if _centre(event) < place.core_start]
    events.sort(key=lambda event: event[:3])
    has_spikes = any(found.tokens for _, found in parts)
    return ClipLabels(LabelKind.TIMED, tuple(events), tuple(e.label for e in events if has_spikes))


def _centre(event: Event) -> float:
    return (event.onset + event.offset) / 2


def _joined(before: Event, after: Event, edge: float) -> Event:
    share = (edge - before.onset) / (after.offset - before.onset)
    confidence = share * (before.confidence or 0) + (1 - share) * (after.confidence or 0)
    return Event(before.onset, after.offset, before.label, confidence)
