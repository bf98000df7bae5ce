"""Slips in label tables that would silently change a result."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable

from sedcore.base.clock import Clock
from sedcore.labels.chain import chain_of
from sedcore.labels.names import NameMatcher
from sedcore.labels.table import ClipLabels, LabelKind, LabelTable

# Limits on one file whose labels have no times, in labels and in a model's frames.
MOST_LABELS, MOST_FRAMES = 10_000, 500_000
# And where training takes the file in one step.
MOST_WHOLE_FRAMES, MOST_WHOLE_CELLS = 40_000, 50_000_000
# Published references run a little past clips that were cut short.
OVERHANG_SECONDS = 2


def rows_without_audio(table: LabelTable, audio_names: Iterable[str], where: object) -> list[str]:
    known = set(audio_names)
    matcher = NameMatcher(known)
    return [
        f"{labels.origin}: no audio file '{name}' in {where}{matcher.hint(name)}"
        for name, labels in table.items()
        if name not in known
    ]


def label_key(label: str) -> str:
    """Without spaces or case. Single letters keep theirs, since birdsong alphabets use both 'a' and 'A'."""
    return label if len(label) == 1 else "".join(unicodedata.normalize("NFKC", label).casefold().split())


def lookalike_labels(*tables: LabelTable) -> list[str]:
    """Labels that differ from a more common one only in spaces or case."""
    counts: Counter[str] = Counter()
    origins: dict[str, str] = {}
    for labels in (labels for table in tables for labels in table.values()):
        counts.update(named := [*labels.labels, *(mark.label for mark in labels.marks if mark.label)])
        for label in dict.fromkeys(named):
            origins.setdefault(label, labels.origin)
    usual: dict[str, str] = {}
    problems = []
    for label, _ in counts.most_common():
        key = label_key(label)
        if usual.setdefault(key, label) != label:
            problems.append(
                f"{origins[label]}: the label '{label}' differs from '{usual[key]}' only in case or spaces; "
                f"write it as '{usual[key]}', or rename one"
            )
    return problems


def misspelt_labels(table: LabelTable, classes: Collection[str]) -> list[str]:
    """Labels that differ from one of a model's `classes` only in spaces or case."""
    spellings = {label_key(label): label for label in classes}
    origins = {label: labels.origin for labels in reversed(table.values()) for label in labels.labels}
    return [
        f"{origin}: the model calls '{label}' '{spellings[label_key(label)]}'; write it so, or rename it"
        for label, origin in origins.items()
        if label not in classes and label_key(label) in spellings
    ]


def misfit(name: str, labels: ClipLabels, seconds: float, clock: Clock, *, whole: bool = False) -> str | None:
    """Why these labels cannot belong to a clip of this length, at this frame rate."""
    if late := [event for event in labels.events if event.onset > seconds + clock.frame_seconds]:
        return f"{labels.origin}: '{name}' lasts {seconds:.2f} s, but has an event at {late[0].onset:g} s"
    if long := [event for event in labels.events if event.offset > seconds + OVERHANG_SECONDS]:
        return f"{labels.origin}: '{name}' lasts {seconds:.2f} s, but has an event until {long[0].offset:g} s"
    if labels.kind is LabelKind.TIMED:
        return None
    needed, most_frames = chain_of(labels).frames_needed, MOST_FRAMES
    if needed > clock.frame_count(seconds):
        return (
            f"{labels.origin}: the {len(labels.tokens)} labels of '{name}' need {needed} frames of "
            f"{1000 * clock.frame_seconds:g} ms, but it lasts {seconds:.2f} s; "
            "check the row, or lower features.hop_ms"
        )
    if len(labels.labels) > MOST_LABELS:
        return f"{labels.origin}: '{name}' has over {MOST_LABELS:,} untimed labels; cut it into parts"
    if whole:
        most_frames = min(MOST_WHOLE_FRAMES, MOST_WHOLE_CELLS // max(1, needed))
    if clock.frame_count(seconds) > most_frames:
        return (
            f"{labels.origin}: '{name}' is too long to align to its {labels.kind} labels: the limit is "
            f"{most_frames * clock.frame_seconds / 60:.1f} minutes here; cut it into shorter files"
        )
    return None
