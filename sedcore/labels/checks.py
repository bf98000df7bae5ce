"""Slips in label tables that would silently change a result."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import PurePosixPath

from sedcore.labels.table import LabelTable


class NameMatcher:
    """Finds the known file that a name differs from only in case, folder or extension."""

    def __init__(self, known: Iterable[str]) -> None:
        self._known = {self._loose(name): name for name in known}

    @staticmethod
    def _loose(name: str) -> str:
        return re.sub(r"\.[a-z][a-z0-9]{1,3}$", "", PurePosixPath(name).name.casefold())

    def likely(self, name: str) -> str | None:
        return self._known.get(self._loose(name))

    def hint(self, name: str) -> str:
        return f"; did you mean '{likely}'?" if (likely := self.likely(name)) else ""


def rows_without_audio(table: LabelTable, audio_names: Iterable[str], where: object) -> list[str]:
    known = set(audio_names)
    matcher = NameMatcher(known)
    return [
        f"{labels.origin}: no audio file '{name}' in {where}{matcher.hint(name)}"
        for name, labels in table.items()
        if name not in known
    ]


def lookalike_labels(*tables: LabelTable) -> list[str]:
    """Labels that differ from a more common one only in spaces or in the case of a word.

    Single letters keep their case, since birdsong alphabets use both 'a' and 'A'.
    """
    counts: Counter[str] = Counter()
    origins: dict[str, str] = {}
    for labels in (labels for table in tables for labels in table.values()):
        counts.update(labels.labels)
        for label in labels.labels:
            origins.setdefault(label, labels.origin)
    usual: dict[str, str] = {}
    problems = []
    for label, _ in counts.most_common():
        key = label if len(label) == 1 else "".join(label.casefold().split())
        if usual.setdefault(key, label) != label:
            problems.append(
                f"{origins[label]}: the label '{label}' differs from '{usual[key]}' only in case or spaces; "
                f"write it as '{usual[key]}', or rename one"
            )
    return problems
