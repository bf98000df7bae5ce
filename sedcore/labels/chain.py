"""Order labels as a chain of steps, each with the classes that sound during it."""

from collections import defaultdict, deque
from itertools import pairwise
from typing import NamedTuple

from sedcore.labels.table import START, ClipLabels, LabelKind, LabelTable

# Above this share, overlaps are part of the data and not slips in its labels.
OVERLAPPING_SHARE = 0.03


class Chain(NamedTuple):
    """`events` holds each event's class, first step and last step, in order of onset."""

    steps: list[frozenset[str]]
    events: list[tuple[str, int, int]]

    @property
    def frames_needed(self) -> int:
        """One frame a step, and one between equal steps, without which CTC could not count them."""
        return len(self.steps) + sum(first == second for first, second in pairwise(self.steps))

    @property
    def continued(self) -> set[int]:
        """The steps into which an event sounds on."""
        return {step for _, first, last in self.events for step in range(first + 1, last + 1)}

    def part(self, first: int, end: int) -> Chain:
        """The steps from `first` up to `end`, with the events that start in them."""
        events = [(label, a - first, b - first) for label, a, b in self.events if first <= a < end]
        return Chain(self.steps[first:end], events)


def chain_of(labels: ClipLabels) -> Chain:
    if labels.kind is not LabelKind.BOUNDARIES:
        names = labels.labels
        return Chain([frozenset([name]) for name in names], [(name, i, i) for i, name in enumerate(names)])
    chain = Chain([], [])
    sounding: dict[str, deque[int]] = defaultdict(deque)
    for token in labels.tokens:
        label = token[: -len(START)]
        if token.endswith(START):
            sounding[label].append(len(chain.events))
            chain.events.append((label, len(chain.steps), -1))
        else:
            index = sounding[label].popleft()
            chain.events[index] = (label, chain.events[index][1], len(chain.steps) - 1)
        if step := frozenset(name for name, events in sounding.items() if events):
            chain.steps.append(step)
    return chain


def overlapping_share(table: LabelTable) -> float:
    """Of the events whose labels could show it, the share that overlap an event of another class."""
    rich = (
        ClipLabels(own.kind, own.events, own.tokens)
        for own in table.values()
        if own.kind.gives(LabelKind.BOUNDARIES)
    )
    overlaps = [
        any(len(step) > 1 for step in chain.steps[first : last + 1])
        for chain in (chain_of(labels.reduced_to(LabelKind.BOUNDARIES)) for labels in rich)
        for _, first, last in chain.events
    ]
    return sum(overlaps) / max(1, len(overlaps))
