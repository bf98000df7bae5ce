"""Audio and its labels, read and checked against each other."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from sedcore.audio.find import find_all_audio, find_audio
from sedcore.audio.probe import Clip, probe_clips
from sedcore.base.errors import InputError, refuse
from sedcore.base.files import cache_key
from sedcore.datasets.sources import read_sources, with_sources
from sedcore.datasets.splits import draw
from sedcore.labels.checks import lookalike_labels, rows_without_audio
from sedcore.labels.read import Records, read_labels_for
from sedcore.labels.table import ClipLabels, LabelKind, LabelTable, classes_of

# Of a fully labelled corpus, what a recipe that needs unlabelled audio sees the tags of.
TAGGED_SHARE = 1 / 3


@dataclass(frozen=True)
class Corpus:
    """`skipped` names the rows with no readable audio, and `unused` counts the files with no row."""

    clips: list[Clip]
    labels: LabelTable
    unlabelled: list[Clip] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    unused: int = 0


def read_corpus(
    audio: Path,
    labels: Sequence[Path | Records],
    *,
    unlabelled: Sequence[Path] = (),
    label_kind: LabelKind | None = None,
    label_column: str | None = None,
    sources: Path | None = None,
    skip_missing: bool = False,
) -> Corpus:
    """Audio with no row in the labels is left out, unless it is also under one of `unlabelled`."""
    paths = find_audio(audio)
    table = read_labels_for(paths, labels, label_kind, label_column)
    if not classes_of(table):
        raise InputError(f"{labels[0]}: holds no events to learn from")
    skipped = rows_without_audio(table, paths, audio)
    present = {name: given for name, given in table.items() if name in paths}
    refuse(([] if skip_missing and present else skipped) + lookalike_labels(table))
    clips = probe_clips({name: path for name, path in paths.items() if name in table}, skipped)
    readable = {clip.name for clip in clips}
    present = {name: given for name, given in present.items() if name in readable}
    if not classes_of(present):
        raise InputError(f"{audio}: none of its readable files has an event to learn from")
    known = {clip.digest for clip in clips}
    more = probe_clips(more_paths := find_all_audio(unlabelled), skipped)
    others = {clip.digest: clip for clip in more if clip.digest not in known}
    if unlabelled and not others:
        raise InputError(f"{unlabelled[0]}: all of its audio already has labels")
    unused = 0 if unlabelled else len(paths.keys() - table.keys())
    given = read_sources(sources, more_paths | dict(paths), skip_missing=skip_missing) if sources else {}
    every = with_sources([*clips, *others.values()], given)
    return Corpus(every[: len(clips)], present, every[len(clips) :], list(dict.fromkeys(skipped)), unused)


def subset(corpus: Corpus, clips: Iterable[Clip]) -> Corpus:
    kept = list(clips)
    return replace(corpus, clips=kept, labels={clip.name: corpus.labels[clip.name] for clip in kept})


def labelled_key(clips: Sequence[Clip], labels: LabelTable) -> str:
    """A fingerprint of the audio's content and the labels, wherever the files are."""

    def described(given: ClipLabels) -> dict[str, Any]:
        # Registries keep these keys, so labels without a status have the fields that format 1 knew.
        later = () if given.has_unknown_time else ("marks", "is_partial")
        return {name: value for name, value in vars(given).items() if name not in later} | {"origin": ""}

    return cache_key([(clip.name, clip.digest, described(labels[clip.name])) for clip in clips])


def partly_labelled(corpus: Corpus, share: float) -> Corpus:
    """About `share` of the clips with their labels, every class among them, and the rest as unlabelled."""
    drawn = sorted(corpus.clips, key=lambda clip: draw(clip.content, "tagged"))
    count, kept, classes = max(1, round(share * len(drawn))), set[Clip](), set[str]()
    for index, clip in enumerate(drawn):
        if index < count or not classes.issuperset(corpus.labels[clip.name].labels):
            kept.add(clip)
            classes.update(corpus.labels[clip.name].labels)
    labelled = subset(corpus, (clip for clip in corpus.clips if clip in kept))
    return Corpus(labelled.clips, labelled.labels, [clip for clip in corpus.clips if clip not in kept])
