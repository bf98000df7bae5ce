"""A model's assessment in plain words, for the terminal, its page and the Python API."""

from collections import Counter
from typing import NamedTuple

from sedcore.labels.table import LabelKind
from sedcore.models.assessment import ClassAssessment, Standing
from sedcore.models.card import ModelCard

NAMED_CONFUSIONS = 2
# Of a class's held-out events and detections together.
NOTABLE_SHARE = 0.1
NAMED_NEXT = 5


class ClassVerdict(NamedTuple):
    label: str
    standing: Standing
    evidence: str
    confusion: str
    advice: str


def class_verdicts(card: ModelCard) -> list[ClassVerdict]:
    """The usable classes first."""
    verdicts = [
        ClassVerdict(label, own.standing, _evidence(own), _confusion(own), _advice(own))
        for label, own in card.assessment.items()
    ]
    return sorted(verdicts, key=lambda verdict: list(Standing).index(verdict.standing))


def _evidence(own: ClassAssessment) -> str:
    if own.standing is Standing.INHERITED:
        return "Kept from the earlier model; the new labels do not test it."
    found = (
        f"Finds {own.found} of {own.held_out_events} held out" if own.held_out_events else "None was held out"
    )
    right = f"; {own.right} of {own.detections} detections are right" if own.detections else ""
    return f"{found}{right}."


def _rivals(own: ClassAssessment) -> list[str]:
    least = max(2, NOTABLE_SHARE * (own.held_out_events + own.detections))
    return [label for label, count in own.confused_with.items() if count >= least][:NAMED_CONFUSIONS]


def _confusion(own: ClassAssessment) -> str:
    rivals = [f"{label} ({own.confused_with[label]} times)" for label in _rivals(own)]
    return f"Confused with {' and '.join(rivals)}." if rivals else ""


def _advice(own: ClassAssessment) -> str:
    if own.standing in (Standing.USABLE, Standing.INHERITED):
        return ""
    if rivals := _rivals(own):
        return f"Label more of it and of {rivals[0]}, or merge the two."
    if own.standing is Standing.UNPROVEN:
        return f"Label more: it learned from {own.training_events}."
    if own.detections - own.right > own.held_out_events - own.found:
        return "Label clips that it wrongly fires in, or reject its detections in seqsed review."
    return "Label more, from other recordings, and faint ones too."


def summary(card: ModelCard) -> list[str]:
    """The verdict on the whole model, and what it cannot show."""
    counts, data = Counter(own.standing for own in card.assessment.values()), card.data
    others = ", ".join(f"{counts[s]} {s}" for s in Standing if counts[s] and s is not Standing.USABLE)
    lines = [
        f"Usable: {counts[Standing.USABLE]} of {len(card.classes)} classes{others and f' ({others})'}, on "
        f"{data.validation_clips} held-out clip{'s' * (data.validation_clips != 1)}. "
        "New sites, recorders and individuals may do worse."
    ]
    wanting = {
        c: own for c, own in card.assessment.items() if own.standing in (Standing.WEAK, Standing.UNPROVEN)
    }
    if wanting:
        rarest = sorted(wanting, key=lambda label: wanting[label].training_events)
        lines.append(f"Label next: {', '.join(rarest[:NAMED_NEXT])}{', …' * (len(rarest) > NAMED_NEXT)}")
    if data.validation_clips == 1 and LabelKind.TIMED not in data.label_kinds:
        lines.append(
            "One held-out clip without times proves no class. Label more clips, or hold more out with "
            "--set training.validation_share=0.2."
        )
    if wanting and LabelKind.TAGS in data.label_kinds:
        lines.append(
            "A tag counts as held out only if several held-out clips lack it. Add such clips, or order."
        )
    if LabelKind.TIMED not in data.label_kinds:
        lines.append(
            "The labels have no times, so nothing here vouches for onsets and offsets, or that each label "
            "is on the right sound. Timing five clips fixes both."
        )
    return lines
