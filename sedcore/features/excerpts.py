"""Cutting a long recording, or a stream, into overlapping excerpts."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np


class Place(NamedTuple):
    """Where an excerpt starts in its recording, and its core: the part that it answers for."""

    start: float = 0
    core_start: float = 0
    core_end: float = math.inf

    @property
    def is_last(self) -> bool:
        return self.core_end == math.inf

    def scaled(self, factor: float) -> Place:
        return Place(*(factor * position for position in self))

    def core(self, step: float) -> slice:
        """The core's rows in an array that has one for each `step` of the excerpt."""
        first, end = ((edge - self.start) / step for edge in (self.core_start, self.core_end))
        return slice(round(first), None if self.is_last else round(end))


class Excerpter:
    """Rows go in, in pieces of any size. Excerpts come out, whose cores tile them.

    Each has `before` and `after` rows of context. It waits for `spare` more, so that the last is not short.
    """

    def __init__(self, core: int, before: int, after: int, spare: int = 0) -> None:
        self.core, self.before, self.after, self.spare = core, before, after, spare
        self._held: list[np.ndarray] = []
        self._start = self._first = self._end = 0

    def push(self, block: np.ndarray) -> Iterator[tuple[np.ndarray, Place]]:
        self._held.append(block)
        self._end += len(block)
        while self._end > self._first + self.core + self.after + self.spare:
            held, place = self._joined(), Place(self._start, self._first, self._first + self.core)
            excerpt = held[: self._first + self.core + self.after - self._start]
            self._first += self.core
            start = max(0, self._first - self.before)
            self._held, self._start = [held[start - self._start :]], start
            yield excerpt, place

    def finish(self) -> tuple[np.ndarray, Place]:
        return self._joined(), Place(self._start, self._first)

    def excerpts(self, blocks: Iterable[np.ndarray]) -> Iterator[tuple[np.ndarray, Place]]:
        for block in blocks:
            yield from self.push(block)
        yield self.finish()

    def _joined(self) -> np.ndarray:
        return (
            self._held[0] if len(self._held) == 1 else np.concatenate(self._held or [np.empty(0, np.float32)])
        )


def overlapping(blocks: Iterable[np.ndarray], core: int, margin: int) -> Iterator[tuple[np.ndarray, Place]]:
    """Excerpts whose cores tile the rows of `blocks`. A recording of about one core stays whole."""
    return Excerpter(core, margin, margin, margin).excerpts(blocks)
