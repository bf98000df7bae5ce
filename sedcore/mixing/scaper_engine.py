"""Rendering a plan with scaper, which adds effects and writes JAMS. Use one thread a process."""

import shutil
import warnings
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.parse import quote

import numpy as np

from sedcore.audio.store import ArrayStore
from sedcore.audio.write import encoded
from sedcore.base.errors import InputError
from sedcore.base.extras import import_extra
from sedcore.base.files import atomic, write_bytes
from sedcore.mixing.plan import Excerpt, PlannedClip
from sedcore.mixing.settings import MixSettings
from sedcore.mixing.sources import rms

SOX = "SoX and its headers (on Debian: apt install sox libsox-dev)"
QUIET_LUFS = -40
# Reverb comes after scaper has set the level, so it needs room.
DRY_PEAK, PEAK_BEFORE_REVERB = 0.9, 0.4


def import_scaper() -> ModuleType:
    if not shutil.which("sox"):
        raise InputError(f"the scaper engine needs {SOX}")
    # scaper still uses this name, which numpy 2 dropped.
    np.Inf = np.inf  # type: ignore[attr-defined]
    return import_extra("scaper", "scaper", SOX)


class ScaperEngine:
    """Keeps the sources in `out/sources`, so that scaper can regenerate the JAMS files."""

    def __init__(self, events: ArrayStore, scenes: ArrayStore, settings: MixSettings, out: Path) -> None:
        self.scaper, self.settings, self.events, self.scenes = import_scaper(), settings, events, scenes
        self.folder = out / "sources"

    def render(self, clip: PlannedClip, jams: Path) -> np.ndarray:
        # scaper sets levels in LUFS and we in RMS, so a first rendering measures the difference.
        _, _, _, (scene, *events) = self._generate(clip, QUIET_LUFS, [0.0] * len(clip.events), None)
        wanted = rms(scene) * 10 ** (self.settings.snr_db / 20)
        gains = [
            wanted / rms(track[event.start : event.start + event.length])
            for event, track in zip(clip.events, events, strict=True)
        ]
        peak = np.abs(scene + sum(gain * track for gain, track in zip(gains, events, strict=True))).max()
        level = QUIET_LUFS + 20 * np.log10((PEAK_BEFORE_REVERB if clip.reverb else DRY_PEAK) / peak)
        snrs = [float(20 * np.log10(gain)) for gain in gains]
        samples, annotation, _, _ = self._generate(clip, float(level), snrs, clip.reverb or None)
        with atomic(jams, durable=False) as partial:
            partial.write_text(annotation.dumps(indent=2), encoding="utf-8")
        return samples[: clip.scene.length, 0]

    def _source(self, store: ArrayStore, excerpt: Excerpt, label: str) -> Path:
        path = self.folder / store.folder.name / label / f"{excerpt.digest}.wav"
        if not path.exists():
            samples = store[excerpt.digest]
            # One more sample than is read, because scaper rounds times down to samples.
            padded = np.append(samples, samples[-1]) * (0.5 / np.abs(samples).max())
            write_bytes(path, encoded(padded, self.settings.sample_rate, subtype="FLOAT"), durable=False)
        return path

    def _generate(self, clip: PlannedClip, level: float, snrs: Sequence[float], reverb: float | None) -> Any:
        rate = self.settings.sample_rate

        def seconds(samples: int) -> tuple[str, float]:
            return "const", (samples + 0.25) / rate

        # scaper's labels are folder names.
        labels = [quote(event.label, safe=" ,()").replace(".", "%2E") for event in clip.events]
        sources = [self._source(self.events, *pair) for pair in zip(clip.events, labels, strict=True)]
        scene = self._source(self.scenes, clip.scene, "scene")
        (foreground := self.folder / self.events.folder.name).mkdir(exist_ok=True)
        mixer = self.scaper.Scaper(seconds(clip.scene.length)[1], str(foreground), str(scene.parent.parent))
        # The sources are faded already, and scaper fails on an event shorter than its own fades.
        mixer.sr, mixer.ref_db, mixer.fade_in_len, mixer.fade_out_len = rate, level, 0, 0
        mixer.add_background(("const", "scene"), ("const", str(scene)), seconds(clip.scene.start))
        for event, label, source, snr in zip(clip.events, labels, sources, snrs, strict=True):
            mixer.add_event(
                label=("const", label),
                source_file=("const", str(source)),
                source_time=("const", 0),
                event_time=seconds(event.start),
                event_duration=seconds(len(self.events[event.digest])),
                snr=("const", snr),
                pitch_shift=("const", event.semitones) if event.semitones else None,
                time_stretch=("const", event.stretch) if event.stretch != 1 else None,
            )
        with warnings.catch_warnings(action="ignore"):
            return mixer.generate(reverb=reverb)
