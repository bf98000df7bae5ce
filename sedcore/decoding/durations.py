"""How long each class's events last."""

from collections.abc import Sequence

import numpy as np

# Lengths from 1 to LONGEST frames have a column each, and the last column serves all longer ones.
LONGEST = 64
RELATIVE_BLUR = 0.05
FRAME_BLUR = 0.6
# Each class borrows this many events' worth from all classes together, which carries the rare ones.
BORROWED_EVENTS = 30
UNIFORM_SHARE = 0.01


def fit_durations(labels: Sequence[int], frames: Sequence[float], class_count: int) -> np.ndarray:
    """Log-probabilities of each length, shape (classes, LONGEST), from events' classes and lengths."""
    grid = np.arange(1, LONGEST + 1)
    lengths = np.clip(np.asarray(frames, np.float32), 1, LONGEST)[:, None]
    blur = np.maximum(RELATIVE_BLUR, FRAME_BLUR / lengths)
    kernels = np.exp(-0.5 * (np.log(grid / lengths) / blur) ** 2) / grid
    counts = np.zeros((class_count, LONGEST))
    np.add.at(counts, np.asarray(labels, int), kernels / kernels.sum(axis=1, keepdims=True))
    pooled = counts.sum(axis=0) + 1 / LONGEST
    counts += BORROWED_EVENTS * pooled / pooled.sum()
    shares = counts / counts.sum(axis=1, keepdims=True)
    return np.log((1 - UNIFORM_SHARE) * shares + UNIFORM_SHARE / LONGEST).astype(np.float32)
