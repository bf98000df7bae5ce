"""The page of what was found in some recordings. Its size does not grow with their length."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from sedcore.labels.table import Event, LabelTable
from sedcore.models.drift import Reading
from seqsed.reports.examples import clock_time, examples_of, spread
from seqsed.reports.html import render_page

BINS = 240
MOST_CELLS = 12_000
MOST_EXAMPLES, MOST_OF_A_CLASS, FEWEST_OF_A_CLASS = 100, 8, 1
LISTED_FILES = 100


def detections_page(
    table: LabelTable,
    seconds: Mapping[str, float],
    audio: Mapping[str, Path],
    sample_rate: int,
    skipped: Sequence[str],
    drift: Sequence[Reading],
) -> bytes:
    """The timeline lays the recordings end to end."""
    starts = dict(zip(table, accumulate((seconds[name] for name in table), initial=0.0), strict=False))
    total = sum(seconds[name] for name in table) or 1.0
    by_class: dict[str, list[tuple[str, Event]]] = defaultdict(list)
    for name, labels in table.items():
        for event in labels.events:
            by_class[event.label].append((name, event))
    bins = min(BINS, MOST_CELLS // max(1, len(by_class)))
    each = int(np.clip(MOST_EXAMPLES // max(1, len(by_class)), FEWEST_OF_A_CLASS, MOST_OF_A_CLASS))
    names, edges = list(starts), np.arange(bins) * total / bins
    bin_starts = zip(np.searchsorted(list(starts.values()), edges, side="right") - 1, edges, strict=True)
    classes = [
        {
            "label": label,
            "events": len(found),
            "files": len({name for name, _ in found}),
            "seconds": sum(event.offset - event.onset for _, event in found),
            "confidence": float(np.median([event.confidence or 0 for _, event in found])),
            "cells": _cells([(starts[n] + e.onset, starts[n] + e.offset) for n, e in found], total, bins),
            "examples": _examples([f for f in found if f[0] in audio], each, audio, sample_rate),
        }
        for label, found in sorted(by_class.items(), key=lambda item: (-len(item[1]), item[0]))
    ]
    busiest = sorted(table, key=lambda name: -len(table[name].events))[:LISTED_FILES]
    return render_page(
        "detections.html",
        classes=classes,
        bins=bins,
        places=[f"{names[i]}, {clock_time(edge - starts[names[i]])}" for i, edge in bin_starts if names],
        ticks=[clock_time(total * step / 4) for step in range(5)],
        recordings=len(table),
        length=clock_time(total if table else 0),
        files=[(name, clock_time(seconds[name]), Counter(table[name].labels)) for name in busiest],
        skipped=skipped,
        drifted=[reading for reading in drift if reading.drifted],
    )


def _cells(spans: Sequence[tuple[float, float]], total: float, bins: int) -> list[tuple[int, int]]:
    """Each bin that events touch, and how many do."""
    first, last = np.minimum(np.array(spans) * bins / total, bins - 1).astype(int).T
    counts = (np.bincount(first, minlength=bins + 1) - np.bincount(last + 1, minlength=bins + 1)).cumsum()
    return [(index, int(counts[index])) for index in np.flatnonzero(counts).tolist()]


def _examples(
    found: Sequence[tuple[str, Event]], count: int, audio: Mapping[str, Path], sample_rate: int
) -> list[dict[str, Any]]:
    """From the most confident to the least, so that a listener can choose a minimum confidence."""
    ranked = sorted(found, key=lambda item: -(item[1].confidence or 0))
    return examples_of([(name, audio[name], event) for name, event in spread(ranked, count)], sample_rate)
