"""Segment- and event-based counts, from sed_eval.

sed_eval's time grows with the number of classes and the square of the number of events. So it is
given a recording in independent pieces, each with only the classes present.
"""

import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from sedcore.labels.table import Event
from sedcore.metrics.counts import ALL, Counts, ScoringSettings

with warnings.catch_warnings(action="ignore"):
    from sed_eval.sound_event import EventBasedMetrics, SegmentBasedMetrics

PIECE_SEGMENTS = 256
PIECE_EVENTS = 12
type Piece = tuple[list[Event], list[Event]]


def segment_counts(
    reference: Sequence[Event], estimate: Sequence[Event], settings: ScoringSettings
) -> Counts:
    pieces: dict[int, Piece] = defaultdict(lambda: ([], []))
    for side, events in enumerate((reference, estimate)):
        for event in events:
            first = math.floor(event.onset / settings.segment_seconds)
            end = math.ceil(event.offset / settings.segment_seconds)
            for index in range(first // PIECE_SEGMENTS, math.ceil(end / PIECE_SEGMENTS)):
                start = index * PIECE_SEGMENTS
                part = Event(max(first - start, 0), min(end - start, PIECE_SEGMENTS), event.label)
                pieces[index][side].append(part)
    return _count("segment", pieces.values(), "S", lambda labels: SegmentBasedMetrics(labels, 1.0))


def event_counts(reference: Sequence[Event], estimate: Sequence[Event], settings: ScoringSettings) -> Counts:
    sided = [(0, event) for event in reference] + [(1, event) for event in estimate]
    pieces: list[Piece] = [([], [])]
    previous = 0.0
    for side, event in sorted(sided, key=lambda item: item[1].onset):
        # No match or substitution crosses a gap between onsets that is wider than the collar.
        if event.onset - previous > settings.collar and sum(map(len, pieces[-1])) >= PIECE_EVENTS:
            pieces.append(([], []))
        pieces[-1][side].append(event)
        previous = event.onset

    def scorer(labels: list[str]) -> Any:
        return EventBasedMetrics(labels, t_collar=settings.collar, percentage_of_length=settings.offset_share)

    return _count("event", pieces, "Nsubs", scorer)


def _count(
    measure: str, pieces: Iterable[Piece], substitutions: str, make_scorer: Callable[[list[str]], Any]
) -> Counts:
    counts = Counts({(measure, ALL, "files"): 1})
    for piece in pieces:
        # sed_eval would drop a class named "none", so it sees numbers.
        labels = sorted({event.label for events in piece for event in events})
        alias = {label: str(index) for index, label in enumerate(labels)}
        if not labels:
            continue
        scorer = make_scorer(list(alias.values()))
        true, found = (
            [{"onset": a, "offset": b, "event_label": alias[c]} for a, b, c, _ in s] for s in piece
        )
        scorer.evaluate(true, found)
        counts[measure, ALL, "substituted"] += int(scorer.overall[substitutions])
        for label in labels:
            for quantity, name in [("reference", "Nref"), ("estimated", "Nsys"), ("correct", "Ntp")]:
                counts[measure, label, quantity] += int(scorer.class_wise[alias[label]][name])
    return counts
