"""Whole commands beside release 0.1's, on the same libraries."""

import io
import itertools
import subprocess
import sys
import tarfile
import time
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import soundfile

from benchmarks.corpora import COLLARS
from benchmarks.harness import score
from benchmarks.speed.timing import COMMAND, Inputs, Row, best_of, check, faster, run, seconds_of, span

RELEASE = "ddc9f9c"
HOURS = 2
# Detection takes as long with a model that has had a tenth of its training.
BRIEFLY = "--set=training.epochs=2"
TRAININGS = {"circor": "strong", "zebrafinch": "strong", "finch": "sequence", "mix41": "sequence"}
# The release's detector may be this much better by the luck of a seed.
SEED_LUCK = 0.02


@cache
def released(inputs: Inputs) -> list[object]:
    """The release's command."""
    checkout, folder = Path(__file__).parents[2], inputs.out / "release"
    with tarfile.open(
        fileobj=io.BytesIO(subprocess.check_output(["git", "archive", RELEASE], cwd=checkout))
    ) as tar:
        tar.extractall(folder)
    history = inputs.out / "release-history"
    return ["env", f"PYTHONPATH={folder}", f"PREFECT_HOME={history}", sys.executable, "-P", "-m", "seqsed"]


def _train(command: list[object], corpus: Path, labels: str, model: Path, *options: str) -> None:
    split = corpus / "train"
    run(*command, "train", split / "audio", "--labels", split / f"{labels}.tsv", "--out", model, *options)


def brief_model(inputs: Inputs, name: str) -> Path:
    """The release trains it from times, so that both sides can open it. It is kept for the next run."""
    if not (model := inputs.models / f"{name}-released").exists():
        _train(released(inputs), inputs.corpus(name), "strong", model, BRIEFLY)
    return model


def _hours_of(inputs: Inputs, name: str) -> Path:
    """The corpus's training clips, over and over."""
    clips, folder = sorted((inputs.corpus(name) / "train/audio").iterdir()), inputs.out / f"{name}-hours"
    folder.mkdir()
    seconds = 0.0
    for number, clip in enumerate(itertools.cycle(clips)):
        if seconds >= 3600 * HOURS:
            break
        (folder / f"{number}{clip.suffix}").symlink_to(clip)
        seconds += soundfile.info(clip).duration
    return folder


def detect_release(inputs: Inputs) -> Iterator[Row]:
    for name, work, target in [
        ("circor", "2 hours of circor", 3),
        ("zebrafinch", "2 hours of zebrafinch", 3),
        ("mix41", "3,000 clips of mix41", 2),
    ]:
        audio = inputs.mix41 / "train/audio" if name == "mix41" else _hours_of(inputs, name)
        tables, given = (
            [inputs.out / f"{side}.tsv" for side in ("ours", "theirs")],
            (brief_model(inputs, name), audio),
        )
        ours, theirs = best_of(
            2,
            partial(run, COMMAND, "detect", *given, "--out", tables[0]),
            partial(run, *released(inputs), "detect", *given, "--out", tables[1]),
        )
        check(score(*tables, f"--collar={COLLARS[name]}")["event F"] > 0.99, work)
        yield faster(f"`detect` on {work}", ours, theirs, "the release", target)


def train_release(inputs: Inputs) -> Iterator[Row]:
    commands: dict[str, list[object]] = {"ours": [COMMAND], "theirs": released(inputs)}
    for name, labels in TRAININGS.items():
        corpus, seconds, scores = inputs.corpus(name), [], []
        for side, command in commands.items():
            model, found = inputs.out / side / name, inputs.out / f"{side}-{name}.tsv"
            seconds.append(seconds_of(partial(_train, command, corpus, labels, model)))
            run(*command, "detect", model, corpus / "test/audio", "--out", found)
            scores.append(score(corpus / "test/strong.tsv", found, f"--collar={COLLARS[name]}")["event F"])
        check(
            scores[0] > scores[1] - SEED_LUCK,
            f"event F on {name} is {scores[0]:.1%}, and was {scores[1]:.1%}",
        )
        work = f"`train` from {'times' if labels == 'strong' else 'order'} on {name}, to {scores[0]:.1%}"
        yield faster(work, seconds[0], seconds[1], f"the release, to {scores[1]:.1%}", 2)


def _until_written(command: list[object], folder: Path, pattern: str) -> float:
    started = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL) as process:
        while not any(folder.glob(pattern)):
            check(process.poll() is None, f"{command} ended early")
            time.sleep(0.05)
        seconds = time.perf_counter() - started
        process.terminate()
    return seconds


def start_up(inputs: Inputs) -> Iterator[Row]:
    """Until a task has begun its first file. The first try also makes Prefect's database."""
    split, (events, scenes) = inputs.corpus("circor") / "train", inputs.banks
    commands = {
        "train": (["train", split / "audio", "--labels", split / "strong.tsv"], "seqsed-work/features/*/*"),
        "run": (["run", "--events", events, "--scenes", scenes], "out/seqsed-work/*/*/*"),
    }
    for name, (arguments, pattern) in commands.items():
        folders = [inputs.out / f"{name}-{attempt}" for attempt in range(2)]
        seconds = min(_until_written([COMMAND, *arguments, "--out", f / "out"], f, pattern) for f in folders)
        yield Row(f"from typing `{name}` to its first work", span(seconds), "", "", "< 3 s", seconds < 3)
