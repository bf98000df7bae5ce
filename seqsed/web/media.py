"""The picture and the sound of any part of a recording, at a cost that does not grow with its length."""

from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel, Field, model_validator

from sedcore.audio.downmix import Downmix
from sedcore.audio.probe import probe
from sedcore.audio.stretches import read_glimpses, read_stretch
from sedcore.audio.write import encoded
from seqsed.reports.html import audible
from seqsed.reports.spectrogram import Band, columns_jpeg, spectrogram_jpeg

# A longer view is drawn from evenly spaced glimpses, as many as can be read in this time.
MOST_DRAWN_SAMPLES, GLIMPSE_SAMPLES, GLIMPSING_SECONDS = 1_600_000, 512, 0.06
MOST_COLUMNS, MOST_ROWS = 1400, 256
PLAYER_RATE, LONGEST_SOUND_SECONDS = 44_100, 31


class Look(BaseModel, allow_inf_nan=False):
    """A stretch in seconds, and a band in hertz. The sound is played `slowdown` times slower."""

    name: str
    start: float = Field(0, ge=0, le=1e7)
    end: float = Field(10, le=1e7)
    low: float = Field(0, ge=0)
    high: float = 1e9
    slowdown: float = Field(1, ge=1, le=100)

    @model_validator(mode="after")
    def _is_not_empty(self) -> Self:
        if self.end <= self.start or self.high <= self.low:
            raise ValueError("a view must end after it starts")
        return self

    def band(self, sample_rate: int) -> Band:
        return min(2 * self.low / sample_rate, 0.999), min(2 * self.high / sample_rate, 1)


class Picture(Look):
    width: int = Field(MOST_COLUMNS, ge=1)
    height: int = Field(MOST_ROWS, ge=1)


def facts_of(path: Path) -> tuple[float, int]:
    """Its length in seconds, and its sample rate."""
    return _probed(path, path.stat().st_mtime_ns)


@lru_cache(256)
def _probed(path: Path, _changed: int) -> tuple[float, int]:
    return probe(path)


def _mono(path: Path, start: float, end: float) -> np.ndarray:
    samples, _ = read_stretch(path, start, end)
    return Downmix()(samples) if len(samples) else np.zeros(1, np.float32)


def picture_of(path: Path, wanted: Picture) -> bytes:
    rate, width, height = facts_of(path)[1], min(wanted.width, MOST_COLUMNS), min(wanted.height, MOST_ROWS)
    if (wanted.end - wanted.start) * rate <= MOST_DRAWN_SAMPLES:
        return spectrogram_jpeg(_mono(path, wanted.start, wanted.end), width, height, wanted.band(rate))
    glimpses = read_glimpses(path, wanted.start, wanted.end, GLIMPSE_SAMPLES, width, GLIMPSING_SECONDS)
    return columns_jpeg(glimpses[:, None], height, wanted.band(rate))


def sound_of(path: Path, wanted: Look) -> bytes:
    samples = _mono(
        path, wanted.start, min(wanted.end, wanted.start + LONGEST_SOUND_SECONDS / wanted.slowdown)
    )
    rate = facts_of(path)[1]
    if (band := wanted.band(rate)) != (0, 1):
        spectrum = np.fft.rfft(samples, size := 2 ** len(samples).bit_length())
        first, last = (round(share * len(spectrum)) for share in band)
        spectrum[:first] = spectrum[last:] = 0
        samples = np.fft.irfft(spectrum, size)[: len(samples)]
    return encoded(audible(samples, rate / wanted.slowdown, PLAYER_RATE), PLAYER_RATE)
