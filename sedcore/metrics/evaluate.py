"""Scoring one label table against another."""

from collections.abc import Mapping
from typing import Literal

from pydantic import BaseModel

from sedcore.base.errors import InputError, refuse
from sedcore.labels.checks import lookalike_labels
from sedcore.labels.coverage import judged, known_seconds
from sedcore.labels.names import ARRAY_NAME, NameMatcher, is_unnamed, matched
from sedcore.labels.table import ClipLabels, LabelKind, LabelTable
from sedcore.metrics.counts import Counts, ScoringSettings, activity_counts, confusion_counts, order_counts
from sedcore.metrics.scores import Scores, summarise

type Unlisted = Literal["refuse", "empty", "ignore"]


class Tally(BaseModel):
    """The counts of some clips in a form that can be stored, with each clip's own segment F."""

    rows: list[tuple[str, str, str, int]]
    clip_f: dict[str, float]

    @property
    def counts(self) -> Counts:
        return Counts({(measure, label, quantity): value for measure, label, quantity, value in self.rows})


def clip_counts(
    reference: ClipLabels, estimate: ClipLabels, settings: ScoringSettings, seconds: float | None = None
) -> Counts:
    """Every count that the two kinds of labels allow. Frame accuracy needs the clip's `seconds`."""
    # Time that nobody checked counts for nothing, on either side.
    true, found = (judged(reference, labels, trimmed=True).events for labels in (reference, estimate))
    reference, estimate = judged(reference, reference), judged(reference, estimate)
    counts = order_counts(reference, estimate)
    if reference.kind is estimate.kind is LabelKind.TIMED:
        from sedcore.metrics.timed import event_counts, segment_counts

        counts.update(segment_counts(true, found, settings))
        counts.update(event_counts(reference.events, estimate.events, settings))
        counts.update(activity_counts(true, found, seconds, known_seconds(reference, seconds)))
        counts.update(confusion_counts(reference.events, estimate.events))
    return counts


def tally(
    reference: LabelTable,
    estimate: LabelTable,
    settings: ScoringSettings,
    seconds: Mapping[str, float] | None = None,
) -> Tally:
    """Count every file of `reference`. One that `estimate` lacks has no events there."""
    nothing = ClipLabels(next((labels.kind for labels in estimate.values()), LabelKind.TIMED))
    total, clip_f = Counts(), {}
    for name, labels in reference.items():
        counts = clip_counts(labels, estimate.get(name, nothing), settings, (seconds or {}).get(name))
        total.update(counts)
        segments = [(key[2], value) for key, value in counts.items() if key[0] == "segment"]
        possible = sum(value for quantity, value in segments if quantity in ("reference", "estimated"))
        correct = sum(value for quantity, value in segments if quantity == "correct")
        clip_f[name] = 2 * correct / possible if possible else 1.0
    return Tally(rows=[(*key, value) for key, value in total.items()], clip_f=clip_f)


def _renamed(estimate: LabelTable, reference: LabelTable) -> LabelTable:
    """`estimate` under the reference's names. A lone label track must not be named after other audio."""
    if len(estimate) == len(reference) == 1:
        ((found, labels),), (true,) = estimate.items(), reference
        track, other = (true, found) if is_unnamed(true) else (found, true)
        if is_unnamed(track):
            if is_unnamed(other) or track == ARRAY_NAME or NameMatcher([other]).likely(track):
                return {true: labels}
            raise InputError(
                f"{labels.origin}: is about '{found}', but the reference is about '{true}'; "
                f"name the label file after '{other}', or pass that file as --audio"
            )
    return matched(estimate, reference)


def paired(
    reference: LabelTable, estimate: LabelTable, unlisted: Unlisted = "refuse"
) -> tuple[LabelTable, LabelTable]:
    """Both under the same names. `unlisted` says what detections mean in a file that the reference lacks."""
    estimate = _renamed(estimate, reference)
    extra = {name: labels for name, labels in estimate.items() if name not in reference}
    matcher = NameMatcher(set(reference) - set(estimate))
    advice = "; pass --unlisted empty if such files have no events, or --unlisted ignore to leave them out"
    problems = [
        f"{labels.origin}: '{name}' is not in the reference{matcher.hint(name) or advice}"
        for name, labels in extra.items()
        if labels.labels and unlisted == "refuse"
    ]
    refuse(problems + lookalike_labels(reference, estimate))
    if unlisted == "empty":
        kind = next((labels.kind for labels in reference.values()), LabelKind.TIMED)
        reference = reference | dict.fromkeys(extra, ClipLabels(kind))
    return reference, {name: labels for name, labels in estimate.items() if name in reference}


def evaluate(reference: LabelTable, estimate: LabelTable, settings: ScoringSettings | None = None) -> Scores:
    """Every score that the two tables' kinds of labels allow."""
    return summarise(tally(*paired(reference, estimate), settings or ScoringSettings()).counts)
