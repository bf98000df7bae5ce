"""The audio being labelled, and the files beside the sequence table that belong to it."""

import random
import threading
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, NamedTuple, Self

from filelock import FileLock
from pydantic import AfterValidator, BaseModel, Field, model_validator
from rapidfuzz.distance import Indel

from sedcore.audio.find import find_audio, name_of
from sedcore.base.errors import InputError
from sedcore.base.files import cache_key, read_json, write_json
from sedcore.labels.checks import MOST_LABELS, label_key
from sedcore.labels.table import ClipLabels, Event, LabelKind
from seqsed.storage.table_file import TableFile, check_is_table

LONGEST_NAME = 100


def _clean(name: str) -> str:
    name = unicodedata.normalize("NFC", name).strip()
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise ValueError(f"a class needs a name of 1 to {LONGEST_NAME} printable characters")
    return name


type ClassName = Annotated[str, AfterValidator(_clean)]
type Seconds = Annotated[float, Field(ge=0, le=1e6), AfterValidator(lambda seconds: round(seconds, 6))]


class Answer(BaseModel):
    """A clip's labels: no `sequence` if it has none yet, and `times` for each if it is timed."""

    sequence: Annotated[list[ClassName], Field(max_length=MOST_LABELS)] | None = None
    times: list[tuple[Seconds, Seconds]] | None = None

    @model_validator(mode="after")
    def _times_fit(self) -> Self:
        times = self.times or []
        in_order = times == sorted(times) and all(onset < offset for onset, offset in times)
        if self.times is not None and not (times and in_order and len(times) == len(self.sequence or ())):
            raise ValueError("times must follow the sequence, with an onset before an offset for each label")
        return self

    def order(self) -> ClipLabels | None:
        return None if self.sequence is None else ClipLabels(LabelKind.SEQUENCE, tokens=tuple(self.sequence))

    def timed(self) -> ClipLabels | None:
        events = [
            Event(*span, label) for span, label in zip(self.times or (), self.sequence or (), strict=False)
        ]
        return ClipLabels.timed(events) if events else None

    def renamed(self, label: str, to: str | None) -> Answer:
        kept = {
            index: to if to and own == label else own
            for index, own in enumerate(self.sequence or ())
            if to or own != label
        }
        times = [self.times[index] for index in kept] if self.times and kept else None
        return Answer.model_construct(sequence=list(kept.values()), times=times)


class Change(NamedTuple):
    name: str
    before: object
    after: Answer


class Project:
    def __init__(self, audio: Path, labels: Path) -> None:
        check_is_table(labels, "labelling")
        self.audio, self.paths = audio, find_audio(audio)
        self.sequences = TableFile(labels, LabelKind.SEQUENCE, self.paths)
        self.timed = TableFile(labels.with_stem(f"{labels.stem}-timed"), LabelKind.TIMED, self.paths)
        self.model = labels.with_name(f"{labels.stem}-model")
        # Keeps each class's key, and the classes that no clip has yet.
        self._class_file = labels.with_name(f".{labels.name}.classes")
        self._threads, self._processes = threading.RLock(), FileLock(labels.with_name(f".{labels.name}.lock"))
        # Neighbouring files sound alike, so a shuffled start teaches a model more.
        self.shuffled = random.Random(0).sample(list(self.paths), len(self.paths))
        self.answer(self.shuffled[0])
        # Tells this project from another that a later server on the same port may have.
        self.key = cache_key(name_of(str(audio.resolve())), name_of(str(labels.resolve())))
        # Exists once it is known that the table's blank rows mean "no events".
        self._settled_file = labels.with_name(f".{labels.name}.settled")
        self._unsettled = set() if self._settled_file.exists() else self._blank_rows()
        self._agreed: object = None
        self._last_rename: tuple[list[str], list[Change]] | None = None

    @contextmanager
    def _alone(self) -> Iterator[None]:
        with self._threads, self._processes:
            yield

    def answer(self, name: str) -> Answer:
        with self._threads:
            order, timed = self.sequences.table.get(name), self.timed.table.get(name)
        # Training takes timed labels before a sequence, so the page does too.
        if timed and timed.events:
            times = [(event.onset, event.offset) for event in timed.events]
            return Answer.model_construct(sequence=list(timed.labels), times=times)
        return Answer.model_construct(sequence=list(order.tokens) if order else None, times=None)

    def change(self, changes: Sequence[Change]) -> bool:
        """Save them all. False, with no change, if someone else has moved a clip on from its `before`."""
        with self._alone():
            for name, before, after in changes:
                if self.answer(name).model_dump(mode="json") not in (before, after.model_dump(mode="json")):
                    return False
            timed = {name: after.timed() for name, _, after in changes}
            self.timed.save(timed)
            # Events that start together have one order in a timed table, and must have it in both.
            self.sequences.save(
                {
                    n: own.reduced_to(LabelKind.SEQUENCE) if (own := timed[n]) else after.order()
                    for n, _, after in changes
                }
            )
            self._unsettled -= {change.name for change in changes}
            if not self._unsettled:
                self._settled_file.touch()
        return True

    def follow_hand_edits(self) -> None:
        """Where a timed clip's two tables disagree, the one that was saved last is right."""
        with self._alone():
            if (stamps := (self.sequences.stamp(), self.timed.stamp())) == self._agreed:
                return
            orders = self.labelled()
            differing = {
                n: own
                for n, own in self.timed_clips().items()
                if n in orders and own.labels != orders[n].tokens
            }
            if differing and self.timed.path.stat().st_mtime_ns > self.sequences.path.stat().st_mtime_ns:
                self.sequences.save(
                    {name: own.reduced_to(LabelKind.SEQUENCE) for name, own in differing.items()}
                )
            elif differing:
                retimed = {name: _retimed(own, orders[name].tokens) for name, own in differing.items()}
                old = TableFile(
                    self.timed.path.with_stem(f"{self.timed.path.stem}-old"), LabelKind.TIMED, self.paths
                )
                old.save({name: differing[name] for name in retimed if not retimed[name]})
                self.timed.save(retimed)
            self._agreed = stamps

    def timed_clips(self) -> dict[str, ClipLabels]:
        with self._threads:
            return {
                n: own
                for n, own in self.timed.table.items()
                if own.events and not own.has_unknown_time and n in self.paths
            }

    def rename_class(self, label: str, to: str | None) -> int:
        """Rename a class, merge it into another, or with None remove it. Returns how many clips change."""
        with self._alone():
            classes, changes = self.add_classes([]), []
            to = to and next((c for c in classes if c != label and label_key(c) == label_key(to)), to)
            for name in self.sequences.table.keys() | self.timed.table.keys():
                if label in ((before := self.answer(name)).sequence or ()):
                    changes.append(Change(name, before.model_dump(mode="json"), before.renamed(label, to)))
            self.change(changes)
            # A new name takes the old one's place, and so its key.
            renamed = [to if c == label else c for c in classes if c != label or (to and to not in classes)]
            write_json(self._class_file, renamed)
            self._last_rename = classes, changes
        return len(changes)

    def undo_rename(self) -> None:
        with self._alone():
            if not self._last_rename:
                raise InputError("No class has been renamed, merged or removed since the server started.")
            classes, changes = self._last_rename
            back = [
                Change(name, after.model_dump(mode="json"), Answer.model_validate(before))
                for name, before, after in changes
            ]
            if not self.change(back):
                raise InputError("Some of those clips have changed since, so it cannot be undone.")
            write_json(self._class_file, classes)
            self._last_rename = None

    def _blank_rows(self) -> set[str]:
        return {name for name, labels in self.labelled().items() if not labels.tokens}

    def unsettled(self) -> set[str]:
        """The clips whose blank rows came with the table, and may mean "no events" or "still to do"."""
        return self._unsettled and self._unsettled & self._blank_rows()

    def settle(self, *, are_to_do: bool) -> None:
        with self._alone():
            if are_to_do:
                self.sequences.mark_to_do(self.unsettled())
            self._settled_file.touch()
            self._unsettled = set()

    def labelled(self) -> dict[str, ClipLabels]:
        with self._threads:
            return {name: labels for name, labels in self.sequences.table.items() if name in self.paths}

    def counts(self) -> dict[str, int]:
        """The events of each class, in the order of the classes' keys."""
        counts = Counter(label for labels in self.labelled().values() for label in labels.tokens)
        return {label: counts[label] for label in self.add_classes(sorted(counts))}

    def add_classes(self, names: Iterable[str], *, typed: bool = False) -> list[str]:
        """Returns all classes. A `typed` name that differs from one only in case or spaces is that one."""
        with self._alone():
            known = read_json(self._class_file) if self._class_file.exists() else []
            keys = set(map(label_key, known)) if typed else set()
            if new := [name for name in names if name not in known and label_key(name) not in keys]:
                write_json(self._class_file, known + new)
        return known + new


def _retimed(timed: ClipLabels, tokens: Sequence[str]) -> ClipLabels | None:
    """The times with these labels, if each label is one of the events, or stands in the place of one."""
    places = list(range(len(tokens)))
    if len(tokens) != len(timed.events):
        matched = Indel.editops(timed.labels, tokens).as_matching_blocks()
        places = [block.a + step for block in matched for step in range(block.size)]
    if not tokens or len(places) < len(tokens):
        return None
    return ClipLabels.timed(
        timed.events[place]._replace(label=token) for place, token in zip(places, tokens, strict=True)
    )
