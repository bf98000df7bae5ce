"""Mono samples at a wanted rate, whole or in blocks."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soxr

from sedcore.audio.codecs import check_rate
from sedcore.audio.downmix import DEAD_RANGE, Downmix
from sedcore.audio.source import AudioSource, audio_source
from sedcore.base.errors import InputError

# Far over any scale of samples, and low enough that their power is still a finite float32.
LARGEST_SAMPLE = 1e12


class ToMono:
    """Blocks of shape (samples, channels) go in, and mono float32 at `sample_rate` Hz comes out.

    All channels are mixed, unless `channel` picks one, from 1. `source` names the audio in messages.
    """

    def __init__(
        self, source: object, native_rate: float, sample_rate: int, channel: int | None = None
    ) -> None:
        check_rate(native_rate, source)
        self.source, self.native_rate, self.sample_rate, self.channel = (
            source,
            native_rate,
            sample_rate,
            channel,
        )
        self._resampler = (
            soxr.ResampleStream(native_rate, sample_rate, 1) if native_rate != sample_rate else None
        )
        self._downmix, self.count, self._low, self._high = Downmix(), 0, math.inf, -math.inf

    @property
    def is_constant(self) -> bool:
        """Whether it has held one level throughout, but for the dither of 16-bit audio."""
        is_dither = self._high - self._low <= DEAD_RANGE and (self._low * 2**17).is_integer()
        return self._low == self._high or is_dither

    def push(self, block: np.ndarray) -> np.ndarray:
        if self.channel is not None:
            if not 1 <= self.channel <= block.shape[1]:
                raise InputError(
                    f"{self.source}: has no channel {self.channel}; it has {block.shape[1]}, from 1"
                )
            block = block[:, self.channel - 1 : self.channel]
        with np.errstate(invalid="ignore", over="ignore"):
            mono = np.ascontiguousarray(self._downmix(block))
        low, high = float(mono.min()), float(mono.max())
        if not -LARGEST_SAMPLE < low <= high < LARGEST_SAMPLE:
            raise InputError(f"{self.source}: holds samples that are NaN or infinite")
        self._low, self._high, self.count = min(self._low, low), max(self._high, high), self.count + len(mono)
        return self._resampler.resample_chunk(mono) if self._resampler else mono

    def finish(self) -> list[np.ndarray]:
        """What the resampler still holds. Even audio shorter than one sample at the new rate gives one."""
        filler = np.zeros(max(0, int(self.native_rate // self.sample_rate) + 1 - self.count), np.float32)
        return [self._resampler.resample_chunk(filler, last=True)] if self._resampler and self.count else []


class MonoStream:
    """One recording as `ToMono` gives it. Once its blocks have been read, `heard` describes it."""

    def __init__(self, source: Path | AudioSource, sample_rate: int, channel: int | None = None) -> None:
        self.source, self.sample_rate, self.channel = audio_source(source), sample_rate, channel

    def blocks(self, start: float = 0.0) -> Iterator[np.ndarray]:
        """Blocks of shape (samples,), from `start` seconds on."""
        with self.source.samples(start) as (native_rate, blocks):
            self.heard = ToMono(self.source, native_rate, self.sample_rate, self.channel)
            yield from map(self.heard.push, filter(len, blocks))
        if not self.heard.count:
            raise InputError(
                f"{self.source}: {f'ends before {start:g} s' if start else 'holds no audio samples'}"
            )
        yield from self.heard.finish()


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
