"""Detection through each interface, as whole processes."""

import itertools
import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import soundfile

from benchmarks.harness import score
from benchmarks.speed.deployed import deployed_run, services
from benchmarks.speed.release import brief_model
from benchmarks.speed.timing import (
    COMMAND,
    Inputs,
    Row,
    best_of,
    check,
    faster,
    peak_megabytes,
    run,
    seconds_of,
    slower,
    span,
    timed,
)
from sedcore.labels.read import read_labels
from sedcore.metrics.evaluate import evaluate
from sedcore.models.card import read_card

READ_AND_MEL = """
import os, pathlib, sys
os.environ["OMP_NUM_THREADS"] = "1"
import librosa, soundfile
size, hop, bands = map(int, sys.argv[2:])
for path in pathlib.Path(sys.argv[1]).iterdir():
    samples, rate = soundfile.read(path, dtype="float32")
    power = librosa.feature.melspectrogram(y=samples, sr=rate, n_fft=size, hop_length=hop, n_mels=bands)
    librosa.power_to_db(power)
"""
# The command, with only the libraries that the small runtime installs.
SMALL = """import sys
sys.modules.update(dict.fromkeys("torch prefect dask numba scipy pandas sklearn librosa".split()))
from seqsed.cli.main import main
main()"""
ONE_CORE = ("taskset", "--cpu-list", min(os.sched_getaffinity(0)))
THROUGH_THE_API = (
    "import sys, seqsed; seqsed.write_labels(seqsed.load(sys.argv[1]).detect(sys.argv[2]), sys.argv[3])"
)


def _agree(first: Path, second: Path) -> None:
    check(evaluate(read_labels(first), read_labels(second))["segment"]["micro"]["f"] > 0.99, str(second))


def detect(inputs: Inputs) -> Iterator[Row]:
    model, audio, out = brief_model(inputs, "mix41"), inputs.mix41 / "train/audio", inputs.out
    features, clip = read_card(model).recipe.features, min(audio.iterdir())

    command, api, loop = best_of(
        2,
        lambda: run(COMMAND, "detect", model, audio, "--out", out / "command.tsv"),
        lambda: run(sys.executable, "-c", THROUGH_THE_API, model, audio, out / "api.tsv"),
        lambda: run(
            sys.executable, "-c", READ_AND_MEL, audio, features.fft_size, features.hop, features.bands
        ),
    )
    _agree(out / "command.tsv", out / "api.tsv")
    speed = f"{30_000 / command:,.0f}× real time"
    yield slower(f"`detect` on 3,000 WAV clips: {speed}", command, loop, "reading and librosa's log-mel", 1)
    yield slower("the same through the Python API", api, loop, "the same", 1)

    *ours, bare = best_of(
        5,
        lambda: run(COMMAND, "detect", model, clip, "--out", out / "one.tsv"),
        lambda: run(sys.executable, "-c", THROUGH_THE_API, model, clip, out / "one.tsv"),
        lambda: run(sys.executable, "-c", "import torch"),
    )
    for work, own in zip(["`detect` on one clip", "the same through the Python API"], ours, strict=True):
        yield Row(
            work,
            span(own),
            f"`import torch`: {span(bare)}",
            f"{own - bare:+.1f} s",
            "≤ +1 s",
            own <= bare + 1,
        )


def deployment(inputs: Inputs) -> Iterator[Row]:
    model, audio, out = brief_model(inputs, "mix41"), inputs.mix41 / "train/audio", inputs.out
    with services(out / "prefect") as (api, _):
        for work, given in [("one clip", min(audio.iterdir())), ("3,000 clips", audio)]:
            own = seconds_of(
                partial(deployed_run, api, "detect", model=model, audio=given, out=out / "deployed.tsv")
            )
            direct = seconds_of(partial(run, COMMAND, "detect", model, given, "--out", out / "command.tsv"))
            _agree(out / "command.tsv", out / "deployed.tsv")
            work = f"a run of `detect/default` on {work}"
            yield Row(work, span(own), f"`detect`: {span(direct)}", f"{own - direct:+.1f} s")


def _joined(inputs: Inputs, hours: int) -> Path:
    clips = itertools.cycle(sorted((inputs.mix41 / "train/audio").iterdir()))
    with soundfile.SoundFile(path := inputs.out / f"{hours}-hours.wav", "w", 16_000, 1) as file:
        while file.frames < 3600 * hours * file.samplerate:
            file.write(soundfile.read(next(clips), dtype="int16")[0])
    return path


def long_file(inputs: Inputs) -> Iterator[Row]:
    def command(audio: Path, out: str) -> list[object]:
        return [COMMAND, "detect", brief_model(inputs, "mix41"), audio, "--out", inputs.out / out]

    hour, ten = _joined(inputs, 1), _joined(inputs, 10)
    (small, short), (large, long) = (
        timed(partial(peak_megabytes, command(audio, "all.tsv"))) for audio in (hour, ten)
    )
    alone = seconds_of(partial(run, *ONE_CORE, *command(ten, "one.tsv")))
    check((inputs.out / "all.tsv").read_bytes() == (inputs.out / "one.tsv").read_bytes(), "one core's events")
    yield faster("`detect` on one file of 10 hours", long, alone, "on one core", 1.7)
    yield slower("the same, linear in length", long, 10 * short, "ten times 1 hour", 1.25)
    memory = f"{large['']:.0f} MB", f"1 hour: {small['']:.0f} MB", f"{large[''] / small['']:.2f}×"
    yield Row("its memory", *memory, "≤ 1.25", large[""] <= 1.25 * small[""])


def int8(inputs: Inputs) -> Iterator[Row]:
    model, test, out = brief_model(inputs, "mix41"), inputs.mix41 / "test", inputs.out
    run(COMMAND, "export", model, "--out", out / "int8.onnx", "--int8", inputs.mix41 / "train/audio")
    small, full = best_of(
        2,
        lambda: run(
            *ONE_CORE,
            sys.executable,
            "-c",
            SMALL,
            "detect",
            out / "int8.onnx",
            test / "audio",
            "--out",
            out / "small.tsv",
        ),
        lambda: run(*ONE_CORE, COMMAND, "detect", model, test / "audio", "--out", out / "full.tsv"),
    )
    own, usual = (score(test / "strong.tsv", out / name)["event F"] for name in ("small.tsv", "full.tsv"))
    yield faster(
        "the small runtime with int8, on one core, on mix41's test clips", small, full, "the full one", 2
    )
    yield Row(
        "its event F", f"{own:.1%}", f"the full one: {usual:.1%}", "", "within 0.5", own >= usual - 0.005
    )
