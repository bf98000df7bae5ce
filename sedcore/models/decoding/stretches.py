"""Parting a long chain of labels into stretches that can each be searched exactly."""

from collections.abc import Collection, Sequence
from itertools import pairwise

import numpy as np

from sedcore.models.decoding.lattice import places, step_posteriors
from sedcore.models.decoding.settings import DEFAULT_LIMITS, SearchLimits


def stretches(
    scores: np.ndarray,
    steps: Sequence[int],
    continued: Collection[int] = (),
    limits: SearchLimits = DEFAULT_LIMITS,
) -> list[tuple[slice, slice]]:
    """Each stretch's steps and frames. A long chain is cut every few steps, where a gap is surest.

    `scores`, shape (frames, states), are log-odds against background, and `steps` their columns in order.
    No cut comes before a step that is `continued` from the last.
    """
    size = limits.stretch_steps
    if len(steps) * len(scores) <= limits.exact_cells or len(steps) <= 2 * size:
        return [(slice(0, len(steps)), slice(0, len(scores)))]
    bands = step_posteriors(scores, steps, limits.reach, limits)
    starts, middles, ends = (places(bands, share) for share in (0.01, 0.5, 0.99))
    gaps = np.concatenate([[0], starts[1:] - ends[:-1]]).astype(float)
    gaps[list(continued)] = -np.inf
    cuts = [(0, 0)]
    for first in range(size, len(steps) - size, size):
        if np.isfinite(gaps[step := first + int(gaps[first : first + size].argmax())]):
            between = (ends[step - 1] + starts[step] + 1) // 2
            cuts.append((step, int(np.clip(between, middles[step - 1] + 1, middles[step]))))
    cuts.append((len(steps), len(scores)))
    return [(slice(first, end), slice(start, stop)) for (first, start), (end, stop) in pairwise(cuts)]
