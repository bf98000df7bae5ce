"""Counts for one clip. Adding them over any split of a corpus gives the corpus's counts."""

from collections import Counter
from collections.abc import Sequence

from pydantic import Field
from rapidfuzz.distance import Levenshtein

from sedcore.base.settings import Settings
from sedcore.labels.table import ClipLabels, Event, LabelKind

# Keyed by measure, class and quantity. The class is ALL for counts that belong to none.
Counts = Counter[tuple[str, str, str]]
ALL = ""
NOTHING = ""


class ScoringSettings(Settings):
    segment_seconds: float = Field(1.0, ge=0.001)
    collar: float = Field(0.2, gt=0, description="Seconds allowed on an onset, and at least on an offset")
    offset_share: float = Field(0.2, ge=0, le=1, description="Allowed on an offset, as a share of the length")


def order_counts(reference: ClipLabels, estimate: ClipLabels) -> Counts:
    """The counts that need no times: tags and, if both sides have an order, edits to the sequence."""
    counts = Counts({("files", ALL, "count"): 1})
    true, found = set(reference.labels), set(estimate.labels)
    for quantity, labels in [("reference", true), ("estimated", found), ("correct", true & found)]:
        counts.update(("tagging", label, quantity) for label in labels)
    if LabelKind.TAGS not in (reference.kind, estimate.kind):
        counts["sequence", ALL, "files"] = 1
        counts["sequence", ALL, "reference"] = len(reference.labels)
        counts["sequence", ALL, "edits"] = Levenshtein.distance(reference.labels, estimate.labels)
        spikes = estimate.tokens if estimate.kind is LabelKind.TIMED else ()
        counts["sequence", ALL, "spikes"] = len(spikes)
        counts["sequence", ALL, "spike_edits"] = Levenshtein.distance(reference.labels, spikes)
    return counts


def _active_microseconds(events: Sequence[Event], limit: float) -> int:
    total = reached = 0.0
    for onset, offset in sorted((min(event.onset, limit), min(event.offset, limit)) for event in events):
        total += max(0.0, offset - max(onset, reached))
        reached = max(reached, offset)
    return round(total * 1e6)


def activity_counts(
    reference: Sequence[Event], estimate: Sequence[Event], seconds: float | None, known: float | None = None
) -> Counts:
    """Foreground against background, whatever the class, in a clip of which `known` seconds are labelled."""
    both = [*reference, *estimate]
    seconds = seconds or max((event.offset for event in both), default=0.0)
    true, found, either = (_active_microseconds(events, seconds) for events in (reference, estimate, both))
    quantities = {"reference": true, "estimated": found, "correct": true + found - either}
    quantities["total"] = round((seconds if known is None else known) * 1e6)
    return Counts({("activity", ALL, quantity): value for quantity, value in quantities.items()})


def confusion_counts(reference: Sequence[Event], estimate: Sequence[Event]) -> Counts:
    """Each true event against the class that covers most of it. Events that meet none face NOTHING."""
    counts = Counts()
    upcoming, met = list(reversed(estimate)), set()
    near: list[Event] = []
    for event in reference:
        while upcoming and upcoming[-1].onset < event.offset:
            near.append(upcoming.pop())
        near = [found for found in near if found.offset > event.onset]
        cover: dict[str, float] = {}
        for found in near:
            if (shared := min(found.offset, event.offset) - max(found.onset, event.onset)) > 0:
                cover[found.label] = cover.get(found.label, 0) + shared
                met.add(found)
        # Where sounds overlap, a true event is not confused with its neighbour if it is half found itself.
        is_found = cover.get(event.label, 0) > (event.offset - event.onset) / 2
        best = event.label if is_found else max(cover, key=cover.__getitem__, default=NOTHING)
        counts["confusion", event.label, best] += 1
    counts.update(("confusion", NOTHING, found.label) for found in estimate if found not in met)
    return counts
