"""How well two sets of events agree, in frames and without a collar that someone must choose."""

from collections.abc import Iterable

import numpy as np

from sedcore.alignment.clips import Events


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


def _matches(ours: Events, theirs: Events) -> np.ndarray:
    """The intersection over union of the pairs that are each other's closest."""
    a, b = ours[:, None], theirs[None]
    shared = np.minimum(a[..., 1], b[..., 1]) - np.maximum(a[..., 0], b[..., 0])
    shares = shared / (np.maximum(a[..., 1], b[..., 1]) - np.minimum(a[..., 0], b[..., 0]))
    closest, best = shares.argmax(axis=1), shares.max(axis=1)
    return best[(best > 0) & (shares.argmax(axis=0)[closest] == np.arange(len(ours)))]
