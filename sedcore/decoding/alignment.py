"""Placing a clip's known labels in time, and judging how well they fit."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sedcore.decoding.durations import LONGEST
from sedcore.decoding.events import Evidence
from sedcore.decoding.search import Link, Route, best_chain
from sedcore.decoding.spans import Decoded, Span
from sedcore.labels.chain import Chain, chain_of
from sedcore.labels.table import ClipLabels, LabelKind

# The shortfall, in nats, at which a clip's confidence is one half.
HALF_CONFIDENCE_SHORTFALL = 10.0


class Alignment(NamedTuple):
    """`shortfall` is how much better than the labels the best events of any kind score."""

    decoded: Decoded
    shortfall: float

    @property
    def confidence(self) -> float:
        return 1 / (1 + self.shortfall / HALF_CONFIDENCE_SHORTFALL)


def shortfall_of(confidence: float) -> float:
    return HALF_CONFIDENCE_SHORTFALL * (1 / confidence - 1)


def align_clips(evidence: Evidence, given: Sequence[ClipLabels], classes: Sequence[str]) -> list[Alignment]:
    numbers = {label: index for index, label in enumerate(classes)}
    tagged = np.array([[label in labels.tokens for label in classes] for labels in given])
    has_tags = any(labels.kind is LabelKind.TAGS for labels in given)
    within_tags = evidence.one_at_a_time(tagged) if has_tags else []
    alignments = []
    for clip, (labels, free) in enumerate(zip(given, evidence.one_at_a_time(), strict=True)):
        if labels.kind is LabelKind.TAGS:
            labels = _order_tags(evidence, clip, labels, within_tags[clip], classes)
        score, spans = _place_chain(evidence, clip, chain_of(labels), numbers)
        alignments.append(Alignment(Decoded(spans), max(0.0, free.score - score)))
    return alignments


def _order_tags(
    evidence: Evidence, clip: int, tags: ClipLabels, found: Route, classes: Sequence[str]
) -> ClipLabels:
    """The order of the events found, with each tag that is missing put in where it is strongest."""
    placed = [((start + end) / 2, classes[label]) for start, end, label in found.segments]
    for tag in sorted(set(tags.tokens) - {label for _, label in placed}):
        scores = evidence.which[clip, :, classes.index(tag)] + np.minimum(evidence.active[clip], 0)
        placed.append((float(scores.argmax()), tag))
    order = tuple(label for _, label in sorted(placed))
    return ClipLabels(
        LabelKind.SEQUENCE, tokens=order if len(order) <= evidence.active.shape[1] else tags.tokens
    )


def _place_chain(
    evidence: Evidence, clip: int, chain: Chain, numbers: Mapping[str, int]
) -> tuple[float, list[Span]]:
    firsts, lasts = ({event[side] for event in chain.events} for side in (1, 2))
    alone = {first: numbers[label] for label, first, last in chain.events if first == last}
    continued = {step for _, first, last in chain.events for step in range(first + 1, last + 1)}
    # A step that is only part of an event has no length of its own to expect.
    any_length, no_edge = np.zeros(LONGEST), np.zeros_like(evidence.active[clip])
    links = [
        Link(
            evidence.active[clip]
            + evidence.which[clip][:, sorted(numbers[label] for label in step)].sum(axis=1)
            + (len(step) > 1) * evidence.several[clip],
            evidence.onsets[clip] if index in firsts else no_edge,
            evidence.offsets[clip] if index in lasts else no_edge,
            evidence.lengths[alone[index]] if index in alone else any_length,
            after_gap=index not in continued,
        )
        for index, step in enumerate(chain.steps)
    ]
    score, steps = best_chain(links)
    return score, [
        evidence.span(clip, steps[first][0], steps[last][1], numbers[label])
        for label, first, last in chain.events
    ]
