"""Whole flows: mixing with features, their overhead and memory, and the time to a useful model."""

import os
import shutil
import sys
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import soundfile

from benchmarks.harness import detect, score
from benchmarks.speed.timing import (
    COMMAND,
    Inputs,
    Row,
    check,
    faster,
    peak_megabytes,
    run,
    seconds_of,
    slower,
    span,
    timed,
)
from sedcore.audio.read import read_audio
from sedcore.datasets.bank import read_bank
from sedcore.mixing.settings import MixSettings
from sedcore.mixing.sources import prepare_event, prepare_scene

CLIPS = 12_000
USEFUL_F = 0.5
BUDGETS_SECONDS = (10, 14, 20, 28, 40, 56, 80, 112, 160, 224, 320)


def _scaper_sources(inputs: Inputs) -> Path:
    folder, settings = inputs.out / "sources", MixSettings()
    for role, bank, prepare in zip(
        ("events", "scenes"), inputs.banks, (prepare_event, prepare_scene), strict=True
    ):
        for sound in read_bank(bank, needs_labels=role == "events"):
            samples = prepare(read_audio(sound.clip.path, sample_rate=settings.sample_rate), settings)
            # scaper fails on events shorter than its fades.
            if len(samples) > settings.samples(0.05):
                (own := folder / role / (sound.label or "scene")).mkdir(parents=True, exist_ok=True)
                soundfile.write(
                    own / f"{sound.clip.digest}.wav", samples / abs(samples).max() / 2, settings.sample_rate
                )
    return folder


def _mix(
    inputs: Inputs, way: str, workers: int, warmth: str, events: Path | None = None
) -> tuple[float, float]:
    """Seconds of the whole process, and of the work alone."""
    out = inputs.out / "mixed"
    command = [
        sys.executable,
        "-m",
        "benchmarks.speed.mixers",
        way,
        events or inputs.banks[0],
        inputs.banks[1],
    ]
    os.sync()
    printed, whole = timed(partial(run, *command, out, CLIPS, workers, warmth))
    check(len(list(out.rglob("*.wav"))) == CLIPS, f"the number of clips of {way}")
    shutil.rmtree(out)
    return whole, float(printed)


def mixing(inputs: Inputs) -> Iterator[Row]:
    peer, ours = (
        _mix(inputs, "peer", 2, "cold", _scaper_sources(inputs))[0],
        _mix(inputs, "flow", 2, "cold")[0],
    )
    yield faster(
        "mix and extract log-mels for 12,000 clips, with start-up", ours, peer, "scaper and librosa", 6
    )


def overhead(inputs: Inputs) -> Iterator[Row]:
    two, bare, one, bare_one = (
        _mix(inputs, way, workers, "warm")[1] for workers in (2, 1) for way in ("flow", "pool")
    )
    yield slower("that flow, after start-up", two, bare, "a bare process pool", 1.1)
    yield faster("that flow on two workers", two, one, "one worker", 1.8)
    yield Row(
        "the bare pool on two workers", span(bare), f"one worker: {span(bare_one)}", f"{bare_one / bare:.1f}×"
    )


def memory(inputs: Inputs) -> Iterator[Row]:
    peaks = []
    for clips in (CLIPS // 10, CLIPS):
        given = ["--events", inputs.banks[0], "--scenes", inputs.banks[1], "--out", inputs.out / "run"]
        peaks.append(
            peak_megabytes([COMMAND, "run", *given, f"--clips={clips}", "--max-minutes=0.3"], of_workers=True)
        )
        shutil.rmtree(inputs.out / "run")
    for step in ("Mix", "Training features", "Stage aligner", "Stage alignment", "Stage detector", "Detect"):
        small, large = (peak[step] for peak in peaks)
        ours, is_met = (f"{large:.0f} MB", f"1,200 clips: {small:.0f} MB"), large < min(2000, 1.3 * small)
        yield Row(
            f"a worker's memory at 12,000 clips: {step.lower()}",
            *ours,
            f"{large / small:.2f}×",
            "flat, < 2 GB",
            is_met,
        )


def _seconds_if_useful(inputs: Inputs, recipe: str, labels: str, budget: int) -> float | None:
    """Of the whole command, from a cold cache."""
    folder, train, test = inputs.out / "training", inputs.mix41 / "train", inputs.mix41 / "test"
    shutil.rmtree(folder, ignore_errors=True)
    command = [COMMAND, "train", train / "audio", "--labels", train / labels, "--out", folder / "model"]
    seconds = seconds_of(partial(run, *command, f"--recipe={recipe}", f"--max-minutes={budget / 60}"))
    f = score(test / "strong.tsv", detect(folder / "model", test / "audio"))["segment F"]
    print(f"{recipe}: {f:.1%} in {seconds:.0f} s, from a budget of {budget} s", file=sys.stderr)
    return seconds if f >= USEFUL_F else None


def _time_to_useful(inputs: Inputs, recipe: str, labels: str, first_budget: int) -> float:
    """At the smallest budget that is enough, going up or down from the first."""
    attempt = cache(lambda index: _seconds_if_useful(inputs, recipe, labels, BUDGETS_SECONDS[index]))
    index = BUDGETS_SECONDS.index(first_budget)
    while not attempt(index) and index + 1 < len(BUDGETS_SECONDS):
        index += 1
    while index and attempt(index - 1):
        index -= 1
    return attempt(index) or float("inf")


def learning(inputs: Inputs) -> Iterator[Row]:
    ours = _time_to_useful(inputs, "auto", "sequence.tsv", 40)
    peer = _time_to_useful(inputs, "strong-crnn", "strong.tsv", 80)
    yield faster("`train` to 50% segment F on mix41, from order", ours, peer, "`strong-crnn` from times", 3)
