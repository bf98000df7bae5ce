"""Parting a long chain of labels into stretches that can each be searched exactly."""

from collections.abc import Collection, Sequence
from itertools import pairwise

import numpy as np

from sedcore.models.decoding.lattice import places, step_posteriors

# Past this many steps times frames, a chain is parted into stretches of about so many steps.
MOST_EXACT_CELLS, STRETCH_STEPS = 500_000, 10
REACH = 25


def stretches(
    scores: np.ndarray, steps: Sequence[int], continued: Collection[int] = ()
) -> list[tuple[slice, slice]]:
    """Each stretch's steps and frames. A long chain is cut every few steps, where a gap is surest.

    `scores`, shape (frames, states), are log-odds against background, and `steps` their columns in order.
    No cut comes before a step that is `continued` from the last.
    """
    if len(steps) * len(scores) <= MOST_EXACT_CELLS or len(steps) <= 2 * STRETCH_STEPS:
        return [(slice(0, len(steps)), slice(0, len(scores)))]
    bands = step_posteriors(scores, steps, REACH)
    starts, middles, ends = (places(bands, share) for share in (0.01, 0.5, 0.99))
    gaps = np.concatenate([[0], starts[1:] - ends[:-1]]).astype(float)
    gaps[list(continued)] = -np.inf
    cuts = [(0, 0)]
    for first in range(STRETCH_STEPS, len(steps) - STRETCH_STEPS, STRETCH_STEPS):
        if np.isfinite(gaps[step := first + int(gaps[first : first + STRETCH_STEPS].argmax())]):
            between = (ends[step - 1] + starts[step] + 1) // 2
            cuts.append((step, int(np.clip(between, middles[step - 1] + 1, middles[step]))))
    cuts.append((len(steps), len(scores)))
    return [(slice(first, end), slice(start, stop)) for (first, start), (end, stop) in pairwise(cuts)]
