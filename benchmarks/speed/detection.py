"""Detection through each interface, as whole processes."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.speed.deployed import deployed_run, services
from benchmarks.speed.timing import COMMAND, Inputs, Row, best_of, check, run, seconds_of, slower, span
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
THROUGH_THE_API = (
    "import sys, seqsed; seqsed.write_labels(seqsed.load(sys.argv[1]).detect(sys.argv[2]), sys.argv[3])"
)


def _agree(first: Path, second: Path) -> None:
    check(evaluate(read_labels(first), read_labels(second))["segment"]["micro"]["f"] > 0.99, str(second))


def detect(inputs: Inputs) -> Iterator[Row]:
    model, audio, out = inputs.model, inputs.mix41 / "train/audio", inputs.out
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
    yield slower(f"`detect` on 3,000 WAV clips: {speed}", command, loop, "reading and librosa's log-mel", 3)
    yield slower("the same through the Python API", api, loop, "the same", 3)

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
    model, audio, out = inputs.model, inputs.mix41 / "train/audio", inputs.out
    with services(out / "prefect") as (api, _):
        for work, given in [("one clip", min(audio.iterdir())), ("3,000 clips", audio)]:
            own = seconds_of(
                partial(deployed_run, api, "detect", model=model, audio=given, out=out / "deployed.tsv")
            )
            direct = seconds_of(partial(run, COMMAND, "detect", model, given, "--out", out / "command.tsv"))
            _agree(out / "command.tsv", out / "deployed.tsv")
            work = f"a run of `detect/default` on {work}"
            yield Row(work, span(own), f"`detect`: {span(direct)}", f"{own - direct:+.1f} s")
