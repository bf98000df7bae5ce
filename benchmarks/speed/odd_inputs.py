"""Audio that nothing was tuned to, each with a model for it."""

from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from benchmarks.speed.timing import COMMAND, Inputs, run
from sedcore.labels.table import ClipLabels, Event
from sedcore.labels.write import write_labels

RATE, MINUTES, TINY_FILES, CLASSES = 16_000, 60, 50_000, 200


class Case(NamedTuple):
    name: str
    model: Path
    audio: Path


def _linked(folder: Path, sources: list[Path], count: int) -> Path:
    folder.mkdir()
    for number, source in enumerate(islice(cycle(sources), count)):
        (folder / f"{number:05}{source.suffix}").hardlink_to(source)
    return folder


def _tones(folder: Path) -> Path:
    """Clips of 10 s, with eight chords each. Gives their labels."""
    rng, table, times = np.random.default_rng(0), {}, np.arange(RATE // 2) / RATE
    folder.mkdir()
    for number in range(6 * MINUTES):
        samples, events = rng.normal(0, 0.01, 10 * RATE), []
        for second, label in enumerate(rng.integers(CLASSES, size=8).tolist(), start=1):
            low, high = 200 + 120 * (label % 14), 2200 * 1.08 ** (label // 14)
            samples[second * RATE :][: len(times)] += 0.1 * np.sin(
                2 * np.pi * np.outer(times, [low, high])
            ).sum(1)
            events.append(Event(second, second + 0.5, f"chord{label}"))
        soundfile.write(folder / f"{number}.wav", samples, RATE)
        table[f"{number}.wav"] = ClipLabels.timed(events)
    write_labels(labels := folder.with_suffix(".tsv"), table)
    return labels


def cases(inputs: Inputs) -> Iterator[Case]:
    out, model = inputs.out, inputs.samples / "model"
    clips = [soundfile.read(path)[0] for path in sorted((inputs.samples / "audio").glob("*.flac"))]
    minute = np.resize(np.concatenate(clips), 60 * RATE)

    def written(name: str, samples: np.ndarray, rate: int = RATE) -> Path:
        soundfile.write(out / name, soxr.resample(samples, RATE, rate), rate)
        return out / name

    yield Case("one clip", model, _linked(out / "one", [written("one.wav", clips[0])], 1))
    yield Case("192 kHz", model, _linked(out / "fast", [written("fast.wav", minute, 192_000)], MINUTES))
    yield Case("MP3", model, _linked(out / "mp3", [written("a.mp3", np.c_[minute, minute], 44_100)], MINUTES))
    labels = _tones(out / "tones")
    if not (many := inputs.models / "tones").exists():
        brief = ["--set=training.epochs=1", "--set=training.epoch_steps=300", "--set=must_learn=false"]
        run(COMMAND, "train", out / "tones", "--labels", labels, "--out", many, *brief)
    yield Case("200 classes", many, out / "tones")
    tiny = [written(f"tiny{n}.wav", part) for n, part in enumerate(np.split(minute[: 20 * RATE], 40))]
    yield Case("50,000 tiny files", model, _linked(out / "tiny", tiny, TINY_FILES))
