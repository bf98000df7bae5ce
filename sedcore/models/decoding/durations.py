"""How long each class's events last."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

# Lengths from 1 to LONGEST frames have a column each, and the last column serves all longer ones.
LONGEST = 64
# `auto` picks its frame so that a typical event has about this many.
TYPICAL = 20
UNKNOWN_SPREAD = 0.9
RELATIVE_BLUR = 0.05
FRAME_BLUR = 0.6
LONGEST_GAP, GAP_BLUR = 128, 0.15
# Each class borrows this many events' worth from all classes together, which carries the rare ones.
BORROWED_EVENTS = 30
UNIFORM_SHARE = 0.01


def _log_normal(lengths: np.ndarray, spread: np.ndarray | float, longest: int) -> np.ndarray:
    grid = np.arange(1, longest + 1)
    density = np.exp(-0.5 * (np.log(grid / lengths) / spread) ** 2) / grid
    return density / density.sum(axis=1, keepdims=True)


def unknown_durations(class_count: int) -> np.ndarray:
    """A broad guess. Under a flat one, events that touch would be split anywhere, and stay so."""
    return np.log(_log_normal(np.full((class_count, 1), TYPICAL), UNKNOWN_SPREAD, LONGEST)).astype(np.float32)


def fit_durations(
    labels: ArrayLike,
    frames: ArrayLike,
    class_count: int,
    *,
    blur: float = RELATIVE_BLUR,
    longest: int = LONGEST,
) -> np.ndarray:
    """Log-probabilities of each length, shape (classes, longest), from events' classes and lengths."""
    lengths = np.clip(np.asarray(frames, np.float32), 1, longest)[:, None]
    counts = np.zeros((class_count, longest))
    np.add.at(
        counts, np.asarray(labels, int), _log_normal(lengths, np.maximum(blur, FRAME_BLUR / lengths), longest)
    )
    pooled = counts.sum(axis=0) + 1 / longest
    counts += BORROWED_EVENTS * pooled / pooled.sum()
    shares = counts / counts.sum(axis=1, keepdims=True)
    return np.log((1 - UNIFORM_SHARE) * shares + UNIFORM_SHARE / longest).astype(np.float32)


def fit_gaps(alignments: Sequence[np.ndarray], class_count: int) -> np.ndarray:
    """As `fit_durations`, for the pause after an event, from no frames up.

    Each of `alignments` has a row for each event of a clip: its start, its end and its class.
    """
    labels = np.concatenate([events[:-1, 2] for events in alignments])
    pauses = np.concatenate([events[1:, 0] - events[:-1, 1] for events in alignments]).clip(0)
    gaps = fit_durations(labels, pauses + 1, class_count, blur=GAP_BLUR, longest=LONGEST_GAP)
    # The last columns gather all longer pauses, and would draw events apart.
    return gaps[:, : LONGEST_GAP * 3 // 4].astype(float)
