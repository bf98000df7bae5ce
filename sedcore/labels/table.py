"""The one label table: what is known about each clip."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple

from sedcore.base.errors import InputError, collected

START, END = "_s", "_e"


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


@dataclass(frozen=True)
class ClipLabels:
    """Timed labels fill `events`. The other kinds fill `tokens` and hold no times at all.

    A CTC model's detections have both: their `tokens` are its spikes. An alignment has a `confidence`
    that the clip's labels are right.
    """

    kind: LabelKind
    events: tuple[Event, ...] = ()
    tokens: tuple[str, ...] = ()
    origin: str = field(default="", compare=False)
    confidence: float | None = None

    @classmethod
    def timed(cls, events: Iterable[Event], origin: str = "") -> ClipLabels:
        return cls(LabelKind.TIMED, tuple(sorted(events, key=lambda event: event[:3])), origin=origin)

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


def confident(table: LabelTable, least: float) -> LabelTable:
    """Without the events whose confidence is under `least`."""
    if not least:
        return table
    return {
        name: replace(c, events=tuple(e for e in c.events if e.confidence is None or e.confidence >= least))
        for name, c in table.items()
    }


def combine_tables(tables: Iterable[LabelTable], problems: list[str] | None = None) -> LabelTable:
    """Every clip of every table, with the richest labels that any of them gives it."""
    combined: LabelTable = {}
    for table in tables:
        for name, labels in table.items():
            known = combined.setdefault(name, labels)
            if known.kind is labels.kind and known != labels:
                with collected(problems):
                    raise InputError(f"{labels.origin}: '{name}' already has other labels at {known.origin}")
            if labels.kind.gives(known.kind):
                combined[name] = labels
    return combined


def classes_of(table: LabelTable) -> list[str]:
    return sorted({label for labels in table.values() for label in labels.labels})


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
