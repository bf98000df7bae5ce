"""How far incoming audio, and the events found in it, have moved from a model's training data."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from sedcore.base.settings import Settings
from sedcore.labels.table import ClipLabels

BAND_GROUPS = 8
LEAST_SPREAD_DB = 2.0
# A mean may move by this many of the training files' standard deviations, and more for a few files.
ALLOWED_SHIFT, SHIFT_BY_CHANCE = 0.8, 3.0
# A rate must change by a factor, and by this many standard deviations of counting noise.
TOTAL_FACTOR, CLASS_FACTOR, RATE_BY_CHANCE = 2.0, 4.0, 4.0


class DetectionResult(NamedTuple):
    """One recording: its events, its length, and its mean decibels in `BAND_GROUPS` groups of bands.

    `warning` says why some of its events may be missing.
    """

    found: ClipLabels
    seconds: float
    spectrum: list[float]
    warning: str = ""


def spectrum_of(decibels: np.ndarray) -> np.ndarray:
    """The mean level of each of `BAND_GROUPS` groups of bands, from `decibels`, shape (frames, bands)."""
    bands = decibels[:: max(1, len(decibels) // 32)].astype(np.float32).mean(axis=0)
    edges = np.arange(BAND_GROUPS + 1) * len(bands) // BAND_GROUPS
    return np.add.reduceat(bands, edges[:-1]) / np.diff(edges)


class Profile(Settings):
    """`means` and `spreads` are over files: of the level, then of each group of bands against it."""

    files: int
    seconds: float
    means: list[float]
    spreads: list[float]
    events: dict[str, int]

    @classmethod
    def of(cls, recordings: Iterable[DetectionResult]) -> Profile:
        totals = Totals()
        for result in recordings:
            totals.add(result)
        return totals.profile()


class Totals(BaseModel):
    """A profile as sums, so that recordings can be added and taken out one at a time."""

    files: int = 0
    seconds: float = 0
    sums: list[float] = [0.0] * (1 + BAND_GROUPS)
    squares: list[float] = [0.0] * (1 + BAND_GROUPS)
    events: Counter[str] = Counter()

    def add(self, result: DetectionResult, times: int = 1) -> None:
        level = sum(result.spectrum) / BAND_GROUPS
        for index, value in enumerate([level, *(group - level for group in result.spectrum)]):
            self.sums[index] += times * value
            self.squares[index] += times * value**2
        for label in result.found.labels:
            self.events[label] += times
        self.files += times
        self.seconds += times * result.seconds

    def profile(self) -> Profile:
        means, squares = np.array([self.sums, self.squares]) / self.files
        return Profile(
            files=self.files,
            seconds=self.seconds,
            means=means.round(2).tolist(),
            spreads=np.sqrt((squares - means**2).clip(min=0)).round(2).tolist(),
            events=dict(sorted((+self.events).items())),
        )


class Reading(NamedTuple):
    measure: str
    training: float
    incoming: float
    drifted: bool


def drift(training: Profile, incoming: Profile) -> list[Reading]:
    """Levels in decibels and events an hour, in both profiles, and whether each has moved too far."""
    allowed = ALLOWED_SHIFT + SHIFT_BY_CHANCE / math.sqrt(incoming.files)
    names = ["level, dB", *(f"band group {n} of {BAND_GROUPS}, dB" for n in range(1, BAND_GROUPS + 1))]
    levels = zip(names, training.means, incoming.means, training.spreads, strict=True)
    readings = [
        Reading(name, before, now, abs(now - before) > allowed * max(spread, LEAST_SPREAD_DB))
        for name, before, now, spread in levels
    ]

    def rate(name: str, before: int, now: int, factor: float) -> Reading:
        scale = incoming.seconds / training.seconds
        expected = before * scale
        noise = math.sqrt(expected + (before + 1) * scale**2 + 1)
        is_far = not expected / factor <= now <= expected * factor
        hourly = round(3600 * before / training.seconds, 1), round(3600 * now / incoming.seconds, 1)
        return Reading(f"{name} an hour", *hourly, is_far and abs(now - expected) > RATE_BY_CHANCE * noise)

    totals = sum(training.events.values()), sum(incoming.events.values())
    readings.append(rate("events", *totals, TOTAL_FACTOR))
    return readings + [
        rate(f"'{label}' events", training.events.get(label, 0), incoming.events.get(label, 0), CLASS_FACTOR)
        for label in sorted({*training.events, *incoming.events})
    ]
