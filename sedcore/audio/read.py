"""Mono samples at a wanted rate, whole or in blocks."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import soxr

from sedcore.audio.codecs import opened
from sedcore.errors import InputError


def mono_blocks(
    blocks: Iterable[np.ndarray],
    native_rate: float,
    sample_rate: int,
    source: object,
    channel: int | None = None,
) -> Iterator[np.ndarray]:
    """Blocks of shape (samples, channels), averaged over channels, checked and resampled."""
    resampler = soxr.ResampleStream(native_rate, sample_rate, 1) if native_rate != sample_rate else None
    count = 0
    for block in blocks:
        if channel and not 1 <= channel <= block.shape[1]:
            raise InputError(f"{source}: has no channel {channel}, only {block.shape[1]}")
        block = block[:, channel - 1 : channel] if channel else block
        channels = block.shape[1]
        # Far faster than a mean over so short an axis.
        mono = block[:, 0] if channels == 1 else sum(block.T[1:], block[:, 0]) / np.float32(channels)
        if not np.isfinite(mono).all():
            raise InputError(f"{source}: holds samples that are NaN or infinite")
        count += len(mono)
        yield resampler.resample_chunk(np.ascontiguousarray(mono)) if resampler else mono
    if not count:
        raise InputError(f"{source}: holds no audio samples")
    if resampler:
        # Even a file shorter than one sample at the new rate gives one.
        filler = np.zeros(max(0, int(native_rate // sample_rate) + 1 - count), np.float32)
        yield resampler.resample_chunk(filler, last=True)


def stream_audio(
    path: Path, *, sample_rate: int, start: float = 0.0, channel: int | None = None
) -> Iterator[np.ndarray]:
    """Mono float32 blocks at `sample_rate` Hz, from `start` seconds on."""
    with opened(path) as decoder:
        if start:
            decoder.seek(start)
        yield from mono_blocks(decoder.blocks(), decoder.rate, sample_rate, path, channel)


def read_audio(
    path: Path, *, sample_rate: int, start: float = 0.0, max_seconds: float | None = None
) -> np.ndarray:
    """As `stream_audio`, in one array of shape (samples,)."""
    wanted, blocks = None if max_seconds is None else round(max_seconds * sample_rate), []
    for block in stream_audio(path, sample_rate=sample_rate, start=start):
        blocks.append(block)
        if wanted is not None and sum(map(len, blocks)) >= wanted:
            break
    return np.concatenate(blocks)[:wanted]
