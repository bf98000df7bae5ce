"""The one label table: what is known about each clip."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from operator import itemgetter
from typing import NamedTuple

from sedcore.base.errors import InputError, collected

START, END = "_s", "_e"
ANY_CLASS = ""


class LabelKind(StrEnum):
    """From richest to poorest: each kind can be reduced to those after it."""

    TIMED = "timed"
    BOUNDARIES = "boundaries"
    SEQUENCE = "sequence"
    TAGS = "tags"

    def gives(self, other: LabelKind) -> bool:
        return _RANKS[self] <= _RANKS[other]


_RANKS = {kind: rank for rank, kind in enumerate(LabelKind)}


class Format(StrEnum):
    TSV = "tsv"
    CSV = "csv"
    JSON = "json"
    AUDACITY = "audacity"
    RAVEN = "raven"
    JAMS = "jams"
    TEXTGRID = "textgrid"


class Event(NamedTuple):
    onset: float
    offset: float
    label: str
    confidence: float | None = None


class Selection(Event):
    """An event that keeps the other cells of its row, by Raven's headings: its band, notes and so on."""

    details: dict[str, str]

    @classmethod
    def of(cls, event: Event, details: dict[str, str]) -> Selection:
        selection = cls(*event)
        selection.details = details
        return selection


class Status(StrEnum):
    """What a row of a timed table says. A row with none is an event."""

    CONFIRMED = "confirmed"
    ABSENT = "absent"
    UNSURE = "unsure"
    CHECKED = "checked"


class Mark(NamedTuple):
    """A stretch that is not an event. With no `label`, it is about every class."""

    onset: float
    offset: float
    label: str
    status: Status


@dataclass(frozen=True)
class ClipLabels:
    """Timed labels fill `events`. The other kinds fill `tokens` and hold no times at all.

    A CTC model's detections have both: their `tokens` are its spikes. An alignment has a `confidence`
    that the clip's labels are right. In a clip that `is_partial`, time that no event or mark covers is
    unknown, and not background.
    """

    kind: LabelKind
    events: tuple[Event, ...] = ()
    tokens: tuple[str, ...] = ()
    origin: str = field(default="", compare=False)
    confidence: float | None = None
    marks: tuple[Mark, ...] = ()
    is_partial: bool = False

    @classmethod
    def timed(
        cls, events: Iterable[Event], origin: str = "", marks: Iterable[Mark] = (), is_partial: bool = False
    ) -> ClipLabels:
        ordered, marks = tuple(sorted(events, key=itemgetter(0, 1, 2))), tuple(sorted(set(marks)))
        return cls(LabelKind.TIMED, ordered, origin=origin, marks=marks, is_partial=is_partial)

    @property
    def has_unknown_time(self) -> bool:
        return self.is_partial or bool(self.marks)

    @property
    def labels(self) -> tuple[str, ...]:
        """One label for each event in order of onset, or for each tag."""
        if self.kind is LabelKind.TIMED:
            return tuple(event.label for event in self.events)
        if self.kind is LabelKind.BOUNDARIES:
            return tuple(token.removesuffix(START) for token in self.tokens if token.endswith(START))
        return self.tokens

    def reduced_to(self, kind: LabelKind) -> ClipLabels:
        if kind is self.kind:
            return self
        if not self.kind.gives(kind):
            raise InputError(f"{self.origin}: {kind} labels are needed, but these are {self.kind} labels")
        if self.has_unknown_time:
            raise InputError(
                f"{self.origin}: the recording is only partly labelled, so it has no {kind} labels"
            )
        if kind is LabelKind.BOUNDARIES:
            tokens = _boundary_tokens(self.events)
        else:
            tokens = self.labels if kind is LabelKind.SEQUENCE else tuple(sorted(set(self.labels)))
        return ClipLabels(kind, tokens=tokens, origin=self.origin)


type LabelTable = dict[str, ClipLabels]


def reduce_table(table: LabelTable, kind: LabelKind) -> LabelTable:
    return {name: labels.reduced_to(kind) for name, labels in table.items()}


def poorest_kind(table: LabelTable) -> LabelKind:
    kinds = {labels.kind for labels in table.values()}
    return next((kind for kind in reversed(LabelKind) if kind in kinds), LabelKind.TIMED)


def confident(table: LabelTable, thresholds: Mapping[str, float]) -> LabelTable:
    """Without the events whose confidence is under their class's threshold, or else that of `ANY_CLASS`."""

    def is_kept(event: Event) -> bool:
        least = thresholds.get(event.label, thresholds.get(ANY_CLASS, 0))
        return event.confidence is None or event.confidence >= least

    if not any(thresholds.values()):
        return table
    return {name: replace(own, events=tuple(filter(is_kept, own.events))) for name, own in table.items()}


def combine_tables(tables: Iterable[LabelTable], problems: list[str] | None = None) -> LabelTable:
    """Every clip of every table, with the richest labels that any of them gives it."""
    combined: LabelTable = {}
    for table in tables:
        for name, labels in table.items():
            known = combined.setdefault(name, labels)
            if known != labels and (known.is_partial or labels.is_partial):
                combined[name] = _amended(*sorted([known, labels], key=lambda own: own.is_partial))
                continue
            if known.kind is labels.kind and known != labels:
                with collected(problems):
                    raise InputError(f"{labels.origin}: '{name}' already has other labels at {known.origin}")
            if labels.kind.gives(known.kind):
                combined[name] = labels
    return combined


def _amended(first: ClipLabels, review: ClipLabels) -> ClipLabels:
    """A partial `review` replaces the events of its classes that it covers. Untimed labels stay."""
    if first.kind is not LabelKind.TIMED:
        return first
    rulings = [row[:3] for row in (*review.events, *(m for m in review.marks if m.status is Status.ABSENT))]

    def is_overruled(event: Event) -> bool:
        middle = (event.onset + event.offset) / 2
        return any(
            start <= middle <= end and label in (event.label, ANY_CLASS) for start, end, label in rulings
        )

    events = [*(event for event in first.events if not is_overruled(event)), *review.events]
    marks = [m for m in (*first.marks, *review.marks) if first.is_partial or m.status is Status.UNSURE]
    return ClipLabels.timed(events, first.origin, marks, first.is_partial)


def classes_of(table: LabelTable) -> list[str]:
    return sorted({label for labels in table.values() for label in labels.labels})


def named_classes(table: LabelTable) -> set[str]:
    """Those with events, and those that only marks are about."""
    return {*classes_of(table), *(mark.label for labels in table.values() for mark in labels.marks)} - {
        ANY_CLASS
    }


def _boundary_tokens(events: Sequence[Event]) -> tuple[str, ...]:
    # At one instant, ends come before starts, except the end of an event that has no length.
    marks = [(event.onset, 1, event.label + START) for event in events]
    marks += [(event.offset, 2 * (event.offset == event.onset), event.label + END) for event in events]
    return tuple(token for *_, token in sorted(marks, key=lambda mark: mark[:2]))


def boundary_fault(tokens: Sequence[str]) -> str | None:
    """Why `tokens` are not a boundary sequence, or None if every start has its end."""
    sounding: Counter[str] = Counter()
    for token in tokens:
        label = token[: -len(START)]
        if not label or not token.endswith((START, END)):
            return f"'{token}' ends in neither {START} nor {END}"
        sounding[label] += 1 if token.endswith(START) else -1
        if sounding[label] < 0:
            return f"'{token}' comes before any '{label}{START}'"
    return next((f"'{label}{START}' has no '{label}{END}'" for label in +sounding), None)
