"""Detections under review, and the table of decisions, which is one of partial labels."""

import math
import random
import threading
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice, takewhile, zip_longest
from pathlib import Path
from typing import Literal, NamedTuple, Self

from filelock import FileLock
from pydantic import BaseModel, model_validator

from sedcore.labels.checks import label_key
from sedcore.labels.formats.tables import MAX_SECONDS
from sedcore.labels.table import ANY_CLASS, ClipLabels, Event, LabelKind, LabelTable, Mark, Status, classes_of
from seqsed.storage.label_project import ClassName
from seqsed.storage.table_file import TableFile, check_is_table

type Order = Literal["sample", "unsure", "sure", "time"]
# For 95% intervals.
DEVIATIONS = 1.96


class Detection(NamedTuple):
    name: str
    onset: float
    offset: float
    label: str


class Decision(BaseModel, frozen=True):
    """A detection that is `absent` may have the `label` of what sounded instead."""

    status: Literal["confirmed", "absent", "unsure"] | None = None
    label: ClassName | None = None

    @model_validator(mode="after")
    def _only_a_rejection_renames(self) -> Self:
        if self.label and self.status != Status.ABSENT:
            raise ValueError("only a rejected detection can have another label")
        return self


class Tally(NamedTuple):
    """One class. Only the `sampled` detections count for precision, and `right` of them are confirmed."""

    label: str
    detections: int
    reviewed: int
    sampled: int
    right: int
    interval: tuple[float, float]


def wilson_interval(right: int, count: int) -> tuple[float, float]:
    square = DEVIATIONS**2
    reach = DEVIATIONS * math.sqrt(right * (count - right) / max(1, count) + square / 4)
    return (right + square / 2 - reach) / (count + square), (right + square / 2 + reach) / (count + square)


class Review:
    def __init__(self, found: LabelTable, labels: Path, paths: dict[str, Path]) -> None:
        check_is_table(labels, "a review")
        self.file = TableFile(labels, LabelKind.TIMED, paths, with_status=True)
        self._threads, self._processes = threading.RLock(), FileLock(labels.with_name(f".{labels.name}.lock"))
        self.found = found
        self.confidences = {
            Detection(name, round(onset, 6), round(offset, 6), label): confidence
            for name, own in found.items()
            for onset, offset, label, confidence in own.events
        }
        self._lists = self._ordered()
        self._by_middle: dict[str, list[Detection]] = defaultdict(list)
        for detection in sorted(self.confidences, key=_middle):
            self._by_middle[detection.name].append(detection)
        self._stamp: object = "never read"
        self._statuses: dict[str, dict[Detection, Status]] = {}
        self._skipped: set[Detection] = set()
        self.statuses()

    def _ordered(self) -> dict[tuple[Order, str], list[Detection]]:
        """Each order, for every class and for `ANY_CLASS`. A sample of all takes the classes in turn."""
        by_time = sorted(self.confidences)
        sample = random.Random(0).sample(by_time, len(by_time))
        unsure = sorted(sample, key=lambda own: self.confidences[own] or 0)
        orders: dict[Order, list[Detection]] = {
            "time": by_time,
            "sample": sample,
            "unsure": unsure,
            "sure": unsure[::-1],
        }
        lists: dict[tuple[Order, str], list[Detection]] = defaultdict(list)
        for order, detections in orders.items():
            lists[order, ANY_CLASS] = detections
            for detection in detections:
                lists[order, detection.label].append(detection)
        self.classes = classes_of(self.found)
        turns = zip_longest(*(lists["sample", label] for label in self.classes))
        lists["sample", ANY_CLASS] = [detection for turn in turns for detection in turn if detection]
        return dict(lists)

    def statuses(self) -> dict[Detection, Status]:
        """Of each detection whose middle a row of the table covers, as an earlier model's rows may."""
        with self._threads:
            if (stamp := self.file.stamp()) != self._stamp:
                self._statuses, self._stamp = {name: self._covered(name) for name in self.file.table}, stamp
            return {detection: status for own in self._statuses.values() for detection, status in own.items()}

    def _covered(self, name: str) -> dict[Detection, Status]:
        labels, detections = self.file.table.get(name, ClipLabels(LabelKind.TIMED)), self._by_middle[name]
        statuses: dict[Detection, Status] = {}
        for onset, offset, label, status in [
            *labels.marks,
            *((*e[:3], Status.CONFIRMED) for e in labels.events),
        ]:
            inside = detections[
                bisect_left(detections, onset, key=_middle) : bisect_right(detections, offset, key=_middle)
            ]
            statuses |= {own: status for own in inside if label in (own.label, ANY_CLASS)}
        return statuses

    def upcoming(self, order: Order, label: str, count: int) -> list[Detection]:
        """The first that have no decision. Skipped ones come again once no other is left."""
        statuses = self.statuses()

        def waiting() -> Iterator[Detection]:
            return (own for own in self._lists.get((order, label), ()) if own not in statuses)

        if not (first := list(islice((own for own in waiting() if own not in self._skipped), count))):
            self._skipped.clear()
        return first or list(islice(waiting(), count))

    def skip(self, detection: Detection) -> None:
        self._skipped.add(detection)

    def tallies(self) -> list[Tally]:
        """A class's sample is the start of its random order, up to the first that has no decision.

        Decisions that were made in any other order thus cannot bias it.
        """
        statuses, tallies = self.statuses(), []
        reviewed = Counter(detection.label for detection in statuses)
        for label in self.classes:
            drawn = self._lists["sample", label]
            seen = takewhile(lambda own: own in statuses or own in self._skipped, drawn)
            sample = [
                status for own in seen if (status := statuses.get(own, Status.UNSURE)) is not Status.UNSURE
            ]
            right = sample.count(Status.CONFIRMED)
            tallies.append(
                Tally(
                    label,
                    len(drawn),
                    reviewed[label],
                    len(sample),
                    right,
                    wilson_interval(right, len(sample)),
                )
            )
        return tallies

    def known_classes(self) -> list[str]:
        with self._threads:
            return list(dict.fromkeys([*self.classes, *classes_of(self.file.table)]))

    def decision(self, detection: Detection) -> Decision:
        with self._threads:
            labels = self.file.table.get(detection.name, ClipLabels(LabelKind.TIMED))
        name, onset, offset, label = detection
        named = [event.label for event in labels.events if event[:2] == (onset, offset)]
        if label in named:
            return Decision(status="confirmed")
        if Mark(onset, offset, label, Status.ABSENT) not in labels.marks:
            return Decision(
                status="unsure" if Mark(onset, offset, label, Status.UNSURE) in labels.marks else None
            )
        others = (other for other in named if Detection(name, onset, offset, other) not in self.confidences)
        return Decision.model_construct(status="absent", label=next(others, None))

    def decide(self, detection: Detection, before: Decision, after: Decision) -> bool:
        """Save `after`. False, with no change, if someone else has decided otherwise since `before`."""
        name, onset, offset, label = detection
        with self._threads, self._processes:
            if after.label:
                spelt = next(
                    (c for c in self.known_classes() if label_key(c) == label_key(after.label)), after.label
                )
                after = (
                    Decision(status="confirmed") if spelt == label else Decision(status="absent", label=spelt)
                )
            if (now := self.decision(detection)) not in (before, after):
                return False
            labels = self.file.table.get(name, ClipLabels.timed([], is_partial=True))
            events = {
                e for e in labels.events if e[:2] != (onset, offset) or e.label not in (label, now.label)
            }
            marks = [mark for mark in labels.marks if mark[:3] != (onset, offset, label)]
            if not labels.is_partial:
                # Any row with a status would otherwise make the rest of a fully labelled recording unknown.
                marks.append(Mark(0, MAX_SECONDS, ANY_CLASS, Status.CHECKED))
            if heard := label if after.status == Status.CONFIRMED else after.label:
                events.add(Event(onset, offset, heard))
            if after.status and after.status != Status.CONFIRMED:
                marks.append(Mark(onset, offset, label, Status(after.status)))
            self.statuses()
            self.file.save(
                {name: ClipLabels.timed(events, "", marks, is_partial=True) if events or marks else None}
            )
            self._statuses[name], self._stamp = self._covered(name), self.file.stamp()
        return True


def _middle(detection: Detection) -> float:
    return (detection.onset + detection.offset) / 2
