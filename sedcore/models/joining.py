"""One recording's events from those of its overlapping excerpts, whose places are in seconds."""

from typing import Protocol

from sedcore.features.excerpts import Place
from sedcore.labels.table import ClipLabels, Event


class Joiner(Protocol):
    def add(self, place: Place, found: ClipLabels) -> list[Event]:
        """Take the next excerpt's events. Returns those of the recording that are now final."""


def _shifted(place: Place, found: ClipLabels) -> list[Event]:
    return [
        Event(round(place.start + e.onset, 6), round(place.start + e.offset, 6), *e[2:]) for e in found.events
    ]


def _centre(event: Event) -> float:
    return (event.onset + event.offset) / 2


class Stitcher:
    """For long cores. Events of one class that cross an edge from both sides become one.

    If only one side has such an event, it is kept if most of it lies on that side.
    """

    def __init__(self) -> None:
        self._crossing: dict[str, Event] = {}

    def add(self, place: Place, found: ClipLabels) -> list[Event]:
        if place == Place():
            return list(found.events)
        arriving, self._crossing, events = self._crossing, {}, []
        for event in _shifted(place, found):
            if event.offset <= place.core_start or event.onset >= place.core_end:
                continue
            if event.onset < place.core_start:
                if event.label in arriving:
                    event = _joined(arriving.pop(event.label), event, place.core_start)
                elif _centre(event) < place.core_start:
                    continue
            if event.offset > place.core_end:
                self._crossing[event.label] = event
            else:
                events.append(event)
        return events + [event for event in arriving.values() if _centre(event) < place.core_start]


def _joined(before: Event, after: Event, edge: float) -> Event:
    share = (edge - before.onset) / (after.offset - before.onset)
    confidence = share * (before.confidence or 0) + (1 - share) * (after.confidence or 0)
    return Event(before.onset, after.offset, before.label, confidence)


class Committer:
    """For short cores, whose events stitching would break up. An event is final once it ends in a core.

    Neighbouring excerpts may disagree on that end, so it may lie `slack` seconds before the core, as long
    as the event has not been given already. Unless events may `overlap`, that holds across classes.
    """

    def __init__(self, slack: float, *, overlap: bool) -> None:
        self._slack, self._overlap = slack, overlap
        self._given_until: dict[str, float] = {}
        self._open: list[Event] = []

    def add(self, place: Place, found: ClipLabels) -> list[Event]:
        earlier, self._open, events = self._open, [], []
        for event in _shifted(place, found):
            if event.onset <= place.start + self._slack:
                # It may have begun before this excerpt did.
                begun = [e.onset for e in earlier if e.label == event.label and e.onset < event.offset]
                event = event._replace(onset=min([event.onset, *begun]))
            track = event.label if self._overlap else ""
            given_until = self._given_until.get(track, 0)
            if event.offset > place.core_end:
                self._open.append(event)
            elif (
                event.offset > max(place.core_start - self._slack, given_until)
                and _centre(event) >= given_until
            ):
                events.append(event._replace(onset=max(event.onset, given_until)))
                self._given_until[track] = event.offset
        return events
