"""What decoders return, in frames and class numbers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Span(NamedTuple):
    """Frames from `start` up to `end`."""

    start: int
    end: int
    label: int
    confidence: float


class Spike(NamedTuple):
    frame: int
    label: int
    probability: float


class Decoded(NamedTuple):
    spans: Sequence[Span]
    spikes: Sequence[Spike] = ()


def runs(values: np.ndarray) -> list[tuple[int, int, int]]:
    """The start, end and value of each run of equal integers."""
    starts = np.flatnonzero(np.diff(values, prepend=values[:1] - 1))
    ends = [*starts[1:].tolist(), len(values)]
    return list(zip(starts.tolist(), ends, values[starts].tolist(), strict=True))
