"""The retraining gate: whether a challenger replaces the champion."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace

from sedcore.labels.table import LabelKind, LabelTable, poorest_kind, reduce_table
from sedcore.metrics.chance import against_chance
from sedcore.metrics.counts import ScoringSettings
from sedcore.metrics.evaluate import tally
from sedcore.metrics.scores import summarise
from seqsed.storage.registry import Verdict

MEASURES = {
    LabelKind.TIMED: "mean of segment and event F",
    LabelKind.SEQUENCE: "1 - token error rate",
    LabelKind.TAGS: "tagging F",
}
# Where most clips have the same labels, chance scores well too. A score this high needs no such proof.
PLAINLY_GOOD = 0.7
# On labels that have since been changed, a challenger may trail the champion by this much.
ALLOWED_LOSS = 0.1


@dataclass(frozen=True)
class Champion:
    """`found` is on today's held-out clips, and `judged_on` their labels when it was a challenger."""

    version: int
    classes: Collection[str]
    found: LabelTable
    judged_on: LabelTable


def _judged_kind(reference: LabelTable) -> LabelKind:
    return next(kind for kind in MEASURES if poorest_kind(reference).gives(kind))


def score(reference: LabelTable, found: LabelTable) -> float:
    """By the richest measure that every clip's labels allow. Higher is better."""
    kind = _judged_kind(reference)
    # A partly labelled clip has no poorer kind of labels, but gives the same counts as it is.
    reduced = reduce_table({name: own for name, own in reference.items() if not own.has_unknown_time}, kind)
    scores = summarise(tally(reference | reduced, found, ScoringSettings()).counts)
    match kind:
        case LabelKind.TIMED:
            return float(scores["segment"]["micro"]["f"] + scores["event"]["micro"]["f"]) / 2
        case LabelKind.SEQUENCE:
            return float(1 - scores["sequence"]["token_error_rate"])
    return float(scores["tagging"]["micro"]["f"])


def judge(reference: LabelTable, found: LabelTable, champion: Champion | None) -> Verdict:
    """`reference` has the held-out clips' labels, and `found` the challenger's events in them."""
    own, rival = score(reference, found), score(reference, champion.found) if champion else None
    events = [event for labels in found.values() for event in labels.events]
    is_finite = math.isfinite(own + sum(event.confidence or 0 for event in events))
    against = f" against {rival:.3f} for version {champion.version}" if champion else ""
    chance, promoted = against_chance(list(reference.values()), [found[name] for name in reference]), False
    if not is_finite:
        reason = "its scores are not finite"
    elif not events:
        reason = "it finds no events in the held-out clips"
    elif rival is not None and own <= rival:
        reason = f"no better: {own:.3f}{against}"
    elif own < PLAINLY_GOOD and not chance.passed:
        reason = f"{own:.3f} is no better than chance; check that the labels belong to their files"
    elif champion and (objection := _objection_to_changed_labels(reference, found, champion)):
        reason = objection
    else:
        promoted, reason = True, f"better: {own:.3f}{against}" if champion else f"first champion: {own:.3f}"
    return Verdict(
        promoted=promoted,
        reason=reason,
        measure=MEASURES[_judged_kind(reference)],
        held_out_clips=len(reference),
        score=own if is_finite else None,
        champion_score=rival,
    )


def _objection_to_changed_labels(reference: LabelTable, found: LabelTable, champion: Champion) -> str | None:
    """Damage to a label file reaches the held-out rows too, and would favour a model that learned it."""
    earlier = {name: labels for name, labels in champion.judged_on.items() if name in reference}
    changed = sum(labels != reference[name] for name, labels in earlier.items())
    if not changed:
        return None
    old_classes = {
        name: replace(labels, events=tuple(e for e in labels.events if e.label in champion.classes))
        for name, labels in found.items()
    }
    own, rival = score(earlier, old_classes), score(earlier, champion.found)
    if own >= rival - ALLOWED_LOSS:
        return None
    return (
        f"the labels of {changed} held-out clips have changed, and on the earlier ones it scores {own:.3f} "
        f"against {rival:.3f}; if the change is meant, promote it by hand"
    )
