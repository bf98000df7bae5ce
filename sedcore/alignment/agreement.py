"""How well two sets of events agree, in frames and without a collar that someone must choose."""

from collections.abc import Iterable

import numpy as np

from sedcore.alignment.clips import Events

# Events come in order of onset, so a match lies within these places of where an event would go.
NEIGHBOURS = np.arange(-2, 4)


def agreement(pairs: Iterable[tuple[Events, Events]], *, exactly: bool = False) -> float:
    """An F-score over pairs of clips. Events of one class match if they overlap, each at most once.

    With `exactly`, a match counts only its intersection over union.
    """
    matched, count = 0.0, 0
    for ours, theirs in pairs:
        count += len(ours) + len(theirs)
        for label in np.intersect1d(ours[:, 2], theirs[:, 2]):
            shares = _matches(ours[ours[:, 2] == label], theirs[theirs[:, 2] == label])
            matched += shares.sum() if exactly else len(shares)
    return 2 * matched / count if count else 0.0


def covered_share(alignments: Iterable[Events]) -> float:
    """The share of events whose middle comes before an earlier event has ended."""
    covered = [
        events[:, :2].mean(axis=1) < np.maximum.accumulate(np.append(0, events[:, 1]))[:-1]
        for events in alignments
    ]
    return float(sum(map(np.sum, covered)) / max(1, sum(map(len, covered))))


def _matches(ours: Events, theirs: Events) -> np.ndarray:
    """The intersection over union of each of `theirs` with the best of `ours` that is closest to it."""
    near = (np.searchsorted(theirs[:, 0], ours[:, 0])[:, None] + NEIGHBOURS).clip(0, len(theirs) - 1)
    a, b = ours[:, None], theirs[near]
    shared = np.minimum(a[..., 1], b[..., 1]) - np.maximum(a[..., 0], b[..., 0])
    shares = shared / (np.maximum(a[..., 1], b[..., 1]) - np.minimum(a[..., 0], b[..., 0])).clip(1)
    best = np.zeros(len(theirs))
    np.maximum.at(best, near[np.arange(len(ours)), shares.argmax(axis=1)], shares.max(axis=1))
    return best[best > 0]
