"""The page of what was found in some recordings. Its size does not grow with their length."""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from sedcore.base.objects.path import ObjectPath
from sedcore.labels.table import ClipLabels, Event
from sedcore.models.drift import Reading
from seqsed.reports.examples import clock_time, examples_of, spread
from seqsed.reports.html import render_page

BINS, MOST_MARKS = 500, 6000
# A page with no more events than this holds the sound of each. Otherwise it holds a sample.
MOST_EXAMPLES, EXAMPLES_OF_A_CLASS = 100, (1, 8)
LISTED_FILES = 100

type Found = tuple[str, Event]


def detections_page(
    table: Mapping[str, ClipLabels],
    seconds: Mapping[str, float],
    audio: Mapping[str, Path],
    sample_rate: int,
    skipped: Sequence[str],
    drift: Sequence[Reading],
    folder: Path,
) -> bytes:
    """The timeline lays the recordings end to end. The page, which goes in `folder`, links to their files."""
    starts = dict(zip(table, accumulate((seconds[name] for name in table), initial=0.0), strict=False))
    total = sum(seconds[name] for name in table) or 1.0
    by_class: dict[str, list[Found]] = defaultdict(list)
    for name, labels in table.items():
        for event in labels.events:
            by_class[event.label].append((name, event))
    holds_all = sum(map(len, by_class.values())) <= MOST_EXAMPLES
    each = MOST_EXAMPLES if holds_all else int(np.clip(MOST_EXAMPLES // len(by_class), *EXAMPLES_OF_A_CLASS))
    bin_seconds = 0 if holds_all else total / min(BINS, max(1, MOST_MARKS // len(by_class)))
    classes, linked = list[dict[str, Any]](), set[str]()
    for label, found in sorted(by_class.items(), key=lambda item: (-len(item[1]), item[0])):
        # From the most confident to the least, so that a listener can choose a minimum confidence.
        found.sort(key=lambda own: -(own[1].confidence or 0))
        shown = spread([(name, audio[name], event) for name, event in found if name in audio], each)
        examples = [
            own | {"id": f"e{len(classes)}-{i}"} for i, own in enumerate(examples_of(shown, sample_rate))
        ]
        marks = _marks(found, starts, bin_seconds, examples)
        linked.update(mark["name"] for mark in marks if not mark["example"])
        classes.append(
            {
                "label": label,
                "events": len(found),
                "files": len({name for name, _ in found}),
                "seconds": sum(event.offset - event.onset for _, event in found),
                "confidence": float(np.median([event.confidence or 0 for _, event in found])),
                "marks": marks,
                "examples": examples,
            }
        )
    busiest = sorted(table, key=lambda name: -len(table[name].events))[:LISTED_FILES]
    return render_page(
        "detections.html",
        classes=classes,
        total=total,
        links={
            n: quote(os.fsencode(os.path.relpath(str(audio[n]), str(folder)).replace(os.sep, "/")))
            for n in sorted(linked & audio.keys())
            if isinstance(audio[n], ObjectPath) == isinstance(folder, ObjectPath)
        },
        ticks=[clock_time(total * step / 4) for step in range(5)],
        recordings=len(table),
        length=clock_time(total if table else 0),
        files=[(name, clock_time(seconds[name]), Counter(table[name].labels)) for name in busiest],
        skipped=skipped,
        drifted=[reading for reading in drift if reading.drifted],
    )


def _marks(
    ranked: Sequence[Found],
    starts: Mapping[str, float],
    bin_seconds: float,
    examples: Sequence[dict[str, Any]],
) -> list[dict[str, Any]]:
    """A mark for the first of `ranked` in each bin, which counts the rest. With no bins, each has one."""
    held = {(example["name"], example["event"]): example["id"] for example in examples}
    marks: dict[float, dict[str, Any]] = {}
    for index, (name, event) in enumerate(ranked):
        place = starts[name] + event.onset
        if (key := place // bin_seconds if bin_seconds else index) not in marks:
            example = held.get((name, event), "")
            marks[key] = {
                "name": name,
                "event": event,
                "place": place,
                "time": clock_time(event.onset),
                "example": example,
                "count": 0,
            }
        marks[key]["count"] += 1
    return list(marks.values())
