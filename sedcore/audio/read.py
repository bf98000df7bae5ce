"""Mono samples at a wanted rate, whole or in blocks."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import soxr

from sedcore.audio.codecs import check_rate
from sedcore.audio.downmix import DEAD_RANGE, Downmix
from sedcore.audio.source import AudioSource, audio_source
from sedcore.base.errors import InputError

# Far over any scale of samples, and low enough that their power is still a finite float32.
LARGEST_SAMPLE = 1e12


class MonoStream:
    """One recording as mono float32 blocks at `sample_rate` Hz: all its channels mixed, or one, from 1.

    What it says of the recording holds once its blocks have been read.
    """

    def __init__(self, source: Path | AudioSource, sample_rate: int, channel: int | None = None) -> None:
        self.source, self.sample_rate, self.channel = audio_source(source), sample_rate, channel
        self.native_rate, self._low, self._high = 0.0, math.inf, -math.inf

    @property
    def is_constant(self) -> bool:
        """Whether it holds one level throughout, but for the dither of 16-bit audio."""
        is_dither = self._high - self._low <= DEAD_RANGE and (self._low * 2**17).is_integer()
        return self._low == self._high or is_dither

    def blocks(self, start: float = 0.0) -> Iterator[np.ndarray]:
        """Blocks of shape (samples,), from `start` seconds on."""
        with self.source.samples(start) as (native_rate, blocks):
            yield from self._converted(blocks, native_rate, start)

    def _converted(
        self, blocks: Iterable[np.ndarray], native_rate: float, start: float
    ) -> Iterator[np.ndarray]:
        check_rate(native_rate, self.source)
        self.native_rate, rate = native_rate, self.sample_rate
        resampler = soxr.ResampleStream(native_rate, rate, 1) if native_rate != rate else None
        downmix, count = Downmix(), 0
        for block in filter(len, blocks):
            with np.errstate(invalid="ignore", over="ignore"):
                mono = np.ascontiguousarray(downmix(self._chosen_channels(block)))
            low, high = float(mono.min()), float(mono.max())
            if not -LARGEST_SAMPLE < low <= high < LARGEST_SAMPLE:
                raise InputError(f"{self.source}: holds samples that are NaN or infinite")
            self._low, self._high, count = min(self._low, low), max(self._high, high), count + len(mono)
            yield resampler.resample_chunk(mono) if resampler else mono
        if not count:
            fault = f"ends before {start:g} s" if start else "holds no audio samples"
            raise InputError(f"{self.source}: {fault}")
        if resampler:
            # Even a file shorter than one sample at the new rate gives one.
            filler = np.zeros(max(0, int(native_rate // rate) + 1 - count), np.float32)
            yield resampler.resample_chunk(filler, last=True)

    def _chosen_channels(self, block: np.ndarray) -> np.ndarray:
        if self.channel is None:
            return block
        if not 1 <= self.channel <= block.shape[1]:
            raise InputError(f"{self.source}: has no channel {self.channel}; it has {block.shape[1]}, from 1")
        return block[:, self.channel - 1 : self.channel]


def stream_audio(
    path: Path, *, sample_rate: int, start: float = 0.0, channel: int | None = None
) -> Iterator[np.ndarray]:
    """Mono float32 blocks at `sample_rate` Hz, from `start` seconds on."""
    return MonoStream(path, sample_rate, channel).blocks(start)


def read_audio(
    path: Path | AudioSource,
    *,
    sample_rate: int,
    start: float = 0.0,
    max_seconds: float | None = None,
    channel: int | None = None,
) -> np.ndarray:
    """As `stream_audio`, in one array of shape (samples,)."""
    wanted, blocks = None if max_seconds is None else round(max_seconds * sample_rate), []
    for block in MonoStream(path, sample_rate, channel).blocks(start):
        blocks.append(block)
        if wanted is not None and sum(map(len, blocks)) >= wanted:
            break
    return np.concatenate(blocks)[:wanted]
