"""Cutting a long clip into the windows that a network reads, each against its own noise floor."""

from collections.abc import Iterator
from itertools import batched

import numpy as np

from sedcore.models.networks.settings import Windows


def window_batches(
    rows: int, stride: int, windows: Windows, size: int = 16
) -> Iterator[tuple[np.ndarray, list[slice]]]:
    """Each batch's feature rows, shape (windows, rows), and the output frames kept of each window."""
    frames = -(-rows // stride)
    for starts in batched(range(0, frames, windows.step), size):
        firsts = (np.array(starts) - windows.margin).clip(0, frames - windows.length)
        taken = firsts[:, None] * stride + np.arange(windows.length * stride)
        yield taken.clip(max=rows - 1), [slice(lead, lead + windows.step) for lead in starts - firsts]
