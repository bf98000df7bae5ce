"""The best placing of a known chain of segments (semi-Markov Viterbi).

A position is an edge between frames, so a clip of `n` frames has `n + 1`. The links of a chain cover
the clip from end to end; background is a link too, and may have no length.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np

IMPOSSIBLE = -1e9


class Link(NamedTuple):
    """A segment from position `a` to `b` scores `opening[a] + closing[b] + lengths[b - a]`.

    The last of `lengths` serves all longer segments.
    """

    opening: np.ndarray
    closing: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(
        cls,
        frames: np.ndarray,
        lengths: np.ndarray,
        onsets: np.ndarray | float = 0.0,
        offsets: np.ndarray | float = 0.0,
    ) -> Link:
        """From a score for each frame that it covers, and for each as its first and as its last."""
        closing = np.concatenate([[0], frames.cumsum(dtype=np.float64)])
        opening = -closing
        opening[:-1] += onsets
        closing[1:] += offsets
        return cls(opening, closing, np.asarray(lengths, np.float64))

    @classmethod
    def gap(cls, frames: int, lengths: Sequence[float] | np.ndarray = (0.0,)) -> Link:
        """Background, against which events are scored."""
        return cls(np.zeros(frames + 1), np.zeros(frames + 1), np.asarray(lengths, np.float64))

    def score(self, start: int, end: int) -> float:
        return float(self.opening[start] + self.closing[end] + self.lengths[: end - start + 1][-1])

    def reversed(self) -> Link:
        return Link(self.closing[::-1].copy(), self.opening[::-1].copy(), self.lengths)


def never_empty(lengths: np.ndarray) -> np.ndarray:
    """A link's `lengths`, from scores that start at one frame."""
    return np.concatenate([[IMPOSSIBLE], lengths])


@numba.njit(cache=True, nogil=True, fastmath=True)
def _extend(before: np.ndarray, opening: np.ndarray, closing: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    opened, longest = before + opening, len(lengths) - 1
    ended, best = np.full(len(opened), 2 * IMPOSSIBLE + opened.min()), opened[0]
    for start in range(len(opened) - longest):
        best = max(best, opened[start])
        ended[start + longest] = best + lengths[longest]
    for length in range(min(longest, len(opened))):
        score = lengths[length]
        if score > IMPOSSIBLE / 2:
            later = ended[length:]
            for start in range(len(later)):
                reached = opened[start] + score
                later[start] = reached if reached > later[start] else later[start]
    return ended + closing


@numba.njit(cache=True, nogil=True)
def _best_start(before: np.ndarray, opening: np.ndarray, lengths: np.ndarray, end: int) -> int:
    best, chosen = -np.inf, 0
    for start in range(end + 1):
        score = before[start] + opening[start] + lengths[min(end - start, len(lengths) - 1)]
        if score > best:
            best, chosen = score, start
    return chosen


def forward_scores(links: Sequence[Link]) -> list[np.ndarray]:
    """Entry `k` holds, for each position, the best score of the first `k` links if they end there."""
    scores = [np.where(np.arange(len(links[0].opening)) == 0, 0.0, IMPOSSIBLE)]
    for link in links:
        scores.append(_extend(scores[-1], *link))
    return scores


def best_chain(links: Sequence[Link]) -> np.ndarray:
    """In the best placing, the position at which each link starts, followed by the clip's end."""
    scores = forward_scores(links)
    edges = [len(scores[0]) - 1]
    for link, before in zip(reversed(links), scores[-2::-1], strict=True):
        edges.append(_best_start(before, link.opening, link.lengths, edges[-1]))
    return np.array(edges[::-1])


def start_scores(links: Sequence[Link]) -> np.ndarray:
    """Shape (links, positions): the best score of the whole chain if that link starts there."""
    backward = forward_scores([link.reversed() for link in reversed(links)])
    return np.array(forward_scores(links)[:-1]) + np.array(backward[:0:-1])[:, ::-1]
