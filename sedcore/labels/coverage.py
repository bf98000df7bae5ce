"""Which time in a partly labelled recording is known, and what of a detection may be judged there."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache

from sedcore.labels.table import ANY_CLASS, ClipLabels, Event, Status

type Interval = tuple[float, float]


class Intervals:
    """A union of stretches of time."""

    def __init__(self, stretches: Iterable[Interval]) -> None:
        self.joined: list[Interval] = []
        for start, end in sorted(stretches):
            if self.joined and start <= self.joined[-1][1]:
                self.joined[-1] = (self.joined[-1][0], max(end, self.joined[-1][1]))
            else:
                self.joined.append((start, end))

    def within(self, start: float, end: float) -> Iterator[Interval]:
        """Its parts from `start` to `end`."""
        for index in range(bisect_right(self.joined, start, key=lambda own: own[1]), len(self.joined)):
            if self.joined[index][0] >= end:
                return
            yield max(start, self.joined[index][0]), min(end, self.joined[index][1])

    def share_of(self, start: float, end: float) -> float:
        """How much of a stretch it covers, from 0 to 1. An instant counts as a microsecond."""
        end = max(end, start + 1e-6)
        return sum(last - first for first, last in self.within(start, end)) / (end - start)

    def without(self, other: Intervals) -> Intervals:
        edges = [-math.inf, *(edge for stretch in other.joined for edge in stretch), math.inf]
        gaps = zip(edges[::2], edges[1::2], strict=True)
        return Intervals(part for gap in gaps for part in self.within(*gap))


def _marked(labels: ClipLabels, label: str, *statuses: Status) -> list[Interval]:
    return [m[:2] for m in labels.marks if m.status in statuses and m.label in (label, ANY_CLASS)]


def known_time(labels: ClipLabels, label: str) -> Intervals:
    """Where the labels say whether the class `label` sounds. An event's own time is fully labelled."""
    covered = [
        *(event[:2] for event in labels.events),
        *_marked(labels, label, Status.ABSENT, Status.CHECKED),
    ]
    unsure = Intervals(_marked(labels, label, Status.UNSURE))
    return Intervals(covered if labels.is_partial else [(0, math.inf)]).without(unsure)


def known_seconds(labels: ClipLabels, seconds: float | None) -> float | None:
    """How much of a recording is known for some class. It is None if all is."""
    if not labels.has_unknown_time:
        return None
    classes = {ANY_CLASS, *(mark.label for mark in labels.marks if mark.status is not Status.UNSURE)}
    known = Intervals(stretch for label in classes for stretch in known_time(labels, label).joined)
    end = seconds or max((row[1] for row in (*labels.events, *labels.marks)), default=0)
    return sum(max(last - first, 1e-6) for first, last in known.within(0, end))


def judged(reference: ClipLabels, estimate: ClipLabels, *, trimmed: bool = False) -> ClipLabels:
    """The events of `estimate` that meet a true one of their class, or lie mostly in known time.

    If `trimmed`, it is the parts of every event that lie in known time.
    """
    if not reference.has_unknown_time:
        return estimate
    known = cache(lambda label: known_time(reference, label))
    true = cache(
        lambda label: Intervals(
            part for e in reference.events if e.label == label for part in known(label).within(*e[:2])
        )
    )
    if trimmed:
        events = [Event(*part, *e[2:]) for e in estimate.events for part in known(e.label).within(*e[:2])]
    else:
        events = [
            e
            for e in estimate.events
            if true(e.label).share_of(*e[:2]) or known(e.label).share_of(*e[:2]) >= 0.5
        ]
    return replace(estimate, events=tuple(sorted(events, key=lambda event: event[:3])))
