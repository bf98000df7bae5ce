"""The page of what was found in some recordings. Its size does not grow with their length."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import timedelta
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from sedcore.audio.read import read_audio
from sedcore.base.errors import collected
from sedcore.labels.table import Event, LabelTable
from sedcore.models.drift import Reading
from seqsed.reports.html import data_uri, playable, render_page
from seqsed.reports.spectrogram import spectrogram_jpeg

BINS = 240
MOST_CELLS = 12_000
MOST_EXAMPLES, MOST_OF_A_CLASS, FEWEST_OF_A_CLASS = 100, 8, 1
EXAMPLE_SECONDS, CONTEXT_SECONDS = 4.0, 0.4
LISTED_FILES = 100


def clock_time(seconds: float) -> str:
    return f"{timedelta(seconds=int(seconds))}.{int(seconds % 1 * 10)}"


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
    ranked, examples = sorted(found, key=lambda item: -(item[1].confidence or 0)), []
    for index in np.linspace(0, len(ranked) - 1, min(count, len(ranked))).round().astype(int):
        name, event = ranked[index]
        start = max(0.0, event.onset - CONTEXT_SECONDS)
        length = min(EXAMPLE_SECONDS, event.offset + CONTEXT_SECONDS - start)
        # An inbox's files may be gone by now.
        with collected([]):
            samples = read_audio(audio[name], sample_rate=sample_rate, start=start, max_seconds=length)
            length = len(samples) / sample_rate
            examples.append(
                {
                    "place": f"{name}, {clock_time(event.onset)}",
                    "confidence": event.confidence or 0,
                    "span": ((event.onset - start) / length, min(1, (event.offset - start) / length)),
                    "picture": data_uri("image/jpeg", spectrogram_jpeg(samples, sample_rate, 200, 80)),
                    "sound": playable(samples, sample_rate),
                }
            )
    return examples
