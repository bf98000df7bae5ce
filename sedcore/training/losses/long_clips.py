"""The alignment objective on clips too long for one step.

At the start of each epoch, the chance of each class in each frame is worked out over the whole clip.
Its pieces then train towards that, as if they had timed labels.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from sedcore.labels.chain import chain_of
from sedcore.labels.table import ClipLabels
from sedcore.models.decoding.lattice import states_of, step_posteriors
from sedcore.training.examples import Example

LONG_SECONDS = 30
PIECE_SECONDS, MOST_PIECE_FRAMES = 10, 800
# An untrained network places steps only roughly, so the bands are wide.
REACH = 50


def pieces_of(example: Example, stride: int, frame_seconds: float) -> list[Example]:
    rows = stride * min(MOST_PIECE_FRAMES, round(PIECE_SECONDS / frame_seconds))
    return [
        replace(
            example,
            first=example.first + first,
            frames=min(rows, example.frames - first),
            labels=ClipLabels.timed([]),
        )
        for first in range(0, example.frames, rows)
    ]


def membership(states: Sequence[frozenset[str]], numbers: Mapping[str, int]) -> np.ndarray:
    """Shape (states, classes): 1 where a state holds a class."""
    members = np.zeros((len(states), len(numbers)), np.float32)
    for row, state in zip(members, states, strict=True):
        row[[numbers[label] for label in state]] = 1
    return members


def likely_classes(
    example: Example, numbers: Mapping[str, int], state_scores: Callable[[Tensor], Tensor]
) -> np.ndarray | None:
    """Shape (frames, classes), or None with no events. `state_scores` scores sets of classes by frame."""
    states, steps = states_of(chain_of(example.labels))
    if not steps:
        return None
    members = membership(states, numbers)
    scores = state_scores(torch.from_numpy(members)).numpy(force=True)
    likely = np.zeros_like(scores.T, order="C")
    for step, (chances, first) in zip(steps, step_posteriors(scores, steps, REACH), strict=True):
        likely[step, first : first + len(chances)] += chances
    return (likely.T @ members).clip(0, 1).astype(np.float16)
