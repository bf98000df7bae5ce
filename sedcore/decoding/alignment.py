"""Placing a clip's known labels in time, and judging how well they fit."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sedcore.decoding.durations import LONGEST
from sedcore.decoding.events import Evidence
from sedcore.decoding.lattice import places, states_of, step_posteriors
from sedcore.decoding.search import Link, Route, best_chain
from sedcore.decoding.spans import Decoded, Span
from sedcore.labels.chain import Chain, chain_of
from sedcore.labels.table import ClipLabels, LabelKind

# The shortfall, in nats, at which a clip's confidence is one half.
HALF_CONFIDENCE_SHORTFALL = 10.0
# Past this many steps times frames, a chain is parted into stretches of about so many steps.
MOST_EXACT_CELLS, STRETCH_STEPS = 500_000, 10
REACH = 25


class Alignment(NamedTuple):
    """`shortfall` is how much better than the labels the best events of any kind score."""

    decoded: Decoded
    shortfall: float

    @property
    def confidence(self) -> float:
        return 1 / (1 + self.shortfall / HALF_CONFIDENCE_SHORTFALL)


def shortfall_of(confidence: float) -> float:
    return HALF_CONFIDENCE_SHORTFALL * (1 / confidence - 1)


def align_clips(
    evidence: Evidence, given: Sequence[ClipLabels], classes: Sequence[str], *, judged: bool = True
) -> list[Alignment]:
    numbers = {label: index for index, label in enumerate(classes)}
    within_tags = []
    if any(labels.kind is LabelKind.TAGS for labels in given):
        within_tags = evidence.one_at_a_time(np.array([[c in own.tokens for c in classes] for own in given]))
    chains = [
        chain_of(
            _order_tags(evidence, clip, labels, within_tags[clip], classes)
            if labels.kind is LabelKind.TAGS
            else labels
        )
        for clip, labels in enumerate(given)
    ]
    if max(len(chain.steps) for chain in chains) * evidence.active.shape[1] > MOST_EXACT_CELLS:
        return [
            _align_in_stretches(evidence.within(clip), chain, numbers) for clip, chain in enumerate(chains)
        ]
    if judged:
        return _align_exactly(evidence, chains, numbers)
    return [
        Alignment(Decoded(_place_chain(evidence, i, chain, numbers)[1]), 0) for i, chain in enumerate(chains)
    ]


def _align_exactly(
    evidence: Evidence, chains: Sequence[Chain], numbers: Mapping[str, int]
) -> list[Alignment]:
    placed = (_place_chain(evidence, clip, chain, numbers) for clip, chain in enumerate(chains))
    return [
        Alignment(Decoded(spans), max(0.0, free.score - score))
        for (score, spans), free in zip(placed, evidence.one_at_a_time(), strict=True)
    ]


def _align_in_stretches(evidence: Evidence, chain: Chain, numbers: Mapping[str, int]) -> Alignment:
    """For one clip. Its shortfall is that of its worst stretch, so that length alone does not raise it."""
    spans, shortfall = list[Span](), 0.0
    for (first, start), (end, stop) in pairwise(_cuts(evidence, chain, numbers)):
        events = [(label, a - first, b - first) for label, a, b in chain.events if first <= a < end]
        stretch = evidence.within(0, slice(start, stop))
        (found,) = _align_exactly(stretch, [Chain(chain.steps[first:end], events)], numbers)
        spans += [
            span._replace(start=start + span.start, end=start + span.end) for span in found.decoded.spans
        ]
        shortfall = max(shortfall, found.shortfall)
    return Alignment(Decoded(spans), shortfall)


def _cuts(evidence: Evidence, chain: Chain, numbers: Mapping[str, int]) -> list[tuple[int, int]]:
    """Steps and frames at which to part a chain: every few steps, where a gap is surest."""
    count, frames = len(chain.steps), evidence.active.shape[1]
    if count <= 2 * STRETCH_STEPS:
        return [(0, 0), (count, frames)]
    states, steps = states_of(chain)
    scores = np.stack([_set_scores(evidence, 0, state, numbers) for state in states], axis=1)
    bands = step_posteriors(scores / evidence.settings.frame_weight, steps, REACH)
    starts, middles, ends = (places(bands, share) for share in (0.01, 0.5, 0.99))
    gaps = np.concatenate([[0], starts[1:] - ends[:-1]]).astype(float)
    gaps[list(_continued(chain))] = -np.inf
    cuts = [(0, 0)]
    for first in range(STRETCH_STEPS, count - STRETCH_STEPS, STRETCH_STEPS):
        if np.isfinite(gaps[step := first + int(gaps[first : first + STRETCH_STEPS].argmax())]):
            between = (ends[step - 1] + starts[step] + 1) // 2
            cuts.append((step, int(np.clip(between, middles[step - 1] + 1, middles[step]))))
    return [*cuts, (count, frames)]


def _continued(chain: Chain) -> set[int]:
    """The steps into which an event sounds on."""
    return {step for _, first, last in chain.events for step in range(first + 1, last + 1)}


def _set_scores(
    evidence: Evidence, clip: int, step: frozenset[str], numbers: Mapping[str, int]
) -> np.ndarray:
    which = evidence.which[clip][:, sorted(numbers[label] for label in step)].sum(axis=1)
    return evidence.active[clip] + which + (len(step) > 1) * evidence.several[clip]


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
    continued = _continued(chain)
    # A step that is only part of an event has no length of its own to expect.
    any_length, no_edge = np.zeros(LONGEST), np.zeros_like(evidence.active[clip])
    links = [
        Link(
            _set_scores(evidence, clip, step, numbers),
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
