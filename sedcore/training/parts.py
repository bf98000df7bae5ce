"""Long recordings as parts of clip length, so that even one recording can both train and validate."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from sedcore.audio.probe import Clip
from sedcore.labels.coverage import known_seconds
from sedcore.labels.table import ClipLabels, Event, LabelKind, LabelTable, Mark

PART_SECONDS = 30
# A cut may move this far to fall between events.
LEEWAY_SECONDS = 10


def parts_of(clip: Clip, events: Sequence[Event] = ()) -> list[Clip]:
    count = round(clip.seconds / PART_SECONDS)
    if count < 2:
        return [clip]
    reached = np.maximum.accumulate([0, *(event.offset for event in events)])
    onsets = np.array([*(event.onset for event in events), clip.seconds])
    is_gap = onsets >= reached
    gap_starts, gap_ends = reached[is_gap], onsets[is_gap]
    margins = np.minimum((gap_ends - gap_starts) / 2, 1)

    def cut_near(time: float) -> float:
        next_gap = int(np.searchsorted(gap_starts, time))
        near = slice(max(0, next_gap - 1), next_gap + 1)
        places = np.clip(time, gap_starts[near] + margins[near], gap_ends[near] - margins[near])
        best = min(places.tolist(), key=lambda place: abs(place - time), default=time)
        return round(best if abs(best - time) < LEEWAY_SECONDS else time, 3)

    cuts = [0.0, *(cut_near(clip.seconds * index / count) for index in range(1, count)), clip.seconds]
    return [replace(clip, name=f"{clip.name}#t={a:g}", start=a, seconds=b - a) for a, b in pairwise(cuts)]


def in_parts(clips: Sequence[Clip], table: LabelTable) -> tuple[list[Clip], LabelTable]:
    """Only timed labels can be cut. Parts in which nothing is known are left out."""
    all_parts, labels = [], {}
    for clip in clips:
        given = table[clip.name]
        parts = parts_of(clip, given.events) if given.kind is LabelKind.TIMED else [clip]
        all_parts += parts
        if len(parts) == 1:
            labels[clip.name] = given
            continue
        starts, events = [part.start for part in parts], [list[Event]() for _ in parts]
        for onset, offset, label, _ in given.events:
            first = bisect(starts, onset) - 1
            for index in range(first, max(first + 1, bisect(starts, offset - 1e-6))):
                start, seconds = starts[index], parts[index].seconds
                events[index].append(Event(max(0, onset - start), min(seconds, offset - start), label))
        for part, own in zip(parts, events, strict=True):
            labels[part.name] = ClipLabels.timed(own, given.origin, _marks_in(part, given), given.is_partial)
    known = [part for part in all_parts if known_seconds(labels[part.name], part.seconds) != 0]
    return known, {part.name: labels[part.name] for part in known}


def _marks_in(part: Clip, given: ClipLabels) -> list[Mark]:
    return [
        mark._replace(
            onset=max(0, mark.onset - part.start), offset=min(part.seconds, mark.offset - part.start)
        )
        for mark in given.marks
        if mark.onset < part.start + part.seconds and mark.offset > part.start
    ]
