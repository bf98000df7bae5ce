"""Audio that comes as a NumPy array or a torch tensor."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sedcore.audio.codecs import BLOCK_VALUES
from sedcore.base.errors import InputError

MOST_CHANNELS = 64


def array_blocks(audio: Any) -> Iterator[np.ndarray]:
    """float32 blocks of shape (samples, channels), from samples with or without channels, in either order."""
    if hasattr(audio, "detach"):
        audio = (audio.float() if audio.is_floating_point() else audio).numpy(force=True)
    audio = np.asarray(audio)
    if audio.ndim not in (1, 2) or (audio.ndim == 2 and min(audio.shape) > MOST_CHANNELS):
        raise InputError(f"an array of shape {audio.shape} is not one recording")
    if audio.dtype.kind not in "fiu":
        raise InputError(f"an array of {audio.dtype} is not audio")
    by_sample = audio[:, None] if audio.ndim == 1 else audio if len(audio) >= audio.shape[1] else audio.T
    blocks = (
        by_sample[at : at + BLOCK_VALUES] for at in range(0, len(by_sample) * bool(audio.size), BLOCK_VALUES)
    )
    if audio.dtype.kind == "f":
        return (block.astype(np.float32) for block in blocks)
    half = 2.0 ** (_bit_depth(audio) - 1)
    return ((block / half - (audio.dtype.kind == "u")).astype(np.float32) for block in blocks)


def _bit_depth(samples: np.ndarray) -> int:
    """A wide type often holds narrower samples, as `np.array` of a list of 16-bit values does."""
    peak = max(int(samples.max(initial=0)), -int(samples.min(initial=0)) - 1)
    needed = peak.bit_length() + (samples.dtype.kind == "i")
    return min(8 * samples.itemsize, next(bits for bits in (16, 24, 32, 64) if needed <= bits))
