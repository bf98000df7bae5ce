"""The exact search for the best events of any classes (semi-Markov Viterbi).

An event scores the sum of its frames' scores, its first frame's onset score, its last frame's offset
score, and the score of its length. Background scores zero. Time is linear in the number of frames.
"""

from collections.abc import Callable
from functools import cached_property
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

FRAMES_BEFORE_NUMBA = 20_000


class Route(NamedTuple):
    """`segments` holds each event's first frame, the frame after its last, and its column."""

    score: float
    segments: list[tuple[int, int, int]]


def best_events(frames: np.ndarray, onsets: np.ndarray, offsets: np.ndarray, lengths: np.ndarray) -> Route:
    """The best events that do not overlap.

    Shapes: `frames` (frames, columns); `onsets` and `offsets` (frames,); `lengths` (columns, longest),
    from one frame up, whose last entry serves all longer events.
    """
    if not frames.size:
        return Route(0.0, [])
    count, width = frames.shape
    totals = np.cumsum(np.vstack([np.zeros(width), frames]), axis=0)
    opened = np.full((count + lengths.shape[1], width), -np.inf)
    arrays = (np.ascontiguousarray(array, np.float64) for array in (totals, onsets, offsets, lengths.T))
    score, choices = _searcher.pick(count)(opened, *arrays)
    segments, end = [], count
    for last in np.flatnonzero(choices >= 0)[::-1].tolist():
        if last <= end:
            length, column = divmod(int(choices[last]), width)
            if length + 1 == lengths.shape[1]:
                # The best of the earlier starts was copied forward, so it is the last of a run of equals.
                earlier = opened[count - last + length :, column]
                length += int(np.searchsorted(-earlier, -earlier[0], side="right")) - 1
            segments.append((end := last - length - 1, last, column))
    return Route(float(score), segments[::-1])


def _search(
    opened: np.ndarray, totals: np.ndarray, onsets: np.ndarray, offsets: np.ndarray, lengths: np.ndarray
) -> tuple[float, np.ndarray]:
    """The best score and, for each end, the place in `lengths` of the event that ends there, if one pays.

    It fills `opened` with the score of starting each column at each frame, from the last frame back.
    """
    count, longest, best = len(onsets), len(lengths), 0.0
    choices = np.full(count + 1, -1)
    for end in range(1, count + 1):
        starts = opened[count - end : count - end + longest + 1]
        starts[0] = best + onsets[end - 1] - totals[end - 1]
        # All earlier starts score one length, so only the best of them is kept.
        starts[-2] = np.maximum(starts[-2], starts[-1])
        scores = (starts[:-1] + lengths + totals[end]).ravel()
        choice = scores.argmax()
        score = scores[choice] + offsets[end - 1]
        if score > best:
            best, choices[end] = score, choice
    return best, choices


class _Searcher:
    """NumPy runs `_search` a frame at a time, until there has been enough work to pay for loading numba."""

    def __init__(self) -> None:
        self._frames = 0

    def pick(self, frames: int) -> Callable[..., tuple[float, np.ndarray]]:
        self._frames += frames
        return _search if self._frames < FRAMES_BEFORE_NUMBA else self._compiled

    @cached_property
    def _compiled(self) -> Callable[..., tuple[float, np.ndarray]]:
        # numba is too large for the small runtime.
        if not find_spec("numba"):
            return _search
        import numba

        return numba.njit(cache=True, nogil=True)(_search)


_searcher = _Searcher()


def compile_search() -> None:
    """Now, for a caller that cannot pause for it later."""
    _searcher.pick(FRAMES_BEFORE_NUMBA)
    best_events(np.zeros((1, 1)), np.zeros(1), np.zeros(1), np.zeros((1, 1)))
