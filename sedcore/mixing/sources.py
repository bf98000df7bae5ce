"""Bank sounds made ready to mix: events trimmed and cut, scenes long enough for a clip."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from sedcore.audio.probe import Clip
from sedcore.audio.read import read_audio
from sedcore.audio.store import ArrayStore
from sedcore.base.files import cache_key
from sedcore.mixing.settings import MixSettings

type Role = Literal["events", "scenes"]
ROLES: tuple[Role, ...] = ("events", "scenes")

BLOCK_SECONDS = 0.01
# Three steps of 16-bit audio, so that dither counts as silence.
SILENT_RMS = 1e-4
LOOP_FADE_SECONDS = 0.25


def rms(samples: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(samples))))


def prepare_event(samples: np.ndarray, settings: MixSettings) -> np.ndarray:
    """The loudest stretch of a source, without silence at its ends, faded, at unit RMS.

    Empty if the source is silent.
    """
    block = settings.samples(BLOCK_SECONDS)
    centred = samples - samples.mean()
    energy = np.pad(centred, (0, -len(centred) % block), mode="edge").reshape(-1, block).var(axis=1)
    if energy.max() < SILENT_RMS**2:
        return centred[:0]
    width = min(len(energy), settings.samples(settings.max_event_seconds) // block)
    total = np.concatenate([[0], np.cumsum(energy, dtype=np.float64)])
    first = int(np.argmax(total[width:] - total[:-width]))
    loudest = energy[first : first + width]
    audible = first + np.flatnonzero(loudest > loudest.max() * 10 ** (-settings.silence_db / 10))
    event = centred[audible[0] * block : (audible[-1] + 1) * block]
    # A short fade for a short event, or a click would lose its attack.
    fade = min(settings.samples(settings.fade_seconds), len(event) // 10)
    ramp = np.sin(np.linspace(0, np.pi / 2, fade, endpoint=False)) ** 2
    event = event * np.concatenate([ramp, np.ones(len(event) - 2 * fade), ramp[::-1]])
    return event / rms(event)


def prepare_scene(samples: np.ndarray, settings: MixSettings) -> np.ndarray:
    """A scene at least one clip long, looped with a cross-fade if need be. Empty if it is silent."""
    scene, length = samples - samples.mean(), settings.samples(settings.clip_seconds)
    if rms(scene) < SILENT_RMS / 10:
        return scene[:0]
    if len(scene) >= length:
        return scene
    fade = min(settings.samples(LOOP_FADE_SECONDS), len(scene) // 2)
    angle = np.linspace(0, np.pi / 2, fade)
    loop = scene[: len(scene) - fade].copy()
    loop[:fade] = loop[:fade] * np.sin(angle) + scene[len(scene) - fade :] * np.cos(angle)
    return np.resize(loop, length + len(loop))


def source_store(work: Path, role: Role, settings: MixSettings) -> ArrayStore:
    shaping = {"max_event_seconds", "silence_db", "fade_seconds"} if role == "events" else {"clip_seconds"}
    key = cache_key(settings.model_dump(include={"sample_rate", *shaping}))
    return ArrayStore(work / "sources" / f"{role}-{key}", dtype=np.float32)


def store_sources(clips: Sequence[Clip], work: Path, role: Role, settings: MixSettings) -> None:
    prepare = prepare_event if role == "events" else prepare_scene
    source_store(work, role, settings).add_shard(
        [clip.digest for clip in clips],
        (prepare(read_audio(clip.path, sample_rate=settings.sample_rate), settings) for clip in clips),
    )
