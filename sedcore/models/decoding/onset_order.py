"""Placing events whose onsets come in a known order, and which may overlap or start together.

Two constraints cross: the events of one class follow each other, and all onsets keep their order. Each
is a chain that can be solved exactly, and they pass messages until they agree (max-product belief
propagation). The classes are then settled one at a time.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from sedcore.models.decoding.chains import Link, best_chain, start_scores
from sedcore.models.decoding.settings import DEFAULT_LIMITS, SearchLimits


def place_onsets(
    labels: Sequence[int], links: Mapping[int, Link], limits: SearchLimits = DEFAULT_LIMITS
) -> np.ndarray:
    """Each event's start and end, shape (events, 2). `links` scores an event of each class."""
    if not labels:
        return np.zeros((0, 2), int)
    positions = len(next(iter(links.values())).opening)
    members = {label: np.flatnonzero(np.equal(labels, label)) for label in dict.fromkeys(labels)}
    gap = Link.gap(positions - 1)
    from_classes, from_order = np.zeros((2, len(labels), positions))

    def chain(label: int) -> list[Link]:
        link = links[label]
        events = (link._replace(opening=link.opening + from_order[index]) for index in members[label])
        return [gap, *(part for event in events for part in (event, gap))]

    for _ in range(limits.order_rounds):
        for label, own in members.items():
            scores = start_scores(chain(label))[1::2] - from_order[own]
            from_classes[own] = scores - scores.max(axis=1, keepdims=True)
        from_order = _order_messages(from_classes)
    spans = np.zeros((len(labels), 2), int)
    for label, own in sorted(members.items(), key=lambda item: -len(item[1])):
        spans[own] = best_chain(chain(label))[1:-1].reshape(-1, 2)
        from_classes[own] = -limits.disorder_cost * np.abs(np.arange(positions) - spans[own, :1])
        from_order = _order_messages(from_classes)
    spans[:, 0] = np.maximum.accumulate(spans[:, 0]).clip(max=positions - 2)
    spans[:, 1] = np.maximum(spans[:, 1], spans[:, 0] + 1)
    return spans


def _order_messages(scores: np.ndarray) -> np.ndarray:
    """For each event and position, the best score of the other onsets if they keep their order around it."""
    earlier, later = np.zeros((2, *scores.shape))
    for index in range(1, len(scores)):
        earlier[index] = np.maximum.accumulate(earlier[index - 1] + scores[index - 1])
        later[-index - 1, ::-1] = np.maximum.accumulate((later[-index] + scores[-index])[::-1])
    messages = earlier + later
    return messages - messages.max(axis=1, keepdims=True)
