"""The audio being labelled, and the files beside the sequence table that belong to it."""

import random
import threading
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Self

from filelock import FileLock
from pydantic import AfterValidator, BaseModel, Field, model_validator

from sedcore.audio.find import find_audio, name_of
from sedcore.base.errors import InputError
from sedcore.base.files import cache_key, read_json, write_json
from sedcore.labels.checks import MOST_LABELS, label_key
from sedcore.labels.formats.tiers import TIER_SUFFIXES
from sedcore.labels.sheets import WORKBOOK_SUFFIXES
from sedcore.labels.table import ClipLabels, Event, LabelKind
from seqsed.storage.table_file import TableFile

LONGEST_NAME = 100


def _clean(name: str) -> str:
    name = unicodedata.normalize("NFC", name).strip()
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise ValueError(f"a class needs a name of 1 to {LONGEST_NAME} printable characters")
    return name


type ClassName = Annotated[str, AfterValidator(_clean)]
type Seconds = Annotated[float, Field(ge=0, le=1e6), AfterValidator(lambda seconds: round(seconds, 6))]


class Answer(BaseModel):
    """A clip's labels: no `sequence` if it has none yet, and `times` for each if a boundary was moved."""

    sequence: Annotated[list[ClassName], Field(max_length=MOST_LABELS)] | None = None
    times: list[tuple[Seconds, Seconds]] | None = None

    @model_validator(mode="after")
    def _times_fit(self) -> Self:
        times = self.times or []
        in_order = times == sorted(times) and all(onset < offset for onset, offset in times)
        if self.times is not None and not (times and in_order and len(times) == len(self.sequence or ())):
            raise ValueError("times must follow the sequence, with an onset before an offset for each label")
        return self


class Project:
    def __init__(self, audio: Path, labels: Path) -> None:
        if labels.suffix.lower() in {".json", ".jams", *TIER_SUFFIXES, *WORKBOOK_SUFFIXES} or labels.is_dir():
            raise InputError(f"{labels}: labelling needs a table, such as labels.tsv")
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

    def change(self, name: str, before: object, after: Answer) -> bool:
        """Save `after`. False, with no change, if someone else has moved the clip on from `before`."""
        with self._alone():
            if (now := self.answer(name).model_dump(mode="json")) != before:
                return now == after.model_dump(mode="json")
            tokens = tuple(after.sequence or ())
            order = None if after.sequence is None else ClipLabels(LabelKind.SEQUENCE, tokens=tokens)
            events = [Event(*span, label) for span, label in zip(after.times or (), tokens, strict=False)]
            self.timed.save(name, ClipLabels.timed(events) if events else None)
            self.sequences.save(name, order)
            self._unsettled.discard(name)
            if not self._unsettled:
                self._settled_file.touch()
        return True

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
