"""Which recording a label file means."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath

from sedcore.audio.find import AUDIO_SUFFIXES
from sedcore.labels.table import LabelTable, combine_tables

LABEL_ENDING = re.compile(r"((\.BirdNET)?(\.Table\.\d+)?\.selections?(\.table)?)?\.\w+$", re.IGNORECASE)


class Loose(str):
    """A recording's name that may lack its folder or extension, as when it is a label file's own name."""

    @classmethod
    def of_label_file(cls, name: str) -> Loose:
        return cls(unicodedata.normalize("NFC", LABEL_ENDING.sub("", name)))


def stem(name: str) -> str:
    """Without an audio extension."""
    head, dot, ending = name.rpartition(".")
    return head if (dot + ending).lower() in AUDIO_SUFFIXES else name


def _spellings(name: str) -> list[str]:
    """From exact to loose."""
    base = PurePosixPath(name).name
    return [name, stem(name), stem(name).casefold(), base, stem(base), stem(base).casefold()]


def matched(table: LabelTable, known: Collection[str]) -> LabelTable:
    """`table` with each loose name replaced by the one known name that it can mean.

    If both sides have just one recording and either does not name it, they mean the same one.
    """
    if not any(isinstance(name, Loose) for name in (*table, *known)):
        return table
    if len(table) == len(known) == 1:
        return dict(zip(known, table.values(), strict=True))
    owners: dict[tuple[int, str], list[str]] = defaultdict(list)
    for name in known:
        for key in enumerate(_spellings(name)):
            owners[key].append(name)

    def meant(name: str) -> str:
        found = next((owners[key] for key in enumerate(_spellings(name)) if key in owners), [])
        is_loose = any(isinstance(one, Loose) for one in (name, *found))
        # Two folders that are both spelled out and differ are two recordings.
        is_elsewhere = bool(found) and "/" in name and "/" in found[0] and not _same_folder(name, found[0])
        return found[0] if len(found) == 1 and is_loose and not is_elsewhere else name

    return combine_tables({meant(name): labels} for name, labels in table.items())


def _same_folder(first: str, second: str) -> bool:
    return PurePosixPath(first.casefold()).parent == PurePosixPath(second.casefold()).parent


class NameMatcher:
    """Finds the known file that a name probably stands for, to suggest it."""

    def __init__(self, known: Iterable[str]) -> None:
        self._known: dict[str, list[str]] = defaultdict(list)
        for name in known:
            self._known[self._key(name)].append(name)

    @staticmethod
    def _key(name: str) -> str:
        return stem(PurePosixPath(name).name).casefold().strip()

    def likely(self, name: str) -> list[str]:
        """Those that differ only in case, folder, extension, or an ending such as "_labels"."""
        key = self._key(name)
        beginnings = [key, *(key[: mark.start()] for mark in reversed(list(re.finditer(r"[-_. ]", key))))]
        return next((self._known[beginning] for beginning in beginnings if beginning in self._known), [])

    def hint(self, name: str) -> str:
        likely = " or ".join(f"'{one}'" for one in self.likely(name)[:3])
        return f"; did you mean {likely}?" if likely else ""
