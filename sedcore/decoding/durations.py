"""How long each class's events last."""

from collections.abc import Sequence

import numpy as np

# Lengths from 1 to LONGEST frames have a column each, and the last column serves all longer ones.
LONGEST = 64
# `auto` picks its frame so that a typical event has about this many.
TYPICAL = 20
UNKNOWN_SPREAD = 0.9
RELATIVE_BLUR = 0.05
FRAME_BLUR = 0.6
# Each class borrows this many events' worth from all classes together, which carries the rare ones.
BORROWED_EVENTS = 30
UNIFORM_SHARE = 0.01


def _log_normal(lengths: np.ndarray, spread: np.ndarray | float) -> np.ndarray:
    grid = np.arange(1, LONGEST + 1)
    density = np.exp(-0.5 * (np.log(grid / lengths) / spread) ** 2) / grid
    return density / density.sum(axis=1, keepdims=True)


def unknown_durations(class_count: int) -> np.ndarray:
    """A broad guess. Under a flat one, events that touch would be split anywhere, and stay so."""
    return np.log(_log_normal(np.full((class_count, 1), TYPICAL), UNKNOWN_SPREAD)).astype(np.float32)


def fit_durations(labels: Sequence[int], frames: Sequence[float], class_count: int) -> np.ndarray:
    """Log-probabilities of each length, shape (classes, LONGEST), from events' classes and lengths."""
    lengths = np.clip(np.asarray(frames, np.float32), 1, LONGEST)[:, None]
    counts = np.zeros((class_count, LONGEST))
    np.add.at(
        counts, np.asarray(labels, int), _log_normal(lengths, np.maximum(RELATIVE_BLUR, FRAME_BLUR / lengths))
    )
    pooled = counts.sum(axis=0) + 1 / LONGEST
    counts += BORROWED_EVENTS * pooled / pooled.sum()
    shares = counts / counts.sum(axis=1, keepdims=True)
    return np.log((1 - UNIFORM_SHARE) * shares + UNIFORM_SHARE / LONGEST).astype(np.float32)
