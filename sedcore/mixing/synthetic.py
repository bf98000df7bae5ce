"""A small synthesised sound bank, for the demo and for tests."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from sedcore.audio.write import encoded
from sedcore.base.outputs import Guard

RATE = 16_000
SCENE_SECONDS = 14
type Voice = Callable[[np.random.Generator, np.ndarray], np.ndarray]


def _tone(hertz: np.ndarray, harmonics: int = 1) -> np.ndarray:
    phase = 2 * np.pi * np.cumsum(hertz) / RATE
    return np.sum([np.sin(k * phase) / k for k in range(1, harmonics + 1)], axis=0)


def _noise(rng: np.random.Generator, length: int, gain: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    spectrum = np.fft.rfft(rng.standard_normal(length)) * gain(np.fft.rfftfreq(length, 1 / RATE))
    noise = np.fft.irfft(spectrum, length)
    return noise / noise.std()


def _band(rng: np.random.Generator, length: int, centre: float) -> np.ndarray:
    return _noise(rng, length, lambda hertz: np.exp(-(((hertz - centre) / (0.3 * centre)) ** 2)))


def _bell(rng: np.random.Generator, time: np.ndarray) -> np.ndarray:
    pitch = rng.uniform(500, 750)
    partials = [np.sin(2 * np.pi * pitch * ratio * time) for ratio in (1, 2.76, 5.4, 8.93)]
    return np.sum(partials, axis=0) * np.exp(-1.5 * time / time[-1])


VOICES: dict[str, Voice] = {
    "alarm": lambda rng, t: _tone(rng.uniform(1800, 2300) * (1 + 0.25 * (t * rng.uniform(4, 7) % 1 > 0.5))),
    "bell": _bell,
    "bird": lambda rng, t: _tone(rng.uniform(3200, 4000) + 1800 * (t * rng.uniform(7, 12) % 1)),
    "engine": lambda rng, t: _tone(rng.uniform(70, 110) * (1 + 0.2 * t), 14),
    "horn": lambda rng, t: _tone(np.full_like(t, rng.uniform(300, 420)), 10),
    "rattle": lambda rng, t: _band(rng, len(t), rng.uniform(1200, 2000)) * np.exp(-4 * (t * 14 % 1)),
    "siren": lambda rng, t: _tone(rng.uniform(800, 1100) + 250 * np.sin(rng.uniform(9, 16) * t), 2),
    "spray": lambda rng, t: _band(rng, len(t), rng.uniform(5000, 6500)),
}


def _scene(rng: np.random.Generator) -> np.ndarray:
    time = np.arange(SCENE_SECONDS * RATE) / RATE
    slope = rng.uniform(0.3, 0.9)
    wind = _noise(rng, len(time), lambda hertz: (hertz + 60) ** -slope)
    hum = _tone(np.full_like(time, rng.choice([50.0, 60.0])), 3)
    return wind * (1 + 0.15 * np.sin(rng.uniform(0.5, 2) * time)) + rng.uniform(0, 0.4) * hum


def write_synthetic_bank(
    folder: Path, *, variants: int = 20, scenes: int = 15, overwrite: bool = False
) -> tuple[Path, Path]:
    """Write `variants` sounds for each of eight classes, and scenes. Returns the two banks' folders."""
    rng = np.random.default_rng(0)
    sounds = {f"scenes/scene_{index:02d}.wav": _scene(rng) for index in range(scenes)}
    for label, voice in VOICES.items():
        for index in range(variants):
            time = np.arange(int(rng.uniform(0.6, 1.9) * RATE)) / RATE
            sounds[f"events/{label}/{label}_{index:02d}.wav"] = np.pad(voice(rng, time), RATE // 5)
    guard = Guard(overwrite=overwrite).within(folder)
    for name, samples in sounds.items():
        guard.write(folder / name, encoded(0.5 * samples / np.abs(samples).max(), RATE), durable=False)
    return folder / "events", folder / "scenes"
