"""Which recording a label file means."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import takewhile
from operator import eq
from pathlib import Path, PurePosixPath

from sedcore.base.suffixes import is_audio_name
from sedcore.labels.table import LabelTable, combine_tables

LABEL_ENDING = re.compile(
    r"(\.BirdNET\.results(\.r|\.kaleidoscope)?|(\.BirdNET)?(\.Table\.\d+)?\.selections?(\.table)?"
    r"|_annotations(?=\.csv$))?\.\w+$",
    re.IGNORECASE,
)
# What the API calls audio that comes as an array.
ARRAY_NAME = "array"


class Loose(str):
    """A recording's name that may lack its folder or extension, as when it is a label file's own name.

    `path` is the whole of it, where a table gives the audio's path on its maker's machine.
    """

    path = ""

    @classmethod
    def of_label_file(cls, name: str) -> Loose:
        return cls(unicodedata.normalize("NFC", LABEL_ENDING.sub("", name)))

    @classmethod
    def of_path(cls, path: str, *, shortened: bool = False) -> Loose:
        name = cls(path.rpartition("/")[2] if shortened else path)
        name.path = path
        return name


def is_unnamed(name: str) -> bool:
    """Whether the labels under `name` did not say which audio they are about."""
    return isinstance(name, Loose) and not name.path


def with_short_names(table: LabelTable) -> LabelTable:
    """Paths from another machine lose their folders, unless two recordings would then share a name."""
    if not any(isinstance(name, Loose) and name.path for name in table):
        return table
    counts = Counter(name.rpartition("/")[2] for name in table)
    return {
        Loose.of_path(name.path, shortened=counts[name.rpartition("/")[2]] == 1)
        if isinstance(name, Loose) and name.path
        else name: labels
        for name, labels in table.items()
    }


def stem(name: str) -> str:
    """Without an audio extension."""
    return name.rpartition(".")[0] if is_audio_name(name) else name


def _whole(name: str) -> str:
    return getattr(name, "path", "") or name


def _parts(name: str) -> tuple[str, ...]:
    return tuple(stem(name).casefold().split("/"))


def _likeness(name: str, other: str, place: str) -> tuple[int, bool, bool]:
    """How surely `name` means the recording `other`, whose file is at `place`. All zeros if it cannot.

    Their paths must end alike. More folders in common count most, then the same case, then extension.
    """
    own, theirs = _parts(_whole(name)), _parts(_whole(other))
    shared = sum(takewhile(bool, map(eq, reversed(own), reversed(_parts(place)), strict=False)))
    is_loose = isinstance(name, Loose) or isinstance(other, Loose)
    endings = [one[len(stem(one)) :].lower() for one in (name, other)]
    is_elsewhere = shared < min(len(own), len(theirs), 2 if _whole(name) is not name else len(own))
    if is_elsewhere or (all(endings) and endings[0] != endings[1] and not is_loose):
        return 0, False, False
    has_same_case = stem(name).rpartition("/")[2] == stem(other).rpartition("/")[2]
    return 2 * shared + (own == theirs), has_same_case, endings[0] == endings[1]


def meanings(names: Collection[str], known: Collection[str]) -> dict[str, str]:
    """For each of `names` that is not in `known`, the one known name that it can mean, if there is one.

    `known` may map names to their files. Two recordings never come to mean the same one.
    """
    by_ending: dict[tuple[str, ...], list[str]] = defaultdict(list)
    doubtful = [name for name in names if name not in known or _whole(name) is not name]
    for other in known if doubtful else ():
        by_ending[_parts(_whole(other))[-2:]].append(other)
        if "/" in _whole(other):
            by_ending[("*", _parts(other)[-1])].append(other)
    claims: dict[str, list[tuple[tuple[int, bool, bool], str]]] = defaultdict(list)
    for name in doubtful:
        parts, likeness = _parts(_whole(name)), {}
        for other in by_ending[parts[-1:]] + by_ending[parts[-2:] if len(parts) > 1 else ("*", *parts)]:
            file = known[other] if isinstance(known, Mapping) else None
            place = file.as_posix() if isinstance(file, Path) else _whole(other)
            likeness[other] = _likeness(name, other, place)
        best = max(likeness.values(), default=(0, False, False))
        if best[0] and len(winners := [other for other in likeness if likeness[other] == best]) == 1:
            claims[winners[0]].append((best, name))
    meant = {}
    for other, rivals in claims.items():
        exact = [other] if other in names and other not in (name for _, name in rivals) else []
        best = max(likeness for likeness, _ in rivals)
        winners = exact or [name for likeness, name in rivals if likeness == best]
        strongest = {stem(_whole(name)) for name in winners}
        for _, name in rivals:
            may_follow = is_unnamed(name) and (len(strongest) == 1 or "/" not in name)
            if may_follow or strongest == {stem(_whole(name))}:
                meant[name] = other
    return meant


def matched(table: LabelTable, known: Collection[str]) -> LabelTable:
    """`table` under the names in `known`, which may differ from its own in case, extension or folders.

    Labels that name no recording are about the only one, if they and `known` have one each.
    """
    if len(table) == len(known) == 1 and is_unnamed(next(iter(table))):
        return dict(zip(known, table.values(), strict=True))
    meant = meanings(table, known)

    def renamed(name: str) -> str:
        # A shortened path that means no known recording must not pass for one.
        return meant.get(name) or (Loose.of_path(_whole(name)) if _whole(name) is not name else name)

    if not meant and all(_whole(name) is name for name in table):
        return table
    return combine_tables({renamed(name): labels} for name, labels in table.items())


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
