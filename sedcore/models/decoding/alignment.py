"""Forced alignment: placing a clip's known labels in time, and judging how well they fit."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sedcore.labels.chain import Chain, chain_of
from sedcore.labels.table import ClipLabels, LabelKind
from sedcore.models.decoding.chains import IMPOSSIBLE, Link, best_chain, never_empty
from sedcore.models.decoding.events import Evidence
from sedcore.models.decoding.lattice import states_of
from sedcore.models.decoding.onset_order import place_onsets
from sedcore.models.decoding.spans import Decoded, Span
from sedcore.models.decoding.stretches import stretches


class Alignment(NamedTuple):
    """`log_likelihood_ratio` is how many nats better than the labels the best events of any kind score.

    `confidence` is 1 if none do better, and one half at the settings' `half_confidence_ratio`.
    """

    decoded: Decoded
    log_likelihood_ratio: float
    confidence: float


def align_clip(
    evidence: Evidence, given: ClipLabels, classes: Sequence[str], gaps: np.ndarray | None = None
) -> Alignment:
    """Forced alignment of one clip. A long clip is judged by its worst stretch, so length costs nothing.

    Args:
        evidence: The clip's frame scores.
        given: Its tags (weak labels), sequence or boundary sequence.
        classes: The names of the evidence's columns.
        gaps: Shape (classes, longest): the score of each pause after a class, from no frames up.
    """
    numbers = {label: index for index, label in enumerate(classes)}
    chain = chain_of(_order_tags(evidence, given, classes) if given.kind is LabelKind.TAGS else given)
    # Boundary sequences say where events overlap. A sequence gives only the order of onsets.
    may_overlap = evidence.settings.align_overlap and given.kind is not LabelKind.BOUNDARIES
    spans, ratio = list[Span](), 0.0
    for part, frames in _stretches(evidence, chain, numbers):
        stretch = evidence.within(frames)
        if may_overlap:
            (score, placed), free = _place_onsets(stretch, part, numbers), stretch.class_by_class()
        else:
            (score, placed), free = _place_chain(stretch, part, numbers, gaps), stretch.one_at_a_time()
        spans += [evidence.span(frames.start + a, frames.start + b, label) for a, b, label in placed]
        ratio = max(ratio, free.score - score)
    return Alignment(Decoded(spans), ratio, 1 / (1 + ratio / evidence.settings.half_confidence_ratio))


def _stretches(evidence: Evidence, chain: Chain, numbers: Mapping[str, int]) -> list[tuple[Chain, slice]]:
    if not chain.steps:
        return [(chain, slice(0, len(evidence.scores)))]
    states, steps = states_of(chain)
    scores = np.stack([_set_scores(evidence, state, numbers) for state in states], axis=1)
    parts = stretches(
        scores / evidence.settings.frame_weight, steps, chain.continued, evidence.settings.limits
    )
    return [(chain.part(part.start, part.stop), frames) for part, frames in parts]


def _set_scores(evidence: Evidence, step: frozenset[str], numbers: Mapping[str, int]) -> np.ndarray:
    class_logits = evidence.class_logits[:, sorted(numbers[label] for label in step)].sum(axis=1)
    return evidence.active + class_logits + (len(step) > 1) * evidence.polyphony


def _order_tags(evidence: Evidence, tags: ClipLabels, classes: Sequence[str]) -> ClipLabels:
    """The order of the events found, with each tag that is missing put in where it is strongest."""
    search = evidence.class_by_class if evidence.settings.align_overlap else evidence.one_at_a_time
    found = search(np.isin(classes, tags.tokens)).segments
    placed = [(start, classes[label]) for start, _, label in found]
    for tag in sorted(set(tags.tokens) - {label for _, label in placed}):
        scores = evidence.class_logits[:, classes.index(tag)] + np.minimum(evidence.active, 0)
        placed.append((int(scores.argmax()), tag))
    order = tuple(label for _, label in sorted(placed))
    return ClipLabels(LabelKind.SEQUENCE, tokens=order if len(order) <= len(evidence.scores) else tags.tokens)


def _place_onsets(
    evidence: Evidence, chain: Chain, numbers: Mapping[str, int]
) -> tuple[float, list[tuple[int, int, int]]]:
    labels = [numbers[label] for label, _, _ in chain.events]
    links = {
        label: Link.of(
            evidence.independent[:, label],
            never_empty(evidence.lengths[label]),
            evidence.onsets,
            evidence.offsets,
        )
        for label in set(labels)
    }
    spans = place_onsets(labels, links, evidence.settings.limits).tolist()
    placed = [(start, end, label) for (start, end), label in zip(spans, labels, strict=True)]
    return sum(links[label].score(start, end) for start, end, label in placed), placed


def _place_chain(
    evidence: Evidence, chain: Chain, numbers: Mapping[str, int], gaps: np.ndarray | None
) -> tuple[float, list[tuple[int, int, int]]]:
    firsts, lasts = ({event[side] for event in chain.events} for side in (1, 2))
    alone = {first: numbers[label] for label, first, last in chain.events if first == last}
    continued, any_gap = chain.continued, Link.gap(len(evidence.scores))
    links, steps = [any_gap], []
    for index, step in enumerate(chain.steps):
        # A step that is only part of an event has no length of its own to expect.
        lengths = evidence.lengths[alone[index]] if index in alone else np.zeros(1)
        onsets, offsets = evidence.onsets * (index in firsts), evidence.offsets * (index in lasts)
        steps.append(Link.of(_set_scores(evidence, step, numbers), never_empty(lengths), onsets, offsets))
        if index + 1 in continued:
            gap = any_gap._replace(lengths=np.array([0, IMPOSSIBLE]))
        elif gaps is not None and index in alone and index + 1 < len(chain.steps):
            gap = any_gap._replace(lengths=gaps[alone[index]])
        else:
            gap = any_gap
        links += [steps[-1], gap]
    spans = best_chain(links)[1:-1].reshape(-1, 2).tolist()
    score = sum(step.score(*span) for step, span in zip(steps, spans, strict=True))
    return score, [(spans[first][0], spans[last][1], numbers[label]) for label, first, last in chain.events]
