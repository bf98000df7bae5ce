"""Audio sources: where a recording's samples come from. `SOURCES` lists the kinds."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Protocol, runtime_checkable

import numpy as np

from sedcore.audio.codecs import BLOCK_VALUES, opened
from sedcore.base.errors import InputError
from sedcore.base.objects.path import as_path

MOST_CHANNELS = 64
# A sample rate in Hz, and float32 blocks of shape (samples, channels).
type Samples = tuple[float, Iterator[np.ndarray]]


@runtime_checkable
class AudioSource(Protocol):
    """One recording. `str` of it names it in messages."""

    def samples(self, start: float) -> AbstractContextManager[Samples]:
        """Open it at `start` seconds. Whatever is wrong with it is an `InputError`."""


class FileSource:
    def __init__(self, path: str | os.PathLike[str], _sample_rate: float | None = None) -> None:
        self.path = as_path(path)

    def __str__(self) -> str:
        return str(self.path)

    @contextmanager
    def samples(self, start: float) -> Iterator[Samples]:
        with opened(self.path) as decoder:
            if start:
                decoder.seek(start)
            yield decoder.rate, decoder.blocks()


class ArraySource:
    """A NumPy array or a torch tensor of floats or integers, with or without channels, in either order."""

    def __init__(self, audio: Any, sample_rate: float | None) -> None:
        if not sample_rate or sample_rate < 0:
            raise InputError("an array needs its sample_rate, in Hz")
        if hasattr(audio, "detach"):
            audio = (audio.float() if audio.is_floating_point() else audio).numpy(force=True)
        if audio.ndim not in (1, 2) or (audio.ndim == 2 and min(audio.shape) > MOST_CHANNELS):
            raise InputError(f"an array of shape {audio.shape} is not one recording")
        if audio.dtype.kind not in "fiu":
            raise InputError(f"an array of {audio.dtype} is not audio")
        by_channel = np.atleast_2d(np.asarray(audio))
        self._rate = sample_rate
        self._array = by_channel.T if audio.ndim == 1 or len(audio) < audio.shape[1] else by_channel

    def __str__(self) -> str:
        return "the array"

    @contextmanager
    def samples(self, start: float) -> Iterator[Samples]:
        array, kind = self._array, self._array.dtype.kind
        firsts = range(round(start * self._rate), len(array) if array.size else 0, BLOCK_VALUES)
        blocks = (array[first : first + BLOCK_VALUES] for first in firsts)
        if kind != "f":
            full_scale = 2.0 ** (_bit_depth(array) - 1)
            blocks = (block / full_scale - (kind == "u") for block in blocks)
        yield self._rate, (block.astype(np.float32) for block in blocks)


def _bit_depth(samples: np.ndarray) -> int:
    """A wide type often holds narrower samples, as `np.array` of a list of 16-bit values does."""
    peak = max(int(samples.max(initial=0)), -int(samples.min(initial=0)) - 1)
    needed = peak.bit_length() + (samples.dtype.kind == "i")
    return min(8 * samples.itemsize, next(bits for bits in (16, 24, 32, 64) if needed <= bits))


# Each kind of source, with the test for the values that stand for one. The first that fits is taken.
SOURCES: dict[Callable[..., AudioSource], Callable[[Any], bool]] = {
    FileSource: lambda audio: isinstance(audio, str | os.PathLike),
    ArraySource: lambda audio: isinstance(audio, np.ndarray) or hasattr(audio, "detach"),
}


def kind_of(audio: Any) -> Callable[..., AudioSource] | None:
    return next((kind for kind, fits in SOURCES.items() if fits(audio)), None)


def audio_source(audio: Any, sample_rate: float | None = None) -> AudioSource:
    """The source that a path or an array stands for. `sample_rate` is for audio that does not state one."""
    if kind := kind_of(audio):
        return kind(audio, sample_rate)
    if not isinstance(audio, AudioSource):
        raise InputError(f"a {type(audio).__name__} is not audio; pass a path or an array")
    return audio
