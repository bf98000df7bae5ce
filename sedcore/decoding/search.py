"""Exact searches for the best events (semi-Markov Viterbi).

An event scores the sum of its frames' scores, its first frame's onset score, its last frame's offset
score, and the score of its length. Background scores zero. Time is linear in the number of frames.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

IMPOSSIBLE = -1e9


class Route(NamedTuple):
    """`segments` holds each event's first frame, the frame after its last, and its column."""

    score: float
    segments: list[tuple[int, int, int]]


class Link(NamedTuple):
    """One step of a chain: its scores by frame and by length, and whether background may precede it."""

    frames: np.ndarray
    onsets: np.ndarray
    offsets: np.ndarray
    lengths: np.ndarray
    after_gap: bool


def best_events(
    frames: np.ndarray, onsets: np.ndarray, offsets: np.ndarray, lengths: np.ndarray
) -> list[Route]:
    """For each of a batch of searches, the best events that do not overlap.

    Shapes: `frames` (searches, frames, columns); `onsets` and `offsets` (searches, frames);
    `lengths` (searches, columns, longest), whose last entry serves all longer events.
    """
    searches, count, columns = frames.shape
    longest, rows = lengths.shape[2], np.arange(searches)
    # Row k holds the open event that began k frames before the window's end: oldest first.
    by_age = np.ascontiguousarray(lengths[:, :, ::-1].transpose(0, 2, 1))
    totals = np.concatenate(
        [np.zeros((searches, 1, columns)), frames.cumsum(axis=1, dtype=np.float64)], axis=1
    )
    opened = np.full((searches, count + longest, columns), IMPOSSIBLE)
    oldest_start = np.zeros((searches, columns), dtype=int)
    best = np.zeros(searches)
    starts, chosen = np.full((2, count + 1, searches), -1)
    for end in range(1, count + 1):
        opened[:, end + longest - 1] = (best + onsets[:, end - 1])[:, None] - totals[:, end - 1]
        # The oldest row keeps the best of every earlier start, since all of those score one length.
        oldest_start[opened[:, end] > opened[:, end - 1]] = end - longest
        np.maximum(opened[:, end], opened[:, end - 1], out=opened[:, end])
        window = opened[:, end : end + longest] + by_age
        closed = window.max(axis=1) + totals[:, end]
        column = closed.argmax(axis=1)
        score = closed[rows, column] + offsets[:, end - 1]
        if (better := score > best).any():
            age = window[rows, :, column].argmax(axis=1)
            starts[end] = np.where(age == 0, oldest_start[rows, column], end - longest + age)
            chosen[end] = np.where(better, column, -1)
            best = np.maximum(best, score)
    return [Route(float(best[i]), _trace(starts[:, i].tolist(), chosen[:, i].tolist())) for i in rows]


def _trace(starts: list[int], columns: list[int]) -> list[tuple[int, int, int]]:
    segments, end = [], len(starts) - 1
    while end > 0:
        if columns[end] < 0:
            end -= 1
        else:
            segments.append((starts[end], end, columns[end]))
            end = starts[end]
    return segments[::-1]


def _running_best(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    best = np.maximum.accumulate(scores)
    return best, np.maximum.accumulate(np.where(scores == best, np.arange(len(scores)), 0))


def best_chain(links: Sequence[Link]) -> Route:
    """The best placing of every link, in order. There must be at least as many frames as links."""
    if not links:
        return Route(0.0, [])
    count = len(links[0].frames)
    edges = np.arange(count + 1)
    ended, steps = np.where(edges == 0, 0.0, IMPOSSIBLE), []
    for link in links:
        ready, previous_end = _running_best(ended) if link.after_gap else (ended, edges)
        longest = len(link.lengths)
        totals = np.concatenate([[0], link.frames.cumsum(dtype=np.float64)])
        opened = np.concatenate([np.full(longest, IMPOSSIBLE), ready[:-1] + link.onsets - totals[:-1]])
        window = np.lib.stride_tricks.sliding_window_view(opened, longest) + link.lengths[::-1]
        oldest, oldest_start = _running_best(opened[: count + 1])
        window[:, 0] = oldest + link.lengths[-1]
        age = window.argmax(axis=1)
        start = np.maximum(0, np.where(age == 0, oldest_start, edges + age) - longest)
        ended = window[edges, age] + totals + np.concatenate([[0], link.offsets])
        steps.append((start.astype(np.int32), previous_end.astype(np.int32)))
    end, segments = int(ended.argmax()), []
    for index, (start, previous_end) in reversed(list(enumerate(steps))):
        segments.append((int(start[end]), end, index))
        end = int(previous_end[start[end]])
    return Route(float(ended.max()), segments[::-1])
