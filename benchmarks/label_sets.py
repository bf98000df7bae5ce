"""The labels that a benchmark trains on, each made from a training split's true times."""

import random
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

from sedcore.audio.probe import probe
from sedcore.labels.coverage import Intervals
from sedcore.labels.read import read_labels
from sedcore.labels.table import ClipLabels, LabelKind, LabelTable, Mark, Status, classes_of, reduce_table

TIMED_CLIPS, FEW_CLIPS = 5, 12
ABSENT_STRETCHES, ABSENT_SECONDS = 6, 4
EXAMPLE_COUNTS = (5, 10, 20, 50)


def _timed(split: Path) -> LabelTable:
    return read_labels(split / "strong.tsv")


def _order(split: Path) -> LabelTable:
    return read_labels(split / "sequence.tsv")


def _spaced(table: LabelTable, count: int) -> LabelTable:
    names = sorted(table)
    return {name: table[name] for name in (names[index * len(names) // count] for index in range(count))}


def _shuffled(split: Path) -> LabelTable:
    table = _order(split)
    return dict(zip(table, random.Random(0).sample(list(table.values()), len(table)), strict=True))


def _examples(split: Path, count: int) -> LabelTable:
    """Timed clips that give each class up to `count` events."""
    taken, table = Counter[str](), {}
    for name, labels in sorted(_timed(split).items()):
        if labels.events and max((taken + Counter(labels.labels)).values()) <= count:
            taken.update(labels.labels)
            table[name] = labels
    return table


def _partial(split: Path) -> LabelTable:
    """Every third event is confirmed, and in each recording a few stretches are absent, each of one class."""
    table, rng = _timed(split), random.Random(0)
    classes, rows = classes_of(table), [(name, event) for name, own in table.items() for event in own.events]
    for name, labels in table.items():
        seconds, marks = probe(split / "audio" / name)[0], list[Mark]()
        while len(marks) < ABSENT_STRETCHES:
            start, label = round(rng.uniform(0, seconds - ABSENT_SECONDS), 2), rng.choice(classes)
            if not Intervals(e[:2] for e in labels.events if e.label == label).share_of(
                start, start + ABSENT_SECONDS
            ):
                marks.append(Mark(start, start + ABSENT_SECONDS, label, Status.ABSENT))
        table[name] = ClipLabels.timed((event for own, event in rows[::3] if own == name), "", marks, True)
    return table


# Each gives one table for each kind of label that it holds.
LABEL_SETS: dict[str, Callable[[Path], list[LabelTable]]] = {
    "order": lambda split: [_order(split)],
    "five": lambda split: [_order(split), _spaced(_timed(split), TIMED_CLIPS)],
    "timed": lambda split: [_timed(split)],
    "tags": lambda split: [reduce_table(_order(split), LabelKind.TAGS)],
    "shuffled": lambda split: [_shuffled(split)],
    "few": lambda split: [_spaced(_order(split), FEW_CLIPS)],
    "partial": lambda split: [_partial(split)],
    **{f"{n}-each": partial(lambda split, count: [_examples(split, count)], count=n) for n in EXAMPLE_COUNTS},
}
