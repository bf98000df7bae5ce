"""The exact search for the best events of any classes (semi-Markov Viterbi).

An event scores the sum of its frames' scores, its first frame's onset score, its last frame's offset
score, and the score of its length. Background scores zero. Time is linear in the number of frames.
"""

from typing import NamedTuple

import numba
import numpy as np


class Route(NamedTuple):
    """`segments` holds each event's first frame, the frame after its last, and its column."""

    score: float
    segments: list[tuple[int, int, int]]


def best_events(frames: np.ndarray, onsets: np.ndarray, offsets: np.ndarray, lengths: np.ndarray) -> Route:
    """The best events that do not overlap.

    Shapes: `frames` (frames, columns); `onsets` and `offsets` (frames,); `lengths` (columns, longest),
    from one frame up, whose last entry serves all longer events.
    """
    arrays = (np.ascontiguousarray(array, np.float64) for array in (frames, onsets, offsets, lengths.T))
    score, starts, columns = _search(*arrays)
    segments, end = [], len(frames)
    starts, columns = starts.tolist(), columns.tolist()
    while end > 0:
        if columns[end] < 0:
            end -= 1
        else:
            segments.append((starts[end], end, columns[end]))
            end = starts[end]
    return Route(score, segments[::-1])


@numba.njit(cache=True)
def _search(
    frames: np.ndarray, onsets: np.ndarray, offsets: np.ndarray, lengths: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The best score and, for each end, the start and column of the event that ends there, if one pays."""
    count, width = frames.shape
    longest = len(lengths)
    # A ring of the last starts. All earlier ones score one length, so only the best of them is kept.
    opened, oldest = np.full((longest, width), -np.inf), np.full(width, -np.inf)
    oldest_start = np.zeros(width, np.int64)
    starts, columns = np.full(count + 1, -1), np.full(count + 1, -1)
    totals, best = np.zeros(width), 0.0
    for end in range(1, count + 1):
        for column in range(width):
            opened[(end - 1) % longest, column] = best + onsets[end - 1] - totals[column]
            totals[column] += frames[end - 1, column]
        for column in range(width):
            if opened[end % longest, column] > oldest[column]:
                oldest[column], oldest_start[column] = opened[end % longest, column], end - longest
            closing = totals[column] + offsets[end - 1]
            score = oldest[column] + lengths[-1, column] + closing
            if score > best:
                best, starts[end], columns[end] = score, oldest_start[column], column
        for length in range(1, min(longest, end + 1)):
            row, own = opened[(end - length) % longest], lengths[length - 1]
            for column in range(width):
                score = row[column] + own[column] + totals[column] + offsets[end - 1]
                if score > best:
                    best, starts[end], columns[end] = score, end - length, column
    return best, starts, columns
