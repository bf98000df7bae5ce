"""Slips in label tables that would silently change a result."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import PurePosixPath

from sedcore.clock import Clock
from sedcore.labels.chain import chain_of
from sedcore.labels.table import ClipLabels, LabelKind, LabelTable

# Aligning keeps a few numbers for each label in each frame.
MAX_LATTICE = 50_000_000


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


def misfit(name: str, labels: ClipLabels, seconds: float, clock: Clock) -> str | None:
    """Why these labels cannot belong to a clip of this length, at this frame rate."""
    if late := [event for event in labels.events if event.onset > seconds + clock.frame_seconds]:
        return f"{labels.origin}: '{name}' lasts {seconds:.2f} s, but has an event at {late[0].onset:g} s"
    needed = 0 if labels.kind is LabelKind.TIMED else chain_of(labels).frames_needed
    if needed > clock.frame_count(seconds):
        return (
            f"{labels.origin}: the {len(labels.tokens)} labels of '{name}' need {needed} frames of "
            f"{1000 * clock.frame_seconds:g} ms, but it lasts {seconds:.2f} s; "
            "check the row, or lower features.hop_ms"
        )
    if needed * clock.frame_count(seconds) > MAX_LATTICE:
        return (
            f"{labels.origin}: '{name}' is too long to align to {len(labels.tokens)} labels, since "
            f"labels times frames may not pass {MAX_LATTICE:,}; cut it into shorter files"
        )
    return None
