"""Grouping whole clips into batches."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from sedcore.features.activity import band_floor
from sedcore.training.examples import Example

# Clips are sorted by length within this many batches, so that little of a batch is padding.
SORTED_BATCHES = 16
# Each new input shape costs the convolutions a new plan, so unequal lengths are rounded up.
LENGTH_STEP = 32
MAX_BATCH_FRAMES = 40_000


def whole_clip_groups(
    examples: Sequence[Example], size: int, rng: np.random.Generator | None
) -> Iterator[list[Example]]:
    """Groups of similar length: shuffled passes without end or, with no `rng`, one pass."""
    if rng is None:
        yield from _by_length(examples, size)
        return
    while True:
        order = rng.permutation(len(examples))
        for start in range(0, len(order), size * SORTED_BATCHES):
            groups = _by_length([examples[i] for i in order[start : start + size * SORTED_BATCHES]], size)
            yield from (groups[i] for i in rng.permutation(len(groups)))


def _by_length(examples: Sequence[Example], size: int) -> list[list[Example]]:
    groups: list[list[Example]] = []
    for example in sorted(examples, key=lambda example: example.frames):
        if not groups or len(groups[-1]) == size or (len(groups[-1]) + 1) * example.frames > MAX_BATCH_FRAMES:
            groups.append([])
        groups[-1].append(example)
    return groups


def padded_features(group: Sequence[Example]) -> Tensor:
    """Shape (clips, frames, bands). Shorter clips go on at their own noise floor."""
    lengths = {example.frames for example in group}
    length = max(lengths) + (-max(lengths) % LENGTH_STEP if len(lengths) > 1 else 0)
    return torch.from_numpy(np.stack([pad_with_floor(example.features, length) for example in group]))


def pad_with_floor(features: np.ndarray, length: int) -> np.ndarray:
    if len(features) == length:
        return features
    floor = band_floor(features).astype(features.dtype)
    return np.concatenate([features, np.broadcast_to(floor, (length - len(features), len(floor)))])
