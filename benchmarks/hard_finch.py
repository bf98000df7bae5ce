"""Harder versions of the finch corpus."""

from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import fftconvolve

from sedcore.labels.read import read_labels
from sedcore.labels.table import LabelKind, LabelTable
from sedcore.labels.write import write_labels

HARDER = ("finch-quarter", "finch-noisy", "finch-fixed")
NOISE_DB, ECHO_DB, ECHO_SECONDS = -10, -10, 0.15


def harder_finch(finch: Path, name: str, out: Path) -> Path:
    """A quarter of the training clips; all clips in noise and echo; or the quarter in the usual order."""
    if (out / "test/weak.tsv").exists():
        return out
    rng = np.random.default_rng(0)
    for split in ("train", "test"):
        table = read_labels(finch / split / "strong.tsv")
        if split == "train" and name != "finch-noisy":
            names = sorted(table)[::4] if name == "finch-quarter" else _most_usual(table)[: len(table) // 4]
            table = {name: table[name] for name in names}
        (out / split / "audio").mkdir(parents=True, exist_ok=True)
        for clip in table:
            samples, rate = soundfile.read(finch / split / "audio" / clip)
            samples = _in_a_noisy_room(samples, rate, rng) if name == "finch-noisy" else samples
            soundfile.write(out / split / "audio" / clip, samples, rate, "PCM_16", format="WAV")
        for file, kind in [
            ("strong", LabelKind.TIMED),
            ("sequence", LabelKind.SEQUENCE),
            ("weak", LabelKind.TAGS),
        ]:
            write_labels(out / split / f"{file}.tsv", table, kind)
    return out


def _most_usual(table: LabelTable) -> list[str]:
    """By the share of each song's transitions that go to the most common next syllable."""
    counts = Counter(pair for labels in table.values() for pair in pairwise(labels.labels))
    usual = dict(pair for pair, _ in reversed(counts.most_common()))
    return sorted(table, key=lambda name: -np.mean([usual[a] == b for a, b in pairwise(table[name].labels)]))


def _in_a_noisy_room(samples: np.ndarray, rate: int, rng: np.random.Generator) -> np.ndarray:
    """White noise, and an echo that falls by 60 dB in `ECHO_SECONDS`. Both levels are against the song."""
    decay = np.linspace(0, -3, round(ECHO_SECONDS * rate))
    tail = rng.standard_normal(len(decay)) * 10**decay
    echo = fftconvolve(samples, tail / np.linalg.norm(tail))[: len(samples)]
    noise = samples.std() * rng.standard_normal(len(samples))
    heard = samples + 10 ** (ECHO_DB / 20) * echo + 10 ** (NOISE_DB / 20) * noise
    return 0.9 * heard / np.abs(heard).max()
