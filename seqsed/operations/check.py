"""Summarise a data set, and list every problem in it at once."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from sedcore.audio.find import find_audio
from sedcore.audio.probe import Clip, probe_clips
from sedcore.base.clock import Clock
from sedcore.base.errors import collected
from sedcore.datasets.corpus import Corpus
from sedcore.datasets.sources import with_sources
from sedcore.labels.checks import lookalike_labels, misfit, rows_without_audio
from sedcore.labels.read import read_labels_for
from sedcore.labels.table import LabelKind, classes_of
from sedcore.training.job import plan_training
from seqsed.operations.base import Executor, Observer, fields

RARE_EVENTS = 10
# Labels are checked against the longest frame that `auto` uses, or the shortest if they need it.
USUAL_CLOCK, FINEST_CLOCK = Clock(1000, 64), Clock(1000, 4)
LISTED_NAMES = 5


class ClassSummary(BaseModel):
    events: int
    files: int
    seconds: float | None
    rare: bool


class Inspection(BaseModel):
    """`problems` stop training or lose data. `notes` may be as the user means them."""

    files: int
    hours: float
    labelled_files: int
    labelled_hours: float
    files_with_no_events: int
    sample_rates: dict[int, int]
    label_kinds: dict[LabelKind, int]
    classes: dict[str, ClassSummary]
    problems: list[str]
    notes: list[str]


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:LISTED_NAMES]) + (", …" if len(names) > LISTED_NAMES else "")


class Request(fields.ReadsLabels):
    audio: Path
    labels: fields.Labels = []


def plan(request: Request) -> Request:
    """Faults in the data are this operation's result, so there is nothing to refuse first."""
    return request


def run(request: Request, executor: Executor, observer: Observer) -> Inspection:
    audio, labels = request.audio, request.labels
    paths, problems, clips = find_audio(audio), list[str](), list[Clip]()
    table = read_labels_for(paths, labels, request.label_kind, request.label_column, problems)
    problems += rows_without_audio(table, paths, audio) + lookalike_labels(table)
    with collected([]):
        clips = probe_clips(paths, problems)
    labelled = [clip for clip in clips if clip.name in table]
    first_copies: dict[str, Clip] = {}
    notes = []
    for clip in labelled:
        given, original = table[clip.name], first_copies.setdefault(clip.digest, clip)
        faults = [
            misfit(clip.name, given, clip.seconds, clock, whole=given.kind is LabelKind.TAGS)
            for clock in (USUAL_CLOCK, FINEST_CLOCK)
        ]
        if all(faults):
            problems.append(str(faults[-1]))
        if original is not clip:
            other = "" if table[original.name] == given else ", but other labels"
            notes.append(f"{given.origin}: '{clip.name}' has the same audio as '{original.name}'{other}")

    if not problems and classes_of(table):
        # Only the plan knows the frame length that `auto` will choose, and so which files are too long.
        with collected(problems):
            plan_training(Corpus(with_sources(labelled, {}), table), Path())

    given_labels = [table[clip.name] for clip in labelled]
    events = Counter(label for given in given_labels for label in given.labels)
    files = Counter(label for given in given_labels for label in set(given.labels))
    seconds: dict[str, float] = {}
    for event in (event for given in given_labels for event in given.events):
        seconds[event.label] = seconds.get(event.label, 0) + event.offset - event.onset
    if labels and (unlabelled := [name for name in paths if name not in table]):
        notes.append(f"{len(unlabelled)} audio files have no labels, and are left out: {_some(unlabelled)}")
    if rare := [label for label, count in events.items() if count < RARE_EVENTS]:
        notes.append(f"{len(rare)} classes are rare, with under {RARE_EVENTS} events: {_some(sorted(rare))}")
    return Inspection(
        files=len(clips),
        hours=sum(clip.seconds for clip in clips) / 3600,
        labelled_files=len(labelled),
        labelled_hours=sum(clip.seconds for clip in labelled) / 3600,
        files_with_no_events=sum(not given.labels for given in given_labels),
        sample_rates=Counter(clip.sample_rate for clip in clips),
        label_kinds=Counter(given.kind for given in given_labels),
        classes={
            label: ClassSummary(
                events=count, files=files[label], seconds=seconds.get(label), rare=label in rare
            )
            for label, count in events.most_common()
        },
        problems=problems,
        notes=notes,
    )
