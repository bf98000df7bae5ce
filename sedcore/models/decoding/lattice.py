"""Where each step of a very long chain of labels falls, without the full lattice of steps by frames.

A first pass over pooled frames finds roughly where each step is. A second, exact pass keeps each step
within a band around that place. In both, background scores zero and may come between any two steps.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from sedcore.labels.chain import Chain
from sedcore.models.decoding.settings import DEFAULT_LIMITS, SearchLimits

NEVER = -1e12
# A step's chance of sounding in each frame of its band, and the band's first frame.
type Band = tuple[np.ndarray, int]


def states_of(chain: Chain) -> tuple[list[frozenset[str]], list[int]]:
    """The different sets of classes in a chain, and each step's place among them."""
    numbers = {state: index for index, state in enumerate(dict.fromkeys(chain.steps))}
    return list(numbers), [numbers[step] for step in chain.steps]


def step_posteriors(
    scores: np.ndarray, steps: Sequence[int], reach: int, limits: SearchLimits = DEFAULT_LIMITS
) -> list[Band]:
    """`scores`, shape (frames, states), are log-odds against background, and `steps` their columns in order.

    A step may move as far as the first pass put the step `reach` places before or after it.
    """
    frames, count = len(scores), len(steps)
    pool = max(1, min(math.ceil(frames * count / limits.coarse_cells), frames // (2 * count)))
    # As in CTC, background must part two equal steps, or one sound could pass for both.
    gaps = np.array([0, *(np.diff(steps) == 0)], int)
    pooled = np.add.reduceat(scores, np.arange(0, frames, pool))
    # The first guess is that steps come evenly over the time in which anything sounds.
    sounding = (0.05 + (pooled.max(axis=1) > 0)).cumsum()
    even = _rising(np.searchsorted(sounding, (np.arange(count) + 0.5) / count * sounding[-1]), len(pooled))
    wide_bands = _bands(even, limits.coarse_reach, len(pooled), 1)
    rough = _forward_backward(pooled, steps, gaps * (pool == 1), wide_bands)
    if pool == 1:
        return rough
    return _forward_backward(scores, steps, gaps, _bands(places(rough, 0.5), reach, frames, pool))


def _bands(centres: np.ndarray, reach: int, frames: int, pool: int) -> list[tuple[int, int]]:
    edges = np.pad(pool * centres, reach, constant_values=(0, frames))
    return list(zip(edges[: len(centres)], np.minimum(edges[2 * reach :] + pool, frames), strict=True))


def _rising(found: np.ndarray, frames: int) -> np.ndarray:
    order = np.arange(len(found))
    return np.maximum.accumulate(found - order).clip(max=frames - len(found)) + order


def places(bands: Sequence[Band], share: float) -> np.ndarray:
    """The frame by which each step has sounded this share of its expected time. No two steps get the same."""
    totals = ((chances.cumsum(), first) for chances, first in bands)
    found = np.array([first + np.searchsorted(total, share * total[-1]) for total, first in totals])
    return _rising(found, bands[-1][1] + len(bands[-1][0]))


def _forward_backward(
    scores: np.ndarray, steps: Sequence[int], gaps: np.ndarray, bands: Sequence[tuple[int, int]]
) -> list[Band]:
    frames, columns = len(scores), np.ascontiguousarray(scores.T)
    forward, total = [], 0.0
    for paths in _sweep(columns, steps, gaps, bands):
        # Against its own best value, a row is exact enough in half the memory.
        forward.append(((paths - paths.max()).astype(np.float32), paths.max()))
        total = np.logaddexp.reduce(paths) if len(forward) == len(steps) else total
    mirrored = [(frames - end, frames - first) for first, end in reversed(bands)]
    backward = _sweep(columns[:, ::-1], steps[::-1], np.roll(gaps[::-1], 1), mirrored)
    found = []
    for step, (first, end), after in zip(steps[::-1], reversed(bands), backward, strict=True):
        before, level = forward.pop()
        logs = (after[::-1] - columns[step, first:end] + (level - total)).astype(np.float32) + before
        found.append((np.exp(logs.clip(-80, 0)), int(first)))
    return found[::-1]


def _sweep(
    columns: np.ndarray, steps: Sequence[int], gaps: np.ndarray, bands: Sequence[tuple[int, int]]
) -> Iterator[np.ndarray]:
    """For each step and each frame of its band, the log-sum of the paths in which it sounds there."""
    ended, ended_from = np.zeros(1), -1
    for step, gap, (first, end) in zip(steps, gaps, bands, strict=True):
        latest = np.arange(first, end) - 1 - gap - ended_from
        ready = np.where(latest < 0, NEVER, ended[latest.clip(0, len(ended) - 1)])
        own = columns[step, first:end]
        totals = own.cumsum(dtype=np.float64)
        paths = totals + np.logaddexp.accumulate(ready - totals + own)
        yield paths
        ended, ended_from = np.logaddexp.accumulate(paths), first
